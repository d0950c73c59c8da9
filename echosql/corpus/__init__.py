"""The documents that a model holds: their tokens, their reader and their writer."""

lazy from echosql.corpus.reader import Corpus

__all__ = ["Corpus"]
