"""The default method: a tuned echo, other evidence, and a ranker that weighs them."""
