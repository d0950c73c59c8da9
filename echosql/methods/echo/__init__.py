"""Brouard's ECHO: the classic method and the ranked one, over one network."""
