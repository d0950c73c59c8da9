"""Sorts text into large taxonomies, with a model that you can query, explain and correct."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from echosql.errors import (
    EchoError,
    InputError,
    LimitError,
    MissingExtraError,
    ModelError,
    SettingError,
)

if TYPE_CHECKING:
    from echosql.api.model import Model, load, train
    from echosql.estimator import EchoClassifier

__all__ = [
    "EchoClassifier",
    "EchoError",
    "InputError",
    "LimitError",
    "MissingExtraError",
    "Model",
    "ModelError",
    "SettingError",
    "load",
    "train",
]

_HOMES = {
    "Model": "api.model",
    "load": "api.model",
    "train": "api.model",
    "EchoClassifier": "estimator",
}


def __getattr__(name: str) -> Any:
    """Import a public name on first use, so that ``echosql --help`` loads no heavy library."""
    if name == "__version__":
        return import_module("importlib.metadata").version("echosql")
    if name not in _HOMES:
        raise AttributeError(f"module 'echosql' has no attribute {name!r}")
    return getattr(import_module(f"echosql.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
