"""Reads a folder with a sub-folder for each class and a file for each document."""

import os
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import pyarrow as pa

from echosql.errors import LimitError
from echosql.formats.cells import compose, text_column, value_column
from echosql.formats.files import explained, opened
from echosql.formats.options import BATCH_BYTES, BATCH_ROWS, MAX_DOCUMENT_BYTES

LEFT_BY_SYSTEMS = {"Thumbs.db", "desktop.ini", "__MACOSX", "_SUCCESS"}


def files_in(folder: Path) -> list[Path]:
    """Every visible file below a folder, in order. A link back up the tree is followed once."""
    found, seen, waiting = [], set(), [folder]
    with explained(str(folder)):
        while waiting:
            current = waiting.pop()
            if (real := current.resolve()) in seen:
                continue
            seen.add(real)
            for entry in sorted(os.scandir(current), key=lambda entry: entry.name):
                if not (entry.name.startswith(".") or entry.name in LEFT_BY_SYSTEMS):
                    (waiting if entry.is_dir() else found).append(Path(entry.path))
    return sorted(found, key=str)


def read_folders(
    folder: Path, encoding: str | None, edges: list[tuple[str, str]]
) -> Iterator[pa.RecordBatch]:
    """A label is a folder's path, such as ``sport/tennis``; each level adds to ``edges``."""
    rows: list[tuple[str, str, list[str]]] = []
    size, seen, top = 0, set(), folder.resolve().name
    for path in files_in(folder):
        parts = path.parts[len(folder.parts) :]
        levels = [compose("/".join(parts[:depth])).strip() for depth in range(1, len(parts))]
        edges.extend(edge for edge in pairwise(levels) if edge not in seen)
        seen.update(pairwise(levels))
        with opened(path, encoding) as source:
            text = source.text(MAX_DOCUMENT_BYTES + 1)
        if len(text) > MAX_DOCUMENT_BYTES:
            raise LimitError(
                f"{path} is past the limit of {MAX_DOCUMENT_BYTES:,} bytes a document. Split it."
            )
        rows.append(("/".join((top, *parts)), text, levels[-1:]))
        size += len(text)
        if len(rows) == BATCH_ROWS or size > BATCH_BYTES:
            yield _batch(rows)
            rows, size = [], 0
    if rows:
        yield _batch(rows)


def _batch(rows: list[tuple[str, str, list[str]]]) -> pa.RecordBatch:
    ids, texts, labels = zip(*rows, strict=True)
    columns = [text_column(ids), text_column(texts), value_column(labels)]
    return pa.RecordBatch.from_arrays(columns, ["id", "text", "labels"])
