"""Finds the inputs that the user named, and opens each with its format's reader."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pyarrow as pa

from echosql.errors import InputError, SettingError
from echosql.formats.files import Source, expand, explained, is_path, opened, suffix_of
from echosql.formats.options import DEFAULTS, ReadOptions
from echosql.formats.readers import (
    delimited,
    folders,
    headless,
    lines,
    marc,
    memory,
    records,
    sparse,
    tabular,
    workbook,
)
from echosql.formats.readers.detect import SUFFIXES, TABLE_SUFFIXES, detect
from echosql.formats.readers.request import Batches, Request, Table

READERS: dict[str, Callable[[Source, Request], Batches]] = {
    "parquet": tabular.read_parquet,
    "arrow": tabular.read_arrow,
    "csv": delimited.read_csv,
    "tsv": delimited.read_csv,
    "jsonl": records.read_json,
    "xlsx": workbook.read_workbook,
    "duckdb": lambda source, request: tabular.read_database(source.path, request.options.query),
    "fasttext": lines.read_fasttext,
    "annif": headless.read_annif,
    "libmultilabel": headless.read_libmultilabel,
    "lines": lines.read_lines,
    "file": folders.read_file,
    "marc": marc.read_marc,
    **{it: partial(sparse.read_libsvm, dialect=it) for it in ("libsvm", "lshtc", "lshtc1")},
}


def find_inputs(inputs: object, options: ReadOptions) -> list[object]:
    """Each input by itself: the path of a file or of a folder of documents, or data in memory."""
    if inputs is None:
        return []
    items = [inputs]
    if isinstance(inputs, list | tuple) and not memory.is_pair(inputs):
        if inputs and all(isinstance(row, dict) for row in inputs):
            return [list(inputs)]
        items = list(inputs)
    found: list[object] = []
    for item in items:
        for one in expand(item) if is_path(item) else [item]:
            found += _parts(one, options) if isinstance(one, Path) and one.is_dir() else [one]
    return found


def _parts(folder: Path, options: ReadOptions) -> list[Path]:
    """A folder of tables, as Spark writes, stands for its files."""
    if options.kind not in (None, "folders", "file"):
        return folders.files_in(folder)
    if options.kind is None and not any(map(_may_be_class, folder.iterdir())):
        files = folders.files_in(folder)
        if files and {suffix_of(file) for file in files} <= {*SUFFIXES, *TABLE_SUFFIXES}:
            return files
    return [folder]


def _may_be_class(path: Path) -> bool:
    """Whether this is a folder, and neither a hidden one nor a partition such as year=2024."""
    return path.name[0] != "." and "=" not in path.name and path.is_dir()


@contextmanager
def open_table(data: object, request: Request) -> Iterator[Table]:
    """Opens one of ``find_inputs``'s results; or with None, a query that names its own files."""
    if data is None:
        yield Table("the query", "duckdb", tabular.read_database(None, request.options.query))
    elif not isinstance(data, Path):
        with explained("the data"):
            yield memory.read_memory(data, request)
    elif data.is_dir():
        yield Table(str(data), "folders", folders.read_folders(data, request))
    else:
        with opened(data, request.options.encoding) as source:
            yield file_table(source, request)


def file_table(source: Source, request: Request) -> Table:
    """Starts the reader of the format that was given, or else of the one detected."""
    kind = "duckdb" if source.is_database else request.options.kind or detect(source, request)
    if request.options.query and kind not in ("duckdb", "xlsx"):
        raise SettingError(
            f"--query is for a DuckDB database or a workbook, and {source.name} is {kind}. To "
            "query a file, give no input and name it in the query: SELECT … FROM 'file.csv'."
        )
    if kind == "folders":
        raise InputError(f"{source.name} is a file, not a folder of classes. Leave --format out.")
    return Table(source.name, kind, READERS[kind](source, request))


def read_table(
    source: object, options: ReadOptions = DEFAULTS, names: Collection[str] = ()
) -> pa.Table:
    """A whole table in its own columns. ``names`` helps to find a header under a title."""
    request, parts = Request(options, names), []
    for item in find_inputs(source, options):
        with open_table(item, request) as table:
            parts += [pa.Table.from_batches([batch]) for batch in table.batches]
    request.tally.report()
    try:
        return pa.concat_tables(parts, promote_options="permissive") if parts else pa.table({})
    except pa.ArrowException as error:
        raise InputError(f"The rows differ in type ({error}). Write them all alike.") from error
