"""Reads a folder with a sub-folder for each class and a file for each document."""

import gzip
import io
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from hashlib import blake2s
from itertools import islice, pairwise
from pathlib import Path

import pyarrow as pa

from echosql.errors import LimitError
from echosql.formats.cells import compose, text_column, value_column
from echosql.formats.files import GZIP, checked_encoding, explain, explained
from echosql.formats.options import BATCH_BYTES, BATCH_ROWS, MAX_DOCUMENT_BYTES
from echosql.formats.readers.request import Batches, Request

LEFT_BY_SYSTEMS = {"Thumbs.db", "desktop.ini", "__MACOSX", "_SUCCESS"}
READING = os.O_RDONLY | getattr(os, "O_BINARY", 0)
FIRST_READ = 1 << 15
OPEN_AT_ONCE = 32

Levels = tuple[str, ...]
File = tuple[str, str, list[str]]
"""A path, an id and labels."""


def _walk(folder: Path) -> Iterator[tuple[Levels, list[os.DirEntry[str]]]]:
    """Each folder's visible files, in order. A link back up the tree is not followed."""
    waiting: list[tuple[str, Levels, tuple[tuple[int, int], ...]]] = [(str(folder), (), ())]
    while waiting:
        current, levels, above = waiting.pop()
        with explained(current):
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


def read_folders(folder: Path, request: Request) -> Batches:
    """A label is a folder's path, such as ``sport/tennis``; each level adds to ``edges``.

    An id is the file's path. One to be ``stored`` ends in a digest of the text, since a file of
    the same name in next month's folder is another document, and must not replace this one.
    """
    encoding = checked_encoding(request.options.encoding)
    files = _with_starts(_labelled(folder, request.edges))
    stored = request.purpose in ("train", "learn")
    while True:
        ids, texts, labels, size = [], [], [], 0
        for (path, name, own), start in islice(files, BATCH_ROWS):
            try:
                content = _content(path, start)
                texts.append(content.decode(encoding).lstrip("\ufeff"))
            except Exception as error:
                raise explain(error, path) from None
            ids.append(f"{name}#{blake2s(content, digest_size=6).hexdigest()}" if stored else name)
            labels.append(own)
            size += len(content)
            if size > BATCH_BYTES:
                break
        if not ids:
            return
        columns = [text_column(ids), text_column(texts), value_column(labels)]
        yield pa.RecordBatch.from_arrays(columns, ["id", "text", "labels"])


def _labelled(folder: Path, edges: list[tuple[str, str]]) -> Iterator[File]:
    top = folder.resolve().name
    for levels, entries in _walk(folder):
        names = [compose(level).strip() for level in levels]
        path = ["/".join(names[: depth + 1]) for depth in range(len(names))]
        edges.extend(pairwise(path) if entries else ())
        prefix, labels = "/".join((top, *levels, "")), path[-1:]
        yield from ((entry.path, prefix + entry.name, labels) for entry in entries)


def _with_starts(files: Iterator[File]) -> Iterator[tuple[File, bytes]]:
    """Each file with its first bytes. The disk is asked for several before any is waited for.

    For short files, a file object would cost several times as much as the reading, and so would
    threads, which queue for the interpreter after every call.
    """
    while some := list(islice(files, OPEN_AT_ONCE)):
        descriptors, found = [], []
        try:
            for file in some:
                descriptors.append(os.open(file[0], READING))
            if sys.platform == "linux":
                with suppress(OSError):  # A pipe, for one, takes no advice.
                    for descriptor in descriptors:
                        os.posix_fadvise(descriptor, 0, FIRST_READ, os.POSIX_FADV_WILLNEED)
            for file, descriptor in zip(some, descriptors, strict=True):
                found.append((file, os.read(descriptor, FIRST_READ)))
        except OSError as error:
            raise explain(error, file[0]) from None
        finally:
            for descriptor in descriptors:
                os.close(descriptor)
        yield from found


def _content(path: str, content: bytes) -> bytes:
    """All of a file that begins with ``content``, unzipped."""
    if len(content) == FIRST_READ:
        with Path(path).open("rb") as file:
            content = file.read(MAX_DOCUMENT_BYTES + 1)
    if content.startswith(GZIP):
        content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MAX_DOCUMENT_BYTES + 1)
    if len(content) > MAX_DOCUMENT_BYTES:
        raise LimitError(
            f"{path} is past the limit of {MAX_DOCUMENT_BYTES:,} bytes a document. Split it."
        )
    return content
