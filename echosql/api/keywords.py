"""The keywords that several calls share."""

import os
from collections.abc import Sequence
from typing import TypedDict

type PathLike = str | os.PathLike[str]
type Names = str | Sequence[str] | None


class Reading(TypedDict, total=False):
    """How to read documents. ``formats.options.ReadOptions`` says what each means."""

    format: str | None
    text_column: Names
    label_column: Names
    id_column: str | None
    field_column: Names
    vector_column: str | None
    weight_column: str | None
    label_separator: str | None
    path_separator: str | None
    label_prefix: str | None
    encoding: str | None
    query: str | None
    keep_column: Names
