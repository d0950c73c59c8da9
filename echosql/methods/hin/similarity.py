"""Moved to ``variants``."""

from echosql.methods.hin.variants import Hin, IndefiniteSvm, KnowSimSvm

__all__ = ["Hin", "IndefiniteSvm", "KnowSimSvm"]
