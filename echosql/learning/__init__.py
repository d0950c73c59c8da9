"""What any method may use to learn: search, folds, thresholds and decompositions."""
