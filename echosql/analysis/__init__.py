"""Measures of rankings against true labels, for any method."""
