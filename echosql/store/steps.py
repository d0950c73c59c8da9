"""Runs the package's SQL on an open model."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa

from echosql import resources
from echosql.runtime import arrays


class Store:
    """An open model file, whose tables go by their bare names.

    A step is a file in ``sql/``. Each ``$name`` in it takes the argument of that name, and an
    argument that is an Arrow table is visible as a table of that name.
    """

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self.connection = connection

    @contextmanager
    def _lending(self, arguments: Mapping[str, Any]) -> Iterator[None]:
        tables = {name: value for name, value in arguments.items() if isinstance(value, pa.Table)}
        for name, table in tables.items():
            self.connection.register(name, table)
        try:
            yield
        finally:
            for name in tables:
                self.connection.unregister(name)

    def run(self, step: str, **arguments: Any) -> None:
        """Run each statement of a step."""
        self.execute(resources.sql(step), **arguments)

    def query(self, step: str, **arguments: Any) -> pa.Table:
        """The result of a step that is one query."""
        return self.select(resources.sql(step), **arguments)

    def execute(self, text: str, **arguments: Any) -> None:
        """As ``run``, for statements too slight for a file."""
        with self._lending(arguments):
            for statement in self.connection.extract_statements(text):
                values = {name: arguments[name] for name in statement.named_parameters}
                self.connection.execute(statement, values)

    def select(self, text: str, **arguments: Any) -> pa.Table:
        """As ``query``, for a query too slight for a file."""
        values = {name: v for name, v in arguments.items() if not isinstance(v, pa.Table)}
        with self._lending(arguments):
            return self.connection.sql(text, params=values or None).to_arrow_table(1 << 30)

    def insert(self, table: str, **columns: Any) -> None:
        """Append NumPy or Arrow columns to one of the package's tables."""
        self.execute(f"INSERT INTO {table} BY NAME FROM new_rows", new_rows=as_table(**columns))

    def fact(self, name: str) -> str | None:
        """A value of ``stored_facts``."""
        found = self.select("SELECT value FROM stored_facts WHERE name = $name", name=name)
        return found["value"][0].as_py() if len(found) else None

    def set_fact(self, name: str, value: object) -> None:
        """Record a value in ``stored_facts``."""
        self.execute(
            "DELETE FROM stored_facts WHERE name = $name;"
            "INSERT INTO stored_facts VALUES ($name, $value)",
            name=name,
            value=str(value),
        )


def as_table(**columns: Any) -> pa.Table:
    """NumPy or Arrow columns as a table, in chunks that DuckDB's threads can share."""
    converted = [arrays.arrow(v) if isinstance(v, np.ndarray) else v for v in columns.values()]
    table = pa.Table.from_arrays(converted, names=list(columns))
    return pa.Table.from_batches(table.to_batches(122_880), table.schema)
