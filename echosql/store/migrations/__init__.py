"""Brings a model of an older format to the current one, a format at a time.

``sql/migrations/N/`` holds all that is known of format N: its declarations in ``tables/``, and the
steps that fill the tables of format N + 1. Each link of the chain writes a fresh file, with the
previous one attached read-only as ``old``, so none of the SQL that a file holds is ever run.
"""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import duckdb

from echosql.errors import ModelError
from echosql.runtime.budget import Budget
from echosql.store import file, opening, schema
from echosql.store.steps import Store, headline


def migrate(old: Store, target: Path, budget: Budget, finish: Callable[[Store], None]) -> None:
    """Write at ``target`` the model ``old``, in the current format.

    ``target`` is in a private folder, where the formats between are written too. ``finish`` does
    what SQL cannot, on the last of them.
    """
    source, family = old.file, old.fact("family") or ""
    for version in range(old.count("format"), schema.FORMAT):
        last = version + 1 == schema.FORMAT
        written = target if last else target.with_name(f"format{version + 1}.duckdb")
        with closing(opening.writable(written, budget, old=source)) as store:
            try:
                _advance(store, old.path, family, version)
                if last:
                    finish(store)
            except duckdb.DataError as error:
                raise ModelError(
                    f"{old.path} is damaged: {headline(error)}. Train it again."
                ) from error
            file.complete(store, publish=last)
        source = written
    if opening.identity(old.file) != old.identity:
        raise ModelError(f"{old.path} was replaced while it was being read. Try again.")


def _advance(store: Store, path: Path, family: str, version: int) -> None:
    """Make the tables of the format after ``version``, and fill them from ``old``."""
    checked = schema.check(store.connection, path, "old")
    store.execute(f"USE model; {schema.declarations(family, version + 1)}")
    for table in store.query("migrations/unchanged", checked=checked)["table_name"].to_pylist():
        store.execute(f"INSERT INTO {table} BY NAME FROM old.main.{table}")
    store.set_facts(format=version + 1)
    for part in ("corpus", family):
        store.run(f"migrations/{version}/{part}")
