"""What makes a DuckDB file a model: its format version, and tables exactly as declared."""

from pathlib import Path

from echosql import resources
from echosql.errors import ModelError
from echosql.store.steps import Connection, Store

FORMAT = 1
FAMILIES = ("echo", "hin")
STORAGE_VERSION = "v1.4.0"
"""The oldest DuckDB that opens a model."""

FACTS = 'CREATE TABLE stored_facts("name" VARCHAR, "value" VARCHAR);'
"""The one table that is the same in every format."""

_spelled: dict[str, dict[str, str]] = {}


def create(store: Store, family: str) -> None:
    """Make an empty model."""
    store.run("corpus/schema")
    store.run(f"{family}/schema")
    store.set_facts(format=FORMAT, family=family)


def publish(store: Store) -> None:
    """Make the views and macros that users see."""
    store.run("public/corpus")
    store.run(f"public/{store.fact('family')}")


def publish_once(store: Store) -> None:
    """As ``publish``, in the memory of a model opened for reading, unless it has been done."""
    with store.turn:
        if not len(
            store.select(
                "FROM duckdb_views() WHERE view_name = 'settings' AND database_name = 'memory'"
            )
        ):
            publish(store)


def stored_facts(connection: Connection) -> dict[str, str]:
    """The facts of the file attached as ``model``; none if it is not a model of any format."""
    if _definitions(connection, "model").get("stored_facts") != FACTS:
        return {}
    return dict(connection.execute("FROM model.main.stored_facts").fetchall())


def check(connection: Connection, path: Path) -> list[str]:
    """The names of the tables of the file attached as ``model``, once sure that they are plain.

    A definition that equals ours has no default, generated column or constraint to evaluate.
    """
    facts = stored_facts(connection)
    version = facts.get("format")
    if version is None:
        raise ModelError(
            f"{path} is a DuckDB database, but not a model. Give a file made by 'echosql train'."
        )
    if version != str(FORMAT):
        newer = version.isdecimal() and len(version) < 9 and int(version) > FORMAT
        raise ModelError(
            f"{path} has model format {version[:20]!r}, and this echosql reads format {FORMAT}. "
            + ("It is newer: upgrade echosql." if newer else "Train it again.")
        )
    if facts.get("family") not in FAMILIES:
        raise ModelError(f"{path} is a kind of model that this echosql lacks. Upgrade echosql.")
    expected, found = _declared(connection, facts["family"]), _definitions(connection, "model")
    altered = [table for table, definition in expected.items() if found.get(table) != definition]
    triggers = "SELECT table_name FROM duckdb_triggers() WHERE database_name = 'model'"
    altered += [table for (table,) in connection.execute(triggers).fetchall()]
    if altered:
        raise ModelError(
            f"{path} is damaged: the table {altered[0]!r} is missing or altered. Train it again."
        )
    return list(expected)


def _definitions(connection: Connection, database: str) -> dict[str, str]:
    tables = (
        "SELECT table_name, sql FROM duckdb_tables() "
        "WHERE database_name = ? AND schema_name = 'main'"
    )
    return dict(connection.execute(tables, [database]).fetchall())


def _declared(connection: Connection, family: str) -> dict[str, str]:
    """Our own tables as DuckDB spells them, found by making them in memory."""
    if family not in _spelled:
        connection.execute("BEGIN")
        connection.execute(resources.sql("corpus/schema") + resources.sql(f"{family}/schema"))
        _spelled[family] = _definitions(connection, "memory")
        connection.execute("ROLLBACK")
    return _spelled[family]
