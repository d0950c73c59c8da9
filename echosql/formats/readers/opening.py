"""Finds the format of an input, and opens it with that format's reader."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from echosql.errors import InputError, SettingError
from echosql.formats.documents.columns import choose, known_keys
from echosql.formats.files import Source, expand, explained, is_duckdb, is_path, opened, suffix_of
from echosql.formats.options import FORMATS, Purpose, ReadOptions, listed
from echosql.formats.readers import (
    delimited,
    folders,
    headless,
    lines,
    memory,
    records,
    sparse,
    tabular,
)
from echosql.formats.tally import Tally, quoted

ALIASES = {"json": "jsonl", "ndjson": "jsonl", "feather": "arrow", "svmlight": "libsvm"}
ALIASES |= {"xmc": "libsvm", "text": "lines", "txt": "lines", "excel": "xlsx", "folder": "folders"}
SUFFIXES = {
    ".parquet": "parquet",
    ".arrow": "arrow",
    ".feather": "arrow",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".xlsx": "xlsx",
    ".duckdb": "duckdb",
}
MAGIC = {
    b"PAR1": "parquet",
    b"ARROW1": "arrow",
    b"\xff\xff\xff\xff": "arrow",
    b"PK\x03\x04": "xlsx",
    b"\xd0\xcf\x11\xe0": "xlsx",
}
DOCUMENT_MARK = rf"{lines.LABEL_PREFIX}\S|\t<[^<>\s]+>"
WITH_COLUMNS = ("parquet", "arrow", "csv", "tsv", "jsonl", "xlsx", "duckdb", "a table")


@dataclass(frozen=True)
class Table:
    """An input's rows, in its own columns."""

    name: str
    kind: str
    batches: Iterator[pa.RecordBatch]

    @property
    def named(self) -> bool:
        """Whether the columns' names are the user's."""
        return self.kind in WITH_COLUMNS


def find_inputs(inputs: Any, options: ReadOptions) -> list[Any]:
    """Each input by itself: the path of a file or of a folder of classes, or data in memory."""
    if inputs is None:
        return []
    several = isinstance(inputs, list | tuple) and not memory.is_pair(inputs)
    if several and inputs and all(isinstance(row, dict) for row in inputs):
        return [list(inputs)]
    found: list[Any] = []
    for item in inputs if several else [inputs]:
        for one in expand(item) if is_path(item) else [item]:
            found += _parts(one, options) if isinstance(one, Path) and one.is_dir() else [one]
    return found


def _parts(folder: Path, options: ReadOptions) -> list[Path]:
    """A folder of tables, as Spark writes, stands for its files."""
    kind = chosen_format(options)
    if kind not in (None, "folders"):
        return folders.files_in(folder)
    if kind is None and not any(map(_may_be_class, folder.iterdir())):
        files = folders.files_in(folder)
        suffixes = {suffix_of(file) for file in files}
        if files and suffixes <= {*SUFFIXES, ".csv", ".tsv"}:
            return files
    return [folder]


def _may_be_class(path: Path) -> bool:
    """Whether this is a folder, and neither a hidden one nor a partition such as year=2024."""
    return path.name[0] != "." and "=" not in path.name and path.is_dir()


def chosen_format(options: ReadOptions) -> str | None:
    name = (options.format or "").lower()
    name = ALIASES.get(name, name)
    if name and name not in FORMATS:
        raise SettingError(f"There is no format {quoted(name)}. Give one of: {', '.join(FORMATS)}.")
    return name or None


def binary_format(source: Source) -> str | None:
    if is_duckdb(source.magic):
        return "duckdb"
    marked = (kind for magic, kind in MAGIC.items() if source.magic.startswith(magic))
    return next(marked, None)


def _detect(source: Source, known: Collection[str], purpose: Purpose | None) -> str:
    kind = binary_format(source) or SUFFIXES.get(source.suffix)
    if kind:
        return kind
    filled = [line for line in source.sample if line.strip()]
    if re.match(r'\s*(\[\s*)?\{\s*["}]', "".join(filled[:3])):
        return "jsonl"
    header = delimited.find_header(source, known)
    if header and purpose and re.search(DOCUMENT_MARK, source.sample[header.row]):
        header = None  # It is a document that holds a word such as "text".
    says_table = source.suffix in (".csv", ".tsv")
    first = delimited.first_row(source)
    numbered = sparse.dialect(source.sample) if purpose else None
    if numbered and (not header or sparse.KAGGLE_HEADER.fullmatch(filled[0])):
        return numbered
    if header and (says_table or header.recognised > 1 or _heads_table(header, source)):
        return "tsv" if header.separator == "\t" else "csv"
    if purpose and any(re.search(rf"(?:^|\s){lines.LABEL_PREFIX}\S", line) for line in filled):
        return "fasttext"
    if purpose and (kind := headless.dialect(source)):
        return kind
    if says_table or not purpose:
        return "tsv" if first.separator == "\t" else "csv"
    if purpose == "predict" or not filled or (first.separator == "," and len(first.names) == 1):
        return "lines"
    if len(first.names) > 1 and max(len(name.split()) for name in first.names) < 3:
        return "csv"
    return "lines"


def _heads_table(header: delimited.Header, source: Source) -> bool:
    """Whether a first line with one known name is a header, and not a sentence with that word."""
    above = any(line.strip() for line in source.sample[: header.row])
    return not above and max(len(name.split()) for name in header.names) < 4


def _may_be_lines(source: Source, kind: str, known: Collection[str]) -> bool:
    """Whether texts, one a line, could look so much like this kind of table."""
    if source.suffix in (".csv", ".tsv"):
        return False
    if kind == "annif":
        filled = [line for line in source.sample if line.strip()]
        cells = (line.split("\t")[1].strip('"') for line in filled if "\t" in line)
        return 2 * sum(bool(re.fullmatch(headless.URIS, cell)) for cell in cells) <= len(filled)
    if kind in ("csv", "tsv") and (header := delimited.find_header(source, known)):
        above = any(line.strip() for line in source.sample[: header.row])
        return above or (header.recognised < 2 and source.suffix == ".txt")
    return kind == "libmultilabel" and not headless.has_ids(source)


def _read_delimited(
    source: Source, options: ReadOptions, known: Collection[str], strict: bool, tally: Tally
) -> Iterator[pa.RecordBatch]:
    if not any(line.strip() for line in source.sample):
        return iter(())
    named = [*listed(options.text_column), *listed(options.label_column)]
    header, first = delimited.find_header(source, known), delimited.first_row(source)
    by_number = bool(named) and all(name.isdecimal() for name in named)
    if by_number and not (header and set(named) <= set(header.names) and header.recognised > 1):
        numbers = [str(number + 1) for number in range(len(first.names))]
        header = replace(first, row=-1, names=numbers)
    if header is None and strict:
        raise InputError(
            f"{source.name} has no header that names a text column: its first row is "
            f"{', '.join(quoted(cell, 30) for cell in first.names[:20])}. Name the columns with "
            "--text-column and --label-column (by number, from 1, if there is no header), "
            "or give --format annif, libmultilabel or lines."
        )
    return delimited.read_delimited(source, header or first, tally)


@contextmanager
def open_table(
    data: Any,
    options: ReadOptions,
    purpose: Purpose | None,
    tally: Tally,
    *,
    known: Collection[str] = (),
    edges: list[tuple[str, str]] | None = None,
) -> Iterator[Table]:
    """With no purpose, a table of any columns, whose header may have the ``known`` names."""
    kind = chosen_format(options)
    if data is None:
        yield Table("the query", "duckdb", tabular.read_database(None, options.query))
    elif not isinstance(data, Path):
        with explained("the data"):
            framed = hasattr(type(data), "columns") or hasattr(type(data), "schema")
            named = framed or isinstance(data, dict | list)
            yield Table("the data", "a table" if named else "arrays", memory.read_memory(data))
    elif data.is_dir():
        implied, stored = [] if edges is None else edges, purpose in ("train", "learn")
        batches = folders.read_folders(data, options.encoding, implied, stored)
        yield Table(str(data), "folders", batches)
    else:
        with opened(data, options.encoding) as source:
            yield file_table(source, options, purpose, tally, known, kind)


def file_table(
    source: Source,
    options: ReadOptions,
    purpose: Purpose | None,
    tally: Tally,
    known: Collection[str],
    kind: str | None = None,
) -> Table:
    known = known or known_keys(options)
    by_number = any(name.isdecimal() for name in listed(options.text_column))
    if kind is None:
        kind = _detect(source, known, None if by_number else purpose)
        expects_columns = options.text_column or options.id_column or options.keep_column
        if kind == "lines" and expects_columns:
            kind = "csv"  # The user must hear that they are not there.
        if purpose == "predict" and not expects_columns and _may_be_lines(source, kind, known):
            raise InputError(
                f"{source.name} may hold one text a line, or a table of which only a part is "
                f"text. Give --format lines to classify each whole line, or --format {kind}."
            )
    if options.query and kind not in ("duckdb", "xlsx"):
        raise SettingError(
            f"--query is for a DuckDB database or a workbook, and {source.name} is {kind}. To "
            "query a file, give no input and name it in the query: SELECT … FROM 'file.csv'."
        )
    if kind == "folders":
        raise InputError(f"{source.name} is a file, not a folder of classes. Leave --format out.")
    blanks = purpose == "predict"  # Each line gets its prediction, even an empty one.

    def needed(schema: pa.Schema) -> list[str]:
        columns = choose(schema, options, purpose, source.name) if purpose else None
        # With no labels, the message that says so lists every column.
        return columns.needed if columns and (columns.labels or blanks) else schema.names

    readers: dict[str, Callable[[], Iterator[pa.RecordBatch]]] = {
        "parquet": lambda: tabular.read_parquet(source, needed),
        "arrow": lambda: tabular.read_arrow(source),
        "jsonl": lambda: records.read_json(source, listed(options.keep_column)),
        "xlsx": lambda: tabular.read_workbook(source, options.query, known, tally),
        "duckdb": lambda: tabular.read_database(source.path, options.query),
        "fasttext": lambda: lines.read_fasttext(source, blanks),
        "annif": lambda: headless.read_annif(source, tally),
        "libmultilabel": lambda: headless.read_libmultilabel(source, tally),
        "lines": lambda: lines.read_lines(source, blanks),
    }
    if kind in ("csv", "tsv"):
        batches = _read_delimited(source, options, known, bool(purpose), tally)
    elif kind in readers:
        batches = readers[kind]()
    else:
        batches = sparse.read_libsvm(source, kind, blanks, tally)
    return Table(source.name, kind, batches)
