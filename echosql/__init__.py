"""Sorts text into large taxonomies, with a model that you can query, explain and correct."""

lazy from importlib.metadata import version

from echosql.errors import (
    EchoError,
    InputError,
    LimitError,
    MissingExtraError,
    ModelError,
    SettingError,
)
lazy from echosql.api.knowledge import kb
lazy from echosql.api.model import Model, load, train
lazy from echosql.estimator import EchoClassifier

__all__ = [
    "EchoClassifier",
    "EchoError",
    "InputError",
    "LimitError",
    "MissingExtraError",
    "Model",
    "ModelError",
    "SettingError",
    "kb",
    "load",
    "train",
]


def __getattr__(name: str) -> str:
    """``__version__``, which is looked up only when it is asked for."""
    if name != "__version__":
        raise AttributeError(f"module 'echosql' has no attribute {name!r}")
    return version("echosql")
