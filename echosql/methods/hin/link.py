"""Moved to ``variants``."""

from echosql.methods.hin.variants import LinkNaiveBayes, LinkSvm

__all__ = ["LinkNaiveBayes", "LinkSvm"]
