"""Reads a folder with a sub-folder for each class and a file for each document."""

import gzip
import hashlib
import io
import os
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import pyarrow as pa

from echosql.errors import LimitError
from echosql.formats.cells import compose, text_column, value_column
from echosql.formats.files import GZIP, checked_encoding, explain, explained
from echosql.formats.options import BATCH_BYTES, BATCH_ROWS, MAX_DOCUMENT_BYTES

LEFT_BY_SYSTEMS = {"Thumbs.db", "desktop.ini", "__MACOSX", "_SUCCESS"}
FIRST_READ = 1 << 15

Levels = tuple[str, ...]


def _walk(folder: Path) -> Iterator[tuple[Levels, list[os.DirEntry[str]]]]:
    """Each folder's visible files, in order. A link back up the tree is not followed."""
    waiting: list[tuple[str, Levels, tuple[tuple[int, int], ...]]] = [(str(folder), (), ())]
    with explained(str(folder)):
        while waiting:
            current, levels, above = waiting.pop()
            status = os.stat(current)  # noqa: PTH116
            if (identity := (status.st_dev, status.st_ino)) in above:
                continue
            entries = sorted(os.scandir(current), key=lambda entry: entry.name)
            visible = [it for it in entries if it.name[0] != "." and it.name not in LEFT_BY_SYSTEMS]
            yield levels, [entry for entry in visible if not entry.is_dir()]
            waiting += [
                (entry.path, (*levels, entry.name), (*above, identity))
                for entry in reversed(visible)
                if entry.is_dir()
            ]


def files_in(folder: Path) -> list[Path]:
    return [Path(entry.path) for _, entries in _walk(folder) for entry in entries]


def read_folders(
    folder: Path, encoding: str | None, edges: list[tuple[str, str]], stored: bool
) -> Iterator[pa.RecordBatch]:
    """A label is a folder's path, such as ``sport/tennis``; each level adds to ``edges``.

    An id is the file's path. One to be ``stored`` ends in a digest of the text, since a file of
    the same name in next month's folder is another document, and must not replace this one.
    """
    rows: list[tuple[str, str, list[str]]] = []
    size, top, encoding = 0, folder.resolve().name, checked_encoding(encoding)
    for levels, entries in _walk(folder):
        names = [compose(level).strip() for level in levels]
        path = ["/".join(names[: depth + 1]) for depth in range(len(names))]
        edges.extend(pairwise(path) if entries else ())
        prefix, labels = "/".join((top, *levels, "")), path[-1:]
        for entry in entries:
            try:
                content = _content(entry.path)
                text = content.decode(encoding).lstrip("\ufeff")
            except Exception as error:
                raise explain(error, entry.path) from None
            digest = f"#{hashlib.blake2s(content, digest_size=6).hexdigest()}" if stored else ""
            rows.append((prefix + entry.name + digest, text, labels))
            size += len(content)
            if len(rows) == BATCH_ROWS or size > BATCH_BYTES:
                yield _batch(rows)
                rows, size = [], 0
    if rows:
        yield _batch(rows)


def _content(path: str) -> bytes:
    """For short files, a file object would cost several times as much as the reading."""
    descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
    try:
        content = os.read(descriptor, FIRST_READ)
        if len(content) == FIRST_READ:
            content += os.read(descriptor, MAX_DOCUMENT_BYTES)
    finally:
        os.close(descriptor)
    if content.startswith(GZIP):
        content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MAX_DOCUMENT_BYTES + 1)
    if len(content) > MAX_DOCUMENT_BYTES:
        raise LimitError(
            f"{path} is past the limit of {MAX_DOCUMENT_BYTES:,} bytes a document. Split it."
        )
    return content


def _batch(rows: list[tuple[str, str, list[str]]]) -> pa.RecordBatch:
    ids, texts, labels = zip(*rows, strict=True)
    columns = [text_column(ids), text_column(texts), value_column(labels)]
    return pa.RecordBatch.from_arrays(columns, ["id", "text", "labels"])
