"""The model file: opening, checking, replacing, and running SQL on it."""
