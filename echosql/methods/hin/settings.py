"""The settings of the HIN methods. One that is None is chosen from the training data."""

from dataclasses import dataclass

from echosql.settings import Settings, setting


@dataclass(frozen=True)
class NetworkSettings(Settings):
    """How text becomes a network."""

    kb: str = "wordnet"
    filter: str = setting("cbsf", choices=("cbsf", "fbsf", "dfbsf", "prior"))
    stop_words: bool = True


@dataclass(frozen=True)
class HinSettings(NetworkSettings):
    cost: float | None = setting(None, least=1e-6, most=1e6)
    knowledge: float | None = setting(None, least=0, most=1)
    """The share of the entity paths in the base kernel."""
    corpus: float | None = setting(None, least=0, most=1)
    """The share of the corpus path in the whole."""
    axes: int | None = setting(None, least=2, most=1024)
    background: int = setting(10_000, least=20)


@dataclass(frozen=True)
class PathSettings(NetworkSettings):
    """What the paper's four classifiers share."""

    weighting: str = setting("tfidf", choices=("counts", "tfidf"))
    path_documents: int = setting(30, least=1)
    nibble: bool = False
    nibble_teleport: float = setting(0.15, least=1e-4, most=1)
    nibble_epsilon: float = setting(1e-7, least=1e-12, most=1)


@dataclass(frozen=True)
class LinkSettings(PathSettings):
    features: str = setting("links", choices=("words", "entities", "links"))
    """Each choice includes those before it."""
    link_weight: float | None = setting(None, least=0, most=1e6)


@dataclass(frozen=True)
class LinkNaiveBayesSettings(LinkSettings):
    smoothing: float | None = setting(None, least=1e-9, most=1e6)


@dataclass(frozen=True)
class LinkSvmSettings(LinkSettings):
    cost: float | None = setting(None, least=1e-6, most=1e6)


@dataclass(frozen=True)
class KnowSimSettings(PathSettings):
    cost: float | None = setting(None, least=1e-6, most=1e6)
    paths: int = setting(20, least=0, most=1000)
    odd_paths: int = setting(0, least=0, most=1000)
    path_weight: float = setting(0.1, least=1e-6, most=1e6)
    """Multiplies each entity path's weight; where each path is a cosine, it is their total."""
    normalise: str = setting("sum", choices=("sum", "path"))


@dataclass(frozen=True)
class IndefiniteSettings(KnowSimSettings):
    odd_paths: int = setting(20, least=0, most=1000)
    rho: float = setting(1000.0, least=1e-3, most=1e9)
    solver: str = setting("fista", choices=("fista", "nesterov"))
