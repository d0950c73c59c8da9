"""The methods by name. Each is imported when it is first used."""

from importlib import import_module

from echosql.errors import SettingError
lazy from echosql.methods.protocol import Method

DEFAULT = "ranked"
METHODS = {
    "ranked": ("echo", "ranked.method", "Ranked"),
    "classic": ("echo", "classic", "Classic"),
    "hin": ("hin", "variants", "Hin"),
    "link-nb": ("hin", "variants", "LinkNaiveBayes"),
    "link-svm": ("hin", "variants", "LinkSvm"),
    "knowsim-svm": ("hin", "variants", "KnowSimSvm"),
    "indefinite-svm": ("hin", "variants", "IndefiniteSvm"),
}


def family(name: str) -> str:
    """The family whose tables and views a method's models hold."""
    if name not in METHODS:
        raise SettingError(f"There is no method '{name}'. Choose from: {', '.join(METHODS)}.")
    return METHODS[name][0]


def find(name: str) -> type[Method]:
    """The class of a method."""
    package = family(name)
    _, module, attribute = METHODS[name]
    kind: type[Method] = vars(import_module(f"echosql.methods.{package}.{module}"))[attribute]
    return kind
