"""What the API's arguments may be, and the checks of them."""

import math
from collections.abc import Mapping
from dataclasses import fields
from numbers import Integral, Real
from typing import Any

from echosql.errors import SettingError
from echosql.formats.options import Purpose, ReadOptions
from echosql.formats.source import read_documents
from echosql.types import DocumentStream

READING = tuple(field.name for field in fields(ReadOptions))


def documents(source: Any, purpose: Purpose = "evaluate", **reading: Any) -> DocumentStream:
    """A stream from anything that the readers take, or the stream itself."""
    for name in reading.keys() - READING:
        raise SettingError(f"There is no option '{name}'. Reading takes: {', '.join(READING)}.")
    if isinstance(source, DocumentStream):
        return source
    return read_documents(source, ReadOptions(**reading), purpose=purpose)


def split(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The keywords that are for the readers, and the others."""
    reading = {name: value for name, value in options.items() if name in READING}
    return reading, {name: value for name, value in options.items() if name not in READING}


def are_texts(source: Any) -> bool:
    """Whether a list holds texts, rather than paths, rows or tables."""
    if not isinstance(source, (list, tuple)):
        return False
    return (len(source) == 1 and type(source[0]) is str) or all(
        text is None or isinstance(text, str) for text in source
    )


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
