"""Whatever befalls a writer, the old model stays whole."""

import itertools
import os
import resource
import signal
import stat
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import polars  # noqa: F401 - for its handler of Ctrl-C, which restarts system calls
import pyarrow.parquet as pq
import pytest

import echosql
from echosql import ModelError
from echosql.methods.echo.classic import Classic
from echosql.store.steps import Store
from echosql.types import DocumentStream
from tests.models import MAIN_METHODS, forked, quickly, rows, status

NEW = [{"id": "new", "text": "quince medlar", "labels": ["fruit"]}]
COMMANDS = {
    "train": lambda model: echosql.train(NEW, model.path, method="classic"),
    "learn": lambda model: model.learn(NEW),
    "forget": lambda model: model.forget("doc-0-1"),
}
ODD_NAMES = ["it's \"; DROP --.duckdb", "m[1]*?{a}.csv", ":memory:", "md:m", "ü $x%3F ?a=b"]
DOCUMENTS_AFTER = {"train": 1, "learn": 241, "forget": 239}


def alone(model):
    return list(model.path.parent.iterdir()) == [model.path]


def die_at(owner, name, call=1, after=False):
    """Have this process killed at a call of a function. For forked children only."""
    original, calls = getattr(owner, name), itertools.count(1)

    def fatal(*arguments, **options):
        fated = next(calls) == call
        result = original(*arguments, **options) if after or not fated else None
        if fated:
            os.kill(os.getpid(), signal.SIGKILL)
        return result

    setattr(owner, name, fatal)


@pytest.mark.parametrize("command", quickly(["learn"], COMMANDS))
@pytest.mark.slow
def test_a_killed_writer_leaves_the_old_model_or_the_new_and_no_scratch(copy_of, command):
    model = copy_of("classic")
    before = model.path.read_bytes()

    def write(*moment):
        die_at(*moment)
        COMMANDS[command](model)

    for moment in (
        (Store, "_perform", 1),
        (Store, "_perform", 25),
        (os, "fsync"),
        (Path, "replace"),
    ):
        assert status(forked(write, *moment)) == -signal.SIGKILL
        assert model.path.read_bytes() == before
        assert not alone(model)
    echosql.load(model.path)
    assert alone(model)
    assert status(forked(write, Path, "replace", 1, True)) == -signal.SIGKILL
    assert echosql.load(model.path).info()["documents"] == DOCUMENTS_AFTER[command]
    assert alone(model)


@pytest.mark.slow
def test_the_next_training_clears_what_a_killed_first_one_left(tmp_path):
    def train():
        echosql.train(NEW, tmp_path / "model", method="classic")

    assert status(forked(lambda: (die_at(os, "fsync"), train()))) == -signal.SIGKILL
    assert not (tmp_path / "model").exists()
    train()
    assert list(tmp_path.iterdir()) == [tmp_path / "model"]


@pytest.mark.parametrize("during", ["reading", "a query", "a write on another thread"])
@pytest.mark.slow
def test_ctrl_c_stops_work_that_would_never_end(copy_of, documents, during):
    model = copy_of("classic")
    before = model.path.read_bytes()
    endless = "SELECT sum(hash(range) % 2) FROM range(1_000_000_000_000_000)"

    def interrupt_soon():
        threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()

    def fit(method, runner):
        if during == "a query":
            interrupt_soon()
            method.store.select(endless)
        Store.insert = lambda store, table: store.execute(endless)
        method.store.insert_later("stored_exponents")
        interrupt_soon()

    def batches():
        interrupt_soon()
        yield from itertools.repeat(documents.select(["id", "labels", "text"]).to_batches()[0])

    def train():
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
        Classic.fit = fit
        with pytest.raises(KeyboardInterrupt):
            source = DocumentStream(batches()) if during == "reading" else documents
            echosql.train(source, model.path, method="classic")

    assert status(forked(train), patience=20) == 0
    assert model.path.read_bytes() == before
    assert alone(model)


@pytest.mark.parametrize("command", quickly(["learn"], COMMANDS))
@pytest.mark.parametrize("room", [0, 300_000])
def test_a_full_disk_is_named_and_nothing_is_lost(copy_of, command, room):
    model = copy_of("classic")
    before = model.path.read_bytes()

    def write():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
        with pytest.raises(ModelError, match="room"):
            COMMANDS[command](model)

    assert status(forked(write)) == 0
    assert model.path.read_bytes() == before
    assert alone(model)


@pytest.mark.slow
def test_writers_in_several_processes_and_threads_lose_no_update(copy_of):
    model = copy_of("classic")

    def learn(writer):
        for turn in range(2):
            model.learn([NEW[0] | {"id": f"{writer}{turn}"}])

    processes = [forked(learn, writer) for writer in "ab"]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(learn, "cd"))
    assert [status(process) for process in processes] == [0, 0]
    assert rows(echosql.load(model.path), "FROM terms WHERE term = 'quince'") == [("quince", 8)]
    assert alone(model)


@pytest.mark.slow
def test_loading_leaves_a_writer_at_work_alone(copy_of, monkeypatch):
    model, fit, seen = copy_of("classic"), Classic.fit, []

    def fit_and_load(method, runner):
        seen.append(echosql.load(model.path).info()["documents"])
        seen.append(status(forked(echosql.load, model.path)))
        fit(method, runner)

    monkeypatch.setattr(Classic, "fit", fit_and_load)
    assert COMMANDS["train"](model).info()["documents"] == 1
    assert seen == [240, 0]


@pytest.mark.slow
def test_an_open_model_neither_blocks_retraining_nor_breaks(copy_of, trained, unseen):
    model = copy_of("classic")
    with duckdb.connect(model.path, read_only=True) as notebook:
        assert status(forked(COMMANDS["train"], model)) == 0
        assert model.predict(unseen) == trained("classic").predict(unseen)
        assert notebook.sql("SELECT count(*) FROM documents").fetchall() == [(240,)]
        assert echosql.load(model.path).info()["documents"] == 1
        assert model.learn([NEW[0] | {"id": "newer"}])["documents"] == 2


def test_a_client_that_is_writing_is_named(copy_of):
    model = copy_of("classic")
    model.close()

    def train():
        with pytest.raises(ModelError, match="open for writing"):
            COMMANDS["train"](model)

    with duckdb.connect(model.path):
        assert status(forked(train)) == 0


@pytest.mark.parametrize("command", quickly(["learn"], COMMANDS))
@pytest.mark.slow
def test_the_log_of_a_killed_client_does_not_reach_the_new_model(copy_of, command):
    model = copy_of("classic")
    model.close()

    def client():
        connection = duckdb.connect(model.path)
        connection.execute("CREATE TABLE notes AS FROM documents")
        os.kill(os.getpid(), signal.SIGKILL)

    status(forked(client))
    assert not alone(model)
    COMMANDS[command](echosql.load(model.path))
    assert echosql.load(model.path).info()["documents"] == DOCUMENTS_AFTER[command]
    assert alone(model)


@pytest.mark.parametrize("method", quickly(["ranked"], MAIN_METHODS))
def test_threads_share_a_model_from_its_first_use(trained, unseen, method):
    model, texts = echosql.load(trained(method).path), unseen["text"].to_pylist()

    def use(text):
        return model.predict([text]).to_pylist()[0], len(model.sql("FROM hierarchy"))

    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(use, texts[:24]))
    assert found == [(row, 15) for row in trained(method).predict(texts[:24]).to_pylist()]


@pytest.mark.parametrize("method", quickly(["ranked"], MAIN_METHODS))
@pytest.mark.parametrize("used", [False, True])
@pytest.mark.slow
def test_a_forked_process_uses_its_parents_model(trained, unseen, method, used):
    model, expected = echosql.load(trained(method).path), trained(method).predict(unseen)

    def use():
        assert model.predict(unseen) == expected
        assert len(model.sql("FROM hierarchy")) == 15

    if used:
        use()
    assert status(forked(use)) == 0
    use()


def test_a_fork_while_another_thread_queries_does_not_hang(trained, unseen):
    model, held, done = echosql.load(trained("classic").path), threading.Event(), threading.Event()

    def hold():
        with model.classifier.store.turn:
            held.set()
            done.wait()

    threading.Thread(target=hold).start()
    held.wait()
    process = forked(model.predict, unseen)
    done.set()
    assert status(process) == 0


@pytest.mark.slow
def test_predictions_go_on_while_another_thread_learns(copy_of, unseen):
    model = copy_of("classic")
    with ThreadPoolExecutor(1) as pool:
        learning = pool.submit(model.learn, NEW)
        while not learning.done():
            assert len(model.predict(unseen)) == len(unseen)
            time.sleep(0.01)
    assert learning.result()["added"] == 1
    assert model.predict(["quince"])["predicted"].to_pylist() == [["fruit"]]


def test_training_overwrites_nothing_but_a_model(documents, tmp_path):
    pq.write_table(documents, source := tmp_path / "train.parquet")
    (notes := tmp_path / "notes.txt").write_text("precious")
    (link := tmp_path / "link").symlink_to(source)
    with duckdb.connect(database := tmp_path / "shop.duckdb") as connection:
        connection.execute("CREATE TABLE orders AS SELECT 1")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    refusals = {source: "is an input", link: "is an input", tmp_path / "no" / "m": "does not exist"}
    for target, message in (refusals | dict.fromkeys([notes, database], "not a model")).items():
        with pytest.raises(ModelError, match=message):
            echosql.train(source, target, method="classic")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(("folder", "message"), [("a?b", "in its name"), ("a\\b", "backslash")])
def test_a_folder_that_duckdb_misreads_is_refused_at_once(tmp_path, folder, message):
    (tmp_path / folder).mkdir()
    with pytest.raises(ModelError, match=message):
        echosql.train(NEW, tmp_path / folder / "model")


@pytest.mark.slow
def test_a_changed_model_keeps_its_permissions_and_its_links(copy_of, tmp_path):
    path = copy_of("classic").path
    path.chmod(0o640)
    (link := tmp_path / "current").symlink_to(path)
    echosql.load(link).learn(NEW)
    assert link.is_symlink() and stat.S_IMODE(path.stat().st_mode) == 0o640
    assert echosql.load(path).info()["documents"] == 241


@pytest.mark.parametrize(
    "name",
    quickly(ODD_NAMES[:1], ODD_NAMES),
)
@pytest.mark.slow
def test_any_file_name_is_only_a_name(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    label = "'); DROP TABLE stored_terms; -- $name ?"
    model = echosql.train(
        {"o'\"*": ["a", "b"], "label": [[label], ["*"]]},
        name,
        method="classic",
        text_column="o'\"*",
    )
    model.relabel({"*": '"'})
    found = echosql.load(name).predict(["a", "b"])
    assert found["predicted"].to_pylist() == [[label], ['"']]
    assert list(tmp_path.iterdir()) == [tmp_path / name]
