"""Looks inside model files, and runs work in other processes."""

import multiprocessing
import shutil

import duckdb
import pytest

from echosql.methods import METHODS

MAIN_METHODS = ["ranked", "classic", "hin"]
ECHO_METHODS = ["ranked", "classic"]


def quickly(quick, among=METHODS):
    """Some cases for the quick run of the tests, and the rest for the slow one."""
    return [name if name in quick else pytest.param(name, marks=pytest.mark.slow) for name in among]


EVERY_METHOD = quickly(MAIN_METHODS)
DEFAULT_THEN_SLOW = quickly(["ranked"])
CLASSIC_THEN_SLOW = quickly(["classic"], MAIN_METHODS)


def tables(path):
    """Every stored row, in sorted order, but for the facts that tell of the model's past."""
    with duckdb.connect() as connection:
        connection.execute(f"ATTACH '{path}' AS model (READ_ONLY)")
        names = connection.sql("SELECT table_name FROM duckdb_tables()").fetchall()
        found = {
            name: connection.sql(f"FROM model.{name} ORDER BY ALL").fetchall() for (name,) in names
        }
    found["stored_facts"] = [
        it for it in found["stored_facts"] if it[0] not in ("rows_read", "model_id")
    ]
    return found


def assert_same(path, other):
    """By their exact spelling, in which a NaN equals itself."""
    first, second = tables(path), tables(other)
    assert first.keys() == second.keys()
    assert [name for name in first if repr(first[name]) != repr(second[name])] == []


def rows(model, query, **arguments):
    """A query's rows as tuples."""
    return [tuple(row.values()) for row in model.sql(query, **arguments).to_pylist()]


def altered(path, copy, statements):
    """A copy of a model, changed by a plain DuckDB client."""
    shutil.copy(path, copy)
    with duckdb.connect(copy) as connection:
        connection.execute(statements)
    return copy


def forked(function, *arguments):
    """A started process, which exits with 0 unless the function raises."""
    process = multiprocessing.get_context("fork").Process(target=function, args=arguments)
    process.start()
    return process


def status(process, patience=60):
    """The exit status of a process, which is killed if it hangs."""
    process.join(patience)
    if process.is_alive():
        process.kill()
        raise AssertionError("The process did not end.")
    return process.exitcode
