"""The classifiers on meta-paths, and how each is trained."""
