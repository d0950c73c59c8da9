"""Classifiers on a heterogeneous information network, after Wang et al."""
