"""What the API's arguments may be, and the checks of them."""

import math
from collections.abc import Mapping
from dataclasses import fields
from numbers import Integral, Real
from types import NoneType
from typing import Any

from echosql.errors import SettingError
from echosql.formats.cells import is_na, spelled
from echosql.formats.documents import read_documents
from echosql.formats.options import Purpose, ReadOptions, Remembered
from echosql.types import DocumentStream

READING = tuple(field.name for field in fields(ReadOptions) if field.name != "remembered")
"""The keywords that every call which reads documents takes."""


def read_options(reading: Mapping[str, Any], remembered: Remembered | None = None) -> ReadOptions:
    """Options from keywords, which must all be in ``READING``, and from a model's memory."""
    for name in reading.keys() - READING:
        raise SettingError(f"There is no option '{name}'. Reading takes: {', '.join(READING)}.")
    return ReadOptions(**reading, remembered=frozendict(remembered or {}))


def documents(
    source: object,
    purpose: Purpose = "evaluate",
    *,
    remembered: Remembered | None = None,
    unlabelled: bool = False,
    **reading: Any,
) -> DocumentStream:
    """A stream from anything that the readers take, or the stream itself.

    ``remembered`` is the model's ``corpus.reading``. ``unlabelled`` lets ``train`` take inputs of
    which none has a label column.
    """
    options = read_options(reading, remembered)
    if isinstance(source, DocumentStream):
        return source
    return read_documents(source, options, purpose=purpose, unlabelled=unlabelled)


def split(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The keywords that are for the readers, and the others."""
    reading = {name: value for name, value in options.items() if name in READING}
    return reading, {name: value for name, value in options.items() if name not in READING}


def texts(source: Any) -> list[str | None] | None:
    """The texts in a list, with None for what pandas calls missing. None if it holds others."""
    if not isinstance(source, list | tuple):
        return None
    others = [item for item in source if not isinstance(item, str)]
    if not all(isinstance(item, NoneType | float) or is_na(item) for item in others):
        return None
    return list(map(spelled, source)) if others else list(source)


def check_k(k: Any) -> int:
    """The length of a ranking."""
    if not (type(k) is int or isinstance(k, Integral)) or k < 1:
        raise SettingError(f"k must be a whole number of at least 1, not {k!r}.")
    return int(k)


def check_score(name: str, value: Any, probabilistic: bool) -> None:
    """A threshold, if one is given."""
    if value is None:
        return
    if not isinstance(value, Real) or not math.isfinite(value):
        raise SettingError(f"The {name} must be a number, not {value!r}.")
    if probabilistic and not 0 <= float(value) <= 1:
        raise SettingError(f"The {name} is a probability, from 0 to 1, and {value} is not.")
