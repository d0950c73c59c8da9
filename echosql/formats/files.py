"""Finds input files and opens them, compressed or not, as bytes or as text."""

import glob
import io
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from compression import bz2, gzip, lzma, zstd
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any, TypeIs

import pyarrow as pa

from echosql.errors import InputError, LimitError, ModelError, SettingError
from echosql.formats.options import MAX_DOCUMENT_BYTES
from echosql.formats.tally import quoted
lazy from echosql.store import opening

STANDARD_INPUT = Path("-")
CHUNK_CHARACTERS = 2 << 20
SAMPLE_LINES = 200
UNPACKERS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    b"\xfd7zXZ": lzma.open,
    # The window is as large as `zstd --long` makes it, as for large dumps.
    rb"\(\xb5/\xfd": partial(zstd.open, options={zstd.DecompressionParameter.window_log_max: 31}),
}
PACKED = re.compile(b"|".join(b"(%s)" % magic for magic in UNPACKERS))


def is_path(value: object) -> TypeIs[str | os.PathLike[str]]:
    """Whether an input is given by name, rather than held in memory."""
    return isinstance(value, str | os.PathLike)


def suffix_of(path: str | os.PathLike[str]) -> str:
    """The extension that names the format, in lower case."""
    return Path(re.sub(r"\.(gz|bz2|xz|zst)$", "", Path(path).name.lower())).suffix


def is_database(path: Path) -> bool:
    """Whether a file is DuckDB's. Ask before any ``open``, whose closing would drop its lock."""
    with suppress(ModelError):  # The reader will say why it cannot be read.
        return path != STANDARD_INPUT and opening.is_database(path)
    return False


def unpacker(start: bytes) -> Callable[[Any], Any] | None:
    """What opens a binary file that starts with these bytes, if it is compressed."""
    found = PACKED.match(start)
    return list(UNPACKERS.values())[found.lastindex - 1] if found and found.lastindex else None


def expand(pattern: str | os.PathLike[str]) -> list[Path]:
    """The files that a path or glob names. A name that exists is never taken for a glob."""
    path = Path(os.path.expanduser(pattern))  # noqa: PTH111 (Path's raises on an unknown user)
    if os.fspath(pattern) and (path == STANDARD_INPUT or os.path.exists(path)):  # noqa: PTH110
        return [path]
    found = sorted(glob.glob(str(path), recursive=True)) if path.name else []  # noqa: PTH207
    if not found:
        remedy = "Check its name and folder"
        if " " in str(path) and not path.suffix.removeprefix(".").isalnum():
            remedy += ". If it is a text to classify, give it with --text, or in Python in a list"
        raise InputError(f"There is no file {quoted(pattern, 200)}. {remedy}.")
    return [Path(name) for name in found]


def files_read(inputs: Iterable[Any], query: str | None = None) -> list[Path]:
    """What no output may replace: the inputs, a file on standard input, any that a query quotes."""
    found = [path for item in inputs if is_path(item) for path in expand(item)]
    for _, name in re.findall(r"""(['"])(.+?)\1""", query or ""):
        with suppress(InputError, ValueError):
            found += filter(Path.is_file, expand(name))
    return [Path("/dev/stdin") if path == STANDARD_INPUT else path for path in found]


class Source:
    """An open input. Its start can be looked at, and then the whole of it read once."""

    def __init__(self, path: Path, stream: Any, encoding: str | None, database: bool) -> None:
        self.path, self.is_database = path, database
        self.name = _name(path)
        self.suffix = suffix_of(path)
        unpack = unpacker(stream.peek(10))
        self._compressed = unpack is not None
        self.stream: Any = unpack(stream) if unpack else stream
        self.magic: bytes = self.stream.peek(4096)[:4096]
        """The first bytes, once unpacked."""
        self._encoding = checked_encoding(encoding)

    def seekable(self) -> Any:
        """The bytes, for formats that are read from the end. A pipe's are held in memory."""
        if self._compressed or not self.stream.seekable():
            return io.BytesIO(self.stream.read())
        return self.stream

    @cached_property
    def _text(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(self.stream, encoding=self._encoding)

    @cached_property
    def _head(self) -> str:
        head = self._chunk().lstrip("\ufeff")
        # Such a file decodes without an error, and would be classified as single letters.
        if head[:1000].count("\0") * 5 > len(head[:1000]):
            raise InputError(
                f"{self.name} is not {self._encoding} text: it is full of zero bytes. "
                "If it is UTF-16, give --encoding utf-16-le or utf-16-be."
            )
        return head

    @cached_property
    def sample(self) -> list[str]:
        """The first lines."""
        return self._head.removesuffix("\n").split("\n", SAMPLE_LINES)[:SAMPLE_LINES]

    @cached_property
    def filled(self) -> list[str]:
        """Those of the first lines that are not blank."""
        return [line for line in self.sample if line.strip()]

    def _chunk(self) -> str:
        chunk = self._text.read(CHUNK_CHARACTERS)
        # Escapes can make a line longer than the document in it.
        rest = self._text.readline(2 * MAX_DOCUMENT_BYTES)
        if len(rest) == 2 * MAX_DOCUMENT_BYTES:
            raise LimitError(
                f"{self.name} has a line past the limit of {MAX_DOCUMENT_BYTES:,} bytes "
                "a document. Split or shorten it."
            )
        return chunk + rest

    def chunks(self, skip: int = 0) -> Iterator[str]:
        """The text after some lines, in megabytes of whole lines, without each last line's end."""
        for chunk in filter(None, chain([self._head], iter(self._chunk, ""))):
            *skipped, chunk = chunk.split("\n", skip)
            skip -= len(skipped)
            if chunk and not skip:
                yield chunk.removesuffix("\n")

    def lines(self) -> Iterator[str]:
        """All lines, without their ends."""
        return chain.from_iterable(chunk.split("\n") for chunk in self.chunks())


def checked_encoding(encoding: str | None) -> str:
    """The encoding given, if Python knows it as one of text, or else UTF-8."""
    try:
        "a".encode(encoding or "utf-8")
    except LookupError, ValueError:
        raise SettingError(
            f"{quoted(encoding)} is not an encoding. "
            "Give --encoding a name such as utf-8, cp1252 or utf-16."
        ) from None
    return encoding or "utf-8"


def _name(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


@contextmanager
def opened(path: Path, encoding: str | None = None) -> Iterator[Source]:
    """Open an input. Whatever a library finds wrong with it comes out as an InputError."""
    with explained(_name(path)), ExitStack() as stack:
        piped, database = path == STANDARD_INPUT, is_database(path)
        file = sys.stdin.fileno() if piped else os.devnull if database else path
        stream = stack.enter_context(open(file, "rb", closefd=not piped))  # noqa: PTH123
        yield Source(path, stream, encoding, database)


@contextmanager
def explained(name: str) -> Iterator[None]:
    """Raises whatever the body raises as ``explain`` gives it."""
    try:
        yield
    except Exception as error:
        raise explain(error, name) from None


def explain(error: Exception, name: str) -> Exception:
    """What a library found wrong with an input, as an InputError. Any other error as it is."""
    if isinstance(error, UnicodeError):
        near = ""
        if isinstance(error, UnicodeDecodeError):
            near = f" near {error.object[max(error.start - 15, 0) : error.end + 15]!r}"
        return InputError(
            f"{name} has the wrong encoding{near}. Save it as UTF-8, or name its encoding, "
            "as in --encoding cp1252 (Western Windows) or --encoding utf-16."
        )
    if isinstance(error, OSError) and error.strerror:
        return InputError(f"Cannot read {name}: {error.strerror}.")
    damaged = isinstance(
        error, OSError | EOFError | zlib.error | lzma.LZMAError | zstd.ZstdError | pa.ArrowException
    )
    if damaged and not isinstance(error, MemoryError):
        return InputError(
            f"{name} is damaged, cut short or in another format ({first_line(error)}). "
            "Check the file, or give --format."
        )
    return error


def first_line(error: BaseException) -> str:
    """The start of a library's message, to quote in one of ours."""
    return str(error).strip().split("\n")[0].rstrip(".")[:300]
