"""Turns files and data frames into batches of documents, and results into files."""
