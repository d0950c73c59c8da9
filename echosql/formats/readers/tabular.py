"""Reads the formats whose values have types: Parquet, Arrow and DuckDB."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
lazy import duckdb

from echosql.errors import InputError
from echosql.formats.files import Source, first_line
from echosql.formats.options import BATCH_BYTES, BATCH_ROWS
from echosql.formats.readers.request import Batches, Request
from echosql.formats.tally import quoted


def read_parquet(source: Source, request: Request) -> Batches:
    """Only the columns needed, in batches of a few megabytes."""
    file = pq.ParquetFile(source.seekable(), buffer_size=1 << 20, pre_buffer=False)
    wanted = request.needed(file.schema_arrow, source.name)
    groups = [file.metadata.row_group(number) for number in range(file.num_row_groups)]
    size = sum(group.total_byte_size for group in groups)
    rows = min(BATCH_ROWS, 1 + 2 * BATCH_BYTES * file.metadata.num_rows // max(size, 1))
    yield from file.iter_batches(rows, columns=wanted, use_threads=False)


def read_arrow(source: Source, request: Request) -> Batches:
    """An Arrow file (Feather 2) or stream."""
    if source.magic.startswith(b"ARROW1"):
        file = pa.ipc.open_file(source.seekable())
        yield from map(file.get_batch, range(file.num_record_batches))
    else:
        yield from pa.ipc.open_stream(source.stream)


def read_database(path: Path | None, query: str | None) -> Batches:
    """A table or a query, on a connection that can neither change the file nor install anything."""
    config: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "python_enable_replacements": False,
        "temp_directory": "",
    }
    try:
        with duckdb.connect(config=config) as connection:
            with suppress(duckdb.InvalidInputException):  # In Jupyter, without ipywidgets
                connection.execute("SET enable_progress_bar = false")
            if path is not None:
                literal = str(path.resolve()).replace("'", "''")
                connection.execute(f"ATTACH '{literal}' AS input (READ_ONLY, TYPE duckdb)")
                connection.execute("USE input")
            tables = [name for (name,) in connection.execute("SHOW TABLES").fetchall()]
            if query is None and len(tables) != 1:
                raise InputError(
                    f"{path} has the tables {', '.join(map(quoted, tables)) or '(none)'}. "
                    "Give --query one of them, or a SELECT statement."
                )
            if query is None:  # The user did not choose this view, so it may read no other file.
                connection.execute("SET enable_external_access = false")
            query = query or tables[0]
            if query in tables or len(query.split()) == 1:
                query = "FROM " + (
                    '"' + query.replace('"', '""') + '"' if query in tables else query
                )
            if (relation := connection.sql(query)) is None:
                raise InputError("The query gives no rows. Give --query a table or a SELECT.")
            yield from relation.to_arrow_reader(BATCH_ROWS)
    except duckdb.Error as error:
        raise InputError(
            f"DuckDB cannot read {path or 'the query'}: {first_line(error)}. "
            "Check --query, and close any program that is writing to the database."
        ) from error
