"""What every reader is given, and what it gives back."""

from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from echosql.formats.options import Purpose, ReadOptions
from echosql.formats.tally import Tally

type Batches = Iterator[pa.RecordBatch]

WITH_COLUMNS = ("parquet", "arrow", "csv", "tsv", "jsonl", "xlsx", "duckdb", "marc", "a table")


@dataclass(frozen=True)
class Request:
    """How an input is to be read, and where the reader notes what it finds besides rows."""

    options: ReadOptions
    known: Container[str]
    """The keys of column names by which a header row is recognised."""
    purpose: Purpose | None = None
    """None for a table of any columns, which need not hold documents."""
    tally: Tally = field(default_factory=Tally)
    needed: Callable[[pa.Schema, str], Sequence[str]] = lambda schema, name: schema.names
    """The columns that will be used, given an input's schema and name. Others may be left out."""
    edges: list[tuple[str, str]] = field(default_factory=list)
    """Receives the (parent, child) pairs that nested folders imply."""

    @property
    def blanks(self) -> bool:
        """Whether an empty line is a document. In ``predict``, each line gets its answer."""
        return self.purpose == "predict"


@dataclass(frozen=True)
class Table:
    """An input's rows, in its own columns. ``name`` and ``kind`` (the format) are for messages."""

    name: str
    kind: str
    batches: Batches

    @property
    def named(self) -> bool:
        """Whether the columns' names are the user's, rather than the reader's."""
        return self.kind in WITH_COLUMNS
