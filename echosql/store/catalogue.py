"""Tells what a user added to a model file from what the package put there, and carries it over.

The package never works in a file that holds a user's objects, since a macro there could stand in
for a built-in function. They are added to the next version once that is otherwise complete.
"""

from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import duckdb

from echosql.errors import ModelError
from echosql.notices import warn
from echosql.runtime.budget import Budget
from echosql.store import opening, schema
from echosql.store.steps import Store, headline


class Entry(NamedTuple):
    """A table, view, macro, index, sequence, type or schema. A schema's ``schema`` is None."""

    kind: str
    schema: str | None
    name: str

    def __str__(self) -> str:
        return self.name if self.schema in (None, "main") else f"{self.schema}.{self.name}"

    def is_among(self, names: frozenset[str]) -> bool:
        """Whether this takes one of the names of the package's tables, views and macros."""
        named_alike = self.kind in ("TABLE", "VIEW", "MACRO", "MACRO TABLE")
        return named_alike and self.schema == "main" and self.name.lower() in names


def entries(store: Store) -> list[Entry]:
    """All that the file attached as ``model`` holds, in an order in which it can be dropped."""
    return [Entry(**row) for row in store.query("store/objects").to_pylist()]


def drop(store: Store, unwanted: Iterable[Entry]) -> None:
    """Remove entries from the file attached as ``model``."""

    def statement(entry: Entry) -> str:
        parts = ('"' + part.replace('"', '""') + '"' for part in entry[1:] if part is not None)
        return f"DROP {entry.kind} IF EXISTS model.{'.'.join(parts)} CASCADE"

    store.execute(";".join(map(statement, unwanted)))


def additions(store: Store) -> list[Entry]:
    """What a user added to the model that is attached as ``model``."""
    ours = schema.names(schema.stored_facts(store.connection))
    return [entry for entry in entries(store) if not entry.is_among(ours)] if ours else []


def carry(added: list[Entry], path: Path, written: Path, budget: Budget) -> None:
    """Copy a user's ``additions`` from the model at ``path`` to its finished successor.

    DuckDB copies views and macros without binding them, but only a whole database at a time. So
    they come from a copy of the old file, out of which the package's own objects are dropped.
    """
    theirs = written.with_name("additions.duckdb")
    opening.copy(path, theirs)
    try:
        with closing(opening.writable(theirs, budget)) as store:
            ours = schema.names(schema.stored_facts(store.connection))
            indexes = store.query("store/indexes", tables=list(ours)).to_pylist()
            drop(store, (entry for entry in entries(store) if entry.is_among(ours)))
            store.execute("CHECKPOINT model")
        with closing(opening.writable(written, budget, old=theirs)) as store:
            needed = schema.names(schema.stored_facts(store.connection))
            if taken := [entry for entry in added if entry.is_among(needed)]:
                raise ModelError(
                    f"You added '{taken[0]}' to {path}, and the new model needs that name. "
                    "Rename yours with a DuckDB client. Nothing was changed."
                )
            drop(store, additions(store))  # It has some if it began as a copy of the old file.
            for index in indexes:
                try:
                    store.execute(f"USE model; {index['sql']}")
                except duckdb.Error:
                    warn(f"Your index '{index['name']}' no longer fits its table, and is gone.")
            store.execute("USE memory; COPY FROM DATABASE old TO model; CHECKPOINT model")
    except duckdb.Error as error:
        raise ModelError(
            f"What you added to {path} cannot be kept: {headline(error)}. "
            "Move it to a file of its own. Nothing was changed."
        ) from error
