"""Meta-paths: how they are enumerated, selected, counted and compared."""
