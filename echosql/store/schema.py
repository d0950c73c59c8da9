"""What makes a DuckDB file a model: its format version, and tables exactly as declared."""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from echosql import resources
from echosql.errors import ModelError
from echosql.store import temporary
from echosql.store.steps import Connection, Store

FORMAT = 2
FAMILIES = ("echo", "hin")
STORAGE_VERSION = "v1.4.0"
"""The oldest storage that a model uses, so that other people's DuckDB clients open it."""

FACTS = 'CREATE TABLE stored_facts("name" VARCHAR, "value" VARCHAR);'
"""The one table that is the same in every format."""

PUBLISHED = frozendict(
    {
        (1, "corpus"): "documents document_labels document_terms classes names terms hierarchy "
        "settings",
        (1, "echo"): "echo_settings weights exponents distributions equation_6 calibration tokens "
        "echo",
        (1, "hin"): "entities aliases types triples mentions relations edges nodes network_schema "
        "meta_paths",
    }
)
"""The views and macros of the earlier formats. Any others in such a file are its user's."""

_definitions_by_text: dict[str, dict[str, str]] = {}


@cache
def declarations(family: str, version: int = FORMAT) -> str:
    """The statements that make the tables of a family's models, in a format."""
    step = "{}/schema" if version == FORMAT else f"migrations/{version}/tables/{{}}"
    return "\n".join(resources.sql(step.format(part)) for part in ("corpus", family))


def tables(family: str) -> list[str]:
    """The tables of a family's models, in the current format."""
    return re.findall(r"^CREATE TABLE (\w+)", declarations(family), re.MULTILINE)


def names(facts: Mapping[str, str]) -> frozenset[str]:
    """The package's tables, views and macros in a model with these facts; none if it is unknown."""
    version, family = facts.get("format", ""), facts.get("family", "")
    if version not in map(str, range(1, FORMAT + 1)) or family not in FAMILIES:
        return frozenset()
    statements, parts = declarations(family, int(version)), ("corpus", family)
    if int(version) == FORMAT:
        statements += "".join(resources.sql(f"public/{part}") for part in parts)
    found = re.findall(r"^CREATE (?:TABLE|VIEW|MACRO) (\w+)", statements, re.MULTILINE)
    earlier = " ".join(PUBLISHED.get((int(version), part), "") for part in parts)
    return frozenset([*found, *earlier.split()])


def create(store: Store, family: str) -> None:
    """Make an empty model."""
    store.execute(declarations(family))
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
            temporary.spill_privately(store.connection)
            publish(store)


def stored_facts(connection: Connection, database: str = "model") -> dict[str, str]:
    """The facts of an attached file; none if it is not a model of any format."""
    if _definitions(connection, database).get("stored_facts") != FACTS:
        return {}
    return dict(connection.execute(f"FROM {database}.main.stored_facts").fetchall())


def check(connection: Connection, path: Path, database: str = "model") -> list[str]:
    """The names of an attached model's tables, once sure that they are those of its format.

    A definition that equals ours has no default, generated column or constraint to evaluate.
    """
    facts = stored_facts(connection, database)
    version = facts.get("format")
    if version is None:
        raise ModelError(
            f"{path} is a DuckDB database, but not a model. Give a file made by 'echosql train'."
        )
    if version not in map(str, range(1, FORMAT + 1)):
        newer = version.isdecimal() and len(version) < 9 and int(version) > FORMAT
        raise ModelError(
            f"{path} has model format {version[:20]!r}, and this echosql reads formats up to "
            f"{FORMAT}. " + ("It is newer: upgrade echosql." if newer else "Train it again.")
        )
    if facts.get("family") not in FAMILIES:
        raise ModelError(f"{path} is a kind of model that this echosql lacks. Upgrade echosql.")
    expected = _declared(connection, declarations(facts["family"], int(version)))
    found = _definitions(connection, database)
    altered = [table for table, definition in expected.items() if found.get(table) != definition]
    triggers = "SELECT table_name FROM duckdb_triggers() WHERE database_name = ?"
    altered += [table for (table,) in connection.execute(triggers, [database]).fetchall()]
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


def _declared(connection: Connection, statements: str) -> dict[str, str]:
    """Our own tables as DuckDB spells them, found by making them in memory."""
    if statements not in _definitions_by_text:
        connection.execute(f"BEGIN; {statements}")
        _definitions_by_text[statements] = _definitions(connection, "memory")
        connection.execute("ROLLBACK")
    return _definitions_by_text[statements]
