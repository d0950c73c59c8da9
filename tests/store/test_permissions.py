"""Owners, permissions and locks are as they were, and no open file is replaced."""

import os
import stat
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import duckdb
import psutil
import pytest

import echosql
from echosql import EchoError, ModelError
from echosql.cli.app import run
from echosql.store import atomic
from tests.models import quickly

NEW = [{"id": "new", "text": "quince medlar", "labels": ["fruit"]}]
COMMANDS = {
    "learn": lambda model: model.learn(NEW),
    "relabel": lambda model: model.relabel({"c00": "first"}),
    "forget": lambda model: model.forget("doc-0-1"),
    "train": lambda model: echosql.train(NEW, model.path, method="classic"),
}


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("command", quickly(["learn"], COMMANDS))
def test_a_read_only_model_is_not_replaced(copy_of, command):
    model = copy_of("classic")
    model.path.chmod(0o444)
    before = model.path.read_bytes()
    with pytest.raises(ModelError, match="read-only"):
        COMMANDS[command](model)
    assert model.path.read_bytes() == before


def test_a_read_only_output_is_not_replaced(tmp_path):
    (path := tmp_path / "out").write_text("kept")
    path.chmod(0o444)
    with pytest.raises(EchoError, match="read-only"), atomic.writing(path):
        pass
    assert path.read_text() == "kept"


@pytest.mark.skipif(os.geteuid() != 0, reason="Only the superuser gives files away")
@pytest.mark.slow
def test_a_change_by_the_superuser_keeps_the_owner(copy_of, tmp_path):
    model = copy_of("classic")
    (output := tmp_path / "out").touch()
    for path in (model.path, output):
        os.chown(path, 1234, 5678)
        path.chmod(0o640)
    model.learn(NEW)
    with atomic.writing(output) as file:
        file.write(b"new")
    for path in (model.path, output):
        assert (path.stat().st_uid, path.stat().st_gid, mode(path)) == (1234, 5678, 0o640)
    model.export(small := tmp_path / "small")
    assert (small.stat().st_gid, mode(small)) == (5678, 0o640)


@pytest.mark.slow
def test_an_export_is_no_more_readable_than_its_model(copy_of, tmp_path):
    model, small = copy_of("classic"), tmp_path / "small"
    model.export(small)
    small.chmod(0o666)
    model.path.chmod(0o600)
    model.export(small)
    model.export(tmp_path / "tables", parquet=True)
    assert {mode(path) for path in [small, *(tmp_path / "tables").iterdir()]} == {0o600}


def test_what_a_query_spills_is_private_and_goes_with_the_model(trained, tmp_path, monkeypatch):
    path = trained("classic").path
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with echosql.load(path) as model:
        spill = model.sql("SELECT current_setting('temp_directory')").column(0)[0].as_py()
        assert mode(Path(spill)) == 0o700
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("command", quickly(["learn"], COMMANDS))
def test_a_model_is_changed_where_no_open_file_can_be_replaced(copy_of, monkeypatch, command):
    model, replace = copy_of("classic"), Path.replace
    other = echosql.load(model.path)
    expected = other.predict(["text"])

    def as_on_windows(source, target):
        held = {Path(file.path) for file in psutil.Process().open_files()}
        if held & {source, target}:
            raise PermissionError(13, "The file is in use")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    before = model.path.read_bytes()
    COMMANDS[command](model)
    assert model.path.read_bytes() != before
    assert other.predict(["text"]) == expected


def test_a_replacement_that_fails_loses_nothing(copy_of, monkeypatch):
    model = copy_of("classic")

    def refuse(source, target):
        raise PermissionError(13, "The file is in use")

    monkeypatch.setattr(Path, "replace", refuse)
    with pytest.raises(ModelError, match="no other program has it open"):
        model.learn(NEW)
    assert model.info()["documents"] == 240


@pytest.mark.slow
def test_no_look_at_a_live_database_drops_its_owners_lock(trained, tmp_path):
    (folder := tmp_path / "documents" / "fruit").mkdir(parents=True)
    (folder / "quince.txt").write_text("quince")
    live, model, new = folder / "shop.duckdb", trained("classic"), tmp_path / "new"
    looks = {
        "load": lambda: echosql.load(live),
        "train onto it": lambda: echosql.train(NEW, live, method="classic"),
        "export onto it": lambda: model.export(live),
        "predict from it": lambda: model.predict(live),
        "query it": lambda: model.predict(live, query="FROM orders"),
        "names from it": lambda: echosql.train(NEW, new, names=live, method="classic"),
        "read its folder": lambda: model.predict(folder.parent),
        "write onto it": lambda: run(
            ["predict", str(model.path), "--text", "a", "-o", str(live), "--output-format", "csv"]
        ),
    }
    second_writer = (
        "import fcntl, sys; fcntl.lockf(open(sys.argv[1], 'r+'), fcntl.LOCK_EX | fcntl.LOCK_NB)"
    )
    unlocked = []
    for name, look in looks.items():
        with duckdb.connect(live) as owner:
            owner.execute("CREATE OR REPLACE TABLE orders AS SELECT 'a pear' AS text")
            with suppress(EchoError):
                look()
            second = subprocess.run(
                [sys.executable, "-Sc", second_writer, live], capture_output=True
            )
            if b"BlockingIOError" not in second.stderr:
                unlocked.append(name)
    assert unlocked == []
