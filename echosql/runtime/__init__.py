"""Threads, memory, compilation and the passage from Arrow to NumPy."""
