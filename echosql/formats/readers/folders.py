"""Reads documents that each have a file: alone, in a folder of classes, or in an Annif corpus."""

import io
import json
import os
import re
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from hashlib import blake2s
from itertools import islice, pairwise
from pathlib import Path

import pyarrow as pa

from echosql.errors import InputError, LimitError
from echosql.formats.cells import compose, spelled, text_column, value_column
from echosql.formats.files import (
    STANDARD_INPUT,
    Source,
    checked_encoding,
    explain,
    explained,
    first_line,
    opened,
    unpacker,
)
from echosql.formats.options import BATCH_BYTES, BATCH_ROWS, MAX_DOCUMENT_BYTES
from echosql.formats.readers.request import Batches, Request
from echosql.formats.tally import Tally

LEFT_BY_SYSTEMS = {"Thumbs.db", "desktop.ini", "__MACOSX", "_SUCCESS"}
READING = os.O_RDONLY | getattr(os, "O_BINARY", 0)
FIRST_READ = 1 << 15
OPEN_AT_ONCE = 32

SUBJECT_SUFFIXES = (".tsv", ".key", ".json")
"""Of a file that has the labels of the ``.txt`` file beside it. The first that is there counts."""
SUBJECT_FILE = re.compile(r"\.(?:tsv|key|json)/")

type Levels = tuple[str, ...]
type _File = tuple[str, str, list[str], str | None]
"""A path, an id and labels; and any file that gives the labels instead, which may be itself."""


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
    """The visible files at any depth, in order."""
    return [Path(entry.path) for _, entries in _walk(folder) for entry in entries]


def read_file(source: Source, request: Request) -> Batches:
    """A whole file as one document, whose id is its path."""
    text = "\n".join(source.chunks())
    name = None if source.path == STANDARD_INPUT else _id(str(source.path), text.encode(), request)
    yield pa.RecordBatch.from_arrays([text_column([name]), text_column([text])], ["id", "text"])


def _id(path: str, content: bytes, request: Request) -> str:
    """An id to be stored ends in a digest of the text.

    A file of the same name in next month's folder is another document, and must not replace this.
    """
    stored = request.purpose in ("train", "learn")
    return f"{path}#{blake2s(content, digest_size=6).hexdigest()}" if stored else path


def read_folders(folder: Path, request: Request) -> Batches:
    """A document for each file, labelled by its subject file or else by its folder's path.

    Each level of a path such as ``sport/tennis`` adds to the request's edges.
    """
    encoding = checked_encoding(request.options.encoding)
    files = _with_starts(_labelled(folder, request.edges), request.tally)
    while True:
        ids, texts, labels, size = [], [], [], 0
        for (path, name, own, subjects), start in islice(files, BATCH_ROWS):
            try:
                content = _content(path, start)
                text, name = content.decode(encoding).lstrip("\ufeff"), _id(name, content, request)
            except Exception as error:
                raise explain(error, path) from None
            if subjects:
                name, text, own = _with_subjects(subjects, name, text, subjects == path, encoding)
            ids.append(name)
            texts.append(text)
            labels.append(own)
            size += len(content)
            if size > BATCH_BYTES:
                break
        if not ids:
            return
        columns = [text_column(ids), text_column(texts), value_column(labels)]
        yield pa.RecordBatch.from_arrays(columns, ["id", "text", "labels"])


def _labelled(folder: Path, edges: list[tuple[str, str]]) -> Iterator[_File]:
    top = folder.resolve().name
    for levels, entries in _walk(folder):
        prefix = "/".join((top, *levels, ""))
        paths = {it.name: it.path for it in entries if not it.name.endswith(".wal")}
        beside = _subject_files(paths) if SUBJECT_FILE.search("/".join([*paths, ""])) else {}
        if beside or not levels:  # Here the folder is no class, and JSON may be Annif's.
            taken = {name for names in beside.values() for name in names}
            for name, path in paths.items():
                own = path if name.endswith(".json") else None
                if name not in taken:
                    yield (
                        path,
                        prefix + name,
                        [],
                        paths[beside[name][0]] if name in beside else own,
                    )
            continue
        names = [compose(level).strip() for level in levels]
        chain = ["/".join(names[: depth + 1]) for depth in range(len(names))]
        edges.extend(pairwise(chain) if entries else ())
        labels = chain[-1:]
        yield from [(path, prefix + name, labels, None) for name, path in paths.items()]


def _subject_files(names: Collection[str]) -> dict[str, list[str]]:
    """For each ``X.txt`` that has any, the names of its subject files."""
    found = {
        name: [it for suffix in SUBJECT_SUFFIXES if (it := name[:-4] + suffix) in names]
        for name in names
        if name.lower().endswith(".txt")
    }
    return {name: files for name, files in found.items() if files}


def _with_subjects(
    path: str, name: str, text: str, itself: bool, encoding: str
) -> tuple[str, str, list[str]]:
    """A document's id, text and labels, given its subject file, which it may be ``itself``.

    A line of a subject file is ``<uri> TAB name``, or either alone.
    """
    with opened(Path(path), encoding) as file:
        lines = list(file.lines())
    if not path.endswith(".json"):
        rows = [[it.strip(' "') for it in line.split("\t")] for line in lines if line.strip()]
        uris = [[cell for cell in row if re.fullmatch(r"<\S+>", cell)] for row in rows]
        return (
            name,
            text,
            [[*uri, *filter(None, row), ""][0] for uri, row in zip(uris, rows, strict=True)],
        )
    try:
        record = json.loads("\n".join(lines), parse_float=str)
        if itself and not (isinstance(record, dict) and {"text", "subjects"} & record.keys()):
            return name, text, []
        labels = [spelled(subject) or "" for subject in record.get("subjects") or ()]
    except (ValueError, AttributeError, TypeError, RecursionError) as error:
        raise InputError(
            f"{path} is not a document in Annif's JSON ({first_line(error)}). Write an object with "
            "'text' and a list of 'subjects', or take the file out of the folder."
        ) from error
    text = (spelled(record.get("text")) or "") if itself else text
    return spelled(record.get("document_id")) or name, text, labels


def _with_starts(files: Iterator[_File], tally: Tally) -> Iterator[tuple[_File, bytes]]:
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
            for file, descriptor in zip(some, list(descriptors), strict=True):
                start = os.read(descriptor, FIRST_READ)
                if start[8:12] == b"DUCK" and b"\0" in start[12:20]:
                    # It stays open: closing it would drop a lock that the caller may hold on it.
                    descriptors.remove(descriptor)
                    tally.add("Databases in a folder of documents, skipped", 1, [file[0]])
                else:
                    found.append((file, start))
        except OSError as error:
            raise explain(error, file[0]) from None
        finally:
            for descriptor in descriptors:
                os.close(descriptor)
        yield from found


def _content(path: str, content: bytes) -> bytes:
    """All of a file that begins with ``content``, unpacked."""
    if len(content) == FIRST_READ:
        with Path(path).open("rb") as file:
            content = file.read(MAX_DOCUMENT_BYTES + 1)
    if unpack := unpacker(content):
        content = unpack(io.BytesIO(content)).read(MAX_DOCUMENT_BYTES + 1)
    if len(content) > MAX_DOCUMENT_BYTES:
        raise LimitError(
            f"{path} is past the limit of {MAX_DOCUMENT_BYTES:,} bytes a document. Split it."
        )
    return content
