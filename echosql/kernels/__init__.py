"""Compiled loops over flat arrays. A kernel calls no jitted code in another file."""
