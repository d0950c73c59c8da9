"""The settings of the ranked method. Those left as None are chosen in training."""

from dataclasses import dataclass

from echosql.settings import Settings, setting

MOST_CANDIDATES = 1000


@dataclass(frozen=True)
class RankedSettings(Settings):
    """The paper's symbols, then this method's own."""

    pm: float = setting(None, above=0)
    pa: float = setting(None, above=0)
    p: float = setting(None, least=0, most=2)
    cn: float = setting(0.5, above=0)
    cl: float = setting(0.2, least=0)
    """``cn`` and ``cl`` only shape the F that ``explain`` and SQL show."""
    head_boost: float = setting(None, least=0, most=1000)
    """Added to the count of each term of the first line."""
    damping: float = setting(None, least=0, most=1)
    """The power of a class's total that divides its top-down sum."""
    common: float = setting(None, above=0, most=1000)
    """The share of the documents at which a term stops counting in the echo."""
    rarity: float = setting(None, above=0, most=4)
    """The power of a term's rarity that weighs its activation."""
    strongest: int = setting(None, least=1, most=2**31 - 1)
    """About so many connections of each term count: those with most mass for their class's size."""
    features: int = setting(None, least=1, most=100_000)
    """The most features that a document's vector keeps."""
    pair_bits: int = setting(None, least=0, most=24)
    """Pairs of adjacent terms are hashed into two to the power of this many features."""
    lemmas: str = setting(None)
    """The language whose lemmas stand for words, or ``none``."""
    shortlist: int = setting(None, least=1, most=MOST_CANDIDATES)
    """How many candidates the ranker weighs for a document."""
    single_label: bool = setting(None)
    threshold: float = setting(None, least=0, most=1)
    """Classes after the best are predicted if their probability reaches this."""
    encoder: str = ""
    """As given for training. It is never opened on this word: see ``Runner.encoder``."""
    encoder_tokens: int = setting(0, least=0, most=4096)
    """About so many tokens of a text are encoded; 0 to choose by the corpus."""
    without: str = ""
    """Sources of evidence to do without, between commas."""

    @property
    def left_out(self) -> list[str]:
        return self.without.replace(",", " ").split()
