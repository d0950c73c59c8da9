"""The executor waits for what a step reads, shows its time, and says which step failed."""

from contextlib import closing

import duckdb
import numpy as np
import pytest

from echosql.runtime.budget import Budget
from echosql.store import opening
from echosql.store.steps import identifiers


@pytest.fixture
def store(tmp_path):
    with closing(opening.writable(tmp_path / "scratch", Budget(1))) as opened:
        opened.execute("USE model; CREATE TABLE stored_facts (name VARCHAR, value VARCHAR)")
        yield opened


def test_what_a_step_reads_is_found_by_name_and_not_in_comments_or_strings():
    text = "-- stored_a é\nSELECT 'é stored_b' FROM old.stored_c_totals, \"Stored_D\""
    assert {name for name in identifiers(text) if "stored" in name} == {
        "stored_c_totals",
        "stored_d",
    }


def test_a_step_sees_rows_that_were_still_being_written(store):
    store.execute("CREATE TABLE numbers (n BIGINT)")
    store.insert_later("numbers", n=np.arange(500_000))
    assert store.select("SELECT count(*) AS n FROM numbers")["n"].to_pylist() == [500_000]


def test_debugging_shows_each_step_with_its_time_and_no_argument(store, monkeypatch, capsys):
    store.set_facts(colour="red")
    assert capsys.readouterr().err == ""
    monkeypatch.setenv("ECHOSQL_DEBUG", "1")
    store.set_facts(colour="blue")
    store.select("SELECT $word", word="private")
    first, second = capsys.readouterr().err.splitlines()
    assert first.endswith(" ms  store/facts") and second.endswith(" ms  SELECT $word")


def test_an_error_carries_its_step_and_statement(store):
    with pytest.raises(duckdb.CatalogException) as raised:
        store.run("store/facts")
    assert "store/facts" in raised.value.__notes__[0]
    assert "DELETE FROM stored_facts" in raised.value.__notes__[0]
