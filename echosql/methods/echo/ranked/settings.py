"""The settings of the ranked method. Those left as None are tuned."""

from dataclasses import dataclass

from echosql.settings import Settings, setting


@dataclass(frozen=True)
class RankedSettings(Settings):
    """The paper's symbols, then this method's own."""

    pm: float | None = setting(None, above=0)
    pa: float | None = setting(None, above=0)
    p: float | None = setting(None, least=0, most=2)
    cn: float | None = setting(None, above=0)
    cl: float | None = setting(None, least=0)
    head_boost: float | None = setting(None, least=0, most=1000)
    """Added to the count of each term of the first line."""
    damping: float | None = setting(None, least=0, most=1)
    """The power of a class's total that divides its top-down sum."""
    common: float | None = setting(None, above=0, most=1000)
    """The share of the documents at which a term stops counting in the echo."""
    rarity: float | None = setting(None, above=0, most=4)
    """The power of a term's rarity that weighs its activation."""
    strongest: int | None = setting(None, least=1, most=2**31 - 1)
    """About so many connections of each term count: those with most mass for their class's size."""
    features: int | None = setting(None, least=1, most=100_000)
    """The most features that a document's vector keeps."""
    pair_bits: int | None = setting(None, least=0, most=24)
    """Pairs of adjacent terms are hashed into two to the power of this many features."""
    single_label: bool | None = setting(None)
    threshold: float | None = setting(None, least=0, most=1)
    """Classes after the best are predicted if their probability reaches this."""
