"""Two executor processes give exactly what one machine gives, even if one is killed."""

import os
import shutil
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import echosql
from echosql.methods.echo import connections
from tests import cluster, corpora

slow = pytest.mark.slow
STALL = 60
STEPS = {"_count_batch", "_total", "score"}
"""Tokenising, summing and leaving out, by the names of their functions."""


@pytest.fixture(scope="module")
def spark():
    return pytest.importorskip("echosql.spark", exc_type=echosql.MissingExtraError)


@pytest.fixture(scope="module")
def session(spark, tmp_path_factory):
    with cluster.local_cluster(tmp_path_factory.mktemp("spark")) as session:
        yield session


@pytest.fixture(scope="module")
def framed(session, tmp_path_factory):
    """``framed(table, n)`` has n partitions of a table's rows, in order."""

    def frame(table, n=3):
        folder, size = tmp_path_factory.mktemp("frame"), -(-len(table) // n)
        pq.write_table(table, folder / "rows.parquet", row_group_size=max(size, 1))
        most = (folder / "rows.parquet").stat().st_size // n
        session.conf.set("spark.sql.files.maxPartitionBytes", most)
        return session.read.parquet(str(folder))

    return frame


@pytest.fixture(scope="module")
def untidy():
    """Three blocks of documents. Some lack an id, a label or a text, and some share an id."""
    rows = corpora.topics(2400, most_labels=2).to_pylist()
    for number, row in enumerate(rows):
        row["id"] = None if number % 7 == 0 else row["id"]
        row["labels"] = [] if number % 50 == 3 else row["labels"]
        row["text"] = None if number % 400 == 5 else row["text"]
    return pa.Table.from_pylist([*rows, rows[1] | {"labels": [" c07 "]}, rows[2] | {"id": "copy"}])


@pytest.fixture
def small_tasks(spark, monkeypatch):
    monkeypatch.setattr(connections, "ROWS_AT_ONCE", 50_000)
    monkeypatch.setattr(spark.runner, "PARTS_A_TASK", 1)


@pytest.fixture
def watched(spark, monkeypatch, tmp_path):
    """A folder in which each step that is sent to the executors leaves a file, STEP.PROCESS.

    The first task to find STEP.trap takes it, names its process in STEP.caught, and stalls.
    """
    folder, pickled = tmp_path / "steps", spark.runner._Pickled
    folder.mkdir()

    def watch(work):
        step = getattr(work, "func", work).__name__

        def watching(part):
            (folder / f"{step}.{os.getpid()}").touch()
            with suppress(FileNotFoundError):
                (folder / f"{step}.trap").rename(folder / f"{step}.{os.getpid()}.caught")
                time.sleep(STALL)
            return work(part)

        return pickled(watching)

    monkeypatch.setattr(spark.runner, "_Pickled", watch)
    return folder


@contextmanager
def killing(folder, *steps):
    """Kill an executor of ours in the middle of each of these steps."""

    ended, killed = threading.Event(), []

    def kill():
        while not ended.wait(0.1):
            for caught in folder.glob("*.caught"):
                step, worker, _ = caught.name.split(".")
                parents = psutil.Process(int(worker)).parents()
                (executor,) = set(parents) & set(cluster.executors())
                caught.unlink()
                executor.kill()
                killed.append(step)

    for step in steps:
        (folder / f"{step}.trap").touch()
    killer = threading.Thread(target=kill)
    killer.start()
    try:
        yield
    finally:
        ended.set()
        killer.join()
    assert killed == list(steps)


def tables(model):
    """Every row of every table in the file, in its stored order."""
    names = model.sql("SELECT table_name FROM duckdb_tables() WHERE database_name = 'model'")
    found = {name: model.sql(f"FROM {name}") for name in names.column(0).to_pylist()}
    assert len(found["stored_connections"]) and len(found["stored_distributions"])
    return found


def assert_same(model, other):
    ours, theirs = tables(model), tables(other)
    assert [name for name in ours | theirs if not ours[name].equals(theirs[name])] == []


@slow
@pytest.mark.parametrize("method", ["classic", "ranked"])
def test_the_executors_count_and_leave_out_to_the_same_model(
    spark, framed, untidy, unseen, small_tasks, watched, tmp_path, method
):
    options = corpora.options(method)
    model = spark.train(framed(untidy), tmp_path / "spark.duckdb", **options)
    alone = echosql.train(untidy, tmp_path / "alone.duckdb", **options)
    assert_same(model, alone)
    assert spark.predict(model, framed(unseen)).toArrow().to_pylist() == (
        alone.predict(unseen).to_pylist()
    )
    workers = {int(path.suffix[1:]) for path in watched.iterdir()}
    on_the_driver = {"_total"} if method == "ranked" else set()
    assert {path.stem for path in watched.iterdir()} == STEPS - on_the_driver
    assert os.getpid() not in workers
    assert 2 <= len(workers) <= 4, "Each executor keeps a worker for DataFrames and one for RDDs"


@slow
def test_two_executors_run_and_everything_listens_on_loopback(session):
    assert len(cluster.executors()) == 2
    children = psutil.Process().children(recursive=True)
    sockets = [socket for child in children for socket in child.net_connections()]
    hosts = {socket.laddr.ip for socket in sockets if socket.status == psutil.CONN_LISTEN}
    assert hosts and hosts <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}


@slow
def test_options_paths_and_notices_span_the_partitions(
    spark, framed, documents, tmp_path, caplog, monkeypatch
):
    monkeypatch.setattr(spark.runner, "LARGE_TASK", 0)
    labels = [f"top/{row[0][:2]}/{row[0]}" for row in documents["labels"].to_pylist()]
    labels[-1] = labels[0].upper()
    table = pa.table({"a.b": documents["text"], "`c d`": labels, "id": range(len(labels))})
    options = {"text_column": "a.b", "label_column": "`c d`", "path_separator": "/"}
    options |= {"method": "classic", "tune": False, "memory_limit": "2GB"}
    model = spark.train(framed(table), tmp_path / "spark.duckdb", **options)
    assert caplog.text.count("differ only in case") == 1
    assert_same(model, echosql.train(table, tmp_path / "alone.duckdb", **options))
    assert len(model.sql("FROM hierarchy")) > corpora.CLASSES


@slow
def test_numbered_features(spark, framed, tmp_path):
    rows = [
        {"label": n % 4, "indices": [n % 4, 4 + n % 7], "values": [2.0, 1.0]} for n in range(40)
    ]
    table = pa.Table.from_pylist(rows)
    model = spark.train(framed(table), tmp_path / "spark.duckdb", method="classic")
    assert_same(model, echosql.train(table, tmp_path / "alone.duckdb", method="classic"))
    found = spark.predict(model, framed(table)).toArrow()
    assert found.to_pylist() == model.predict(table).to_pylist()


@slow
@pytest.mark.parametrize(
    "asked",
    [{"k": 2, "threshold": 0.2}, {"long": True}, {"back_off": 0.9, "keep_column": ["seen.at"]}],
    ids=str,
)
def test_predictions_take_the_same_options(spark, framed, trained, unseen, asked):
    texts = [None, "", *unseen["text"].to_pylist()]
    seen = [datetime(2020, 1, 1, tzinfo=UTC)] * len(texts)
    table = pa.table({"id": range(len(texts)), "text": texts, "seen.at": seen})
    found = spark.predict(trained().path, framed(table), **asked)
    assert "MapInArrow" in found._jdf.queryExecution().toString()
    assert found.toArrow().to_pylist() == trained().predict(table, **asked).to_pylist()


@slow
def test_columns_are_remembered_and_the_executors_get_no_text(spark, framed, documents, tmp_path):
    shelves = [labels[0][-1] for labels in documents["labels"].to_pylist()]
    table = documents.rename_columns(["id", "body", "labels"])
    table = table.append_column("shelf", pa.array(shelves))
    table = table.append_column("point", pa.array([[1.0, float(shelf)] for shelf in shelves]))
    table = table.append_column("trust", pa.array([1.0, 2.0] * (len(table) // 2)))
    options = {"text_column": "body", "field_column": "shelf", "vector_column": "point"}
    options["weight_column"] = "trust"
    model = spark.train(framed(table), tmp_path / "spark.duckdb", **options)
    assert_same(model, echosql.train(table, tmp_path / "alone.duckdb", **options))
    found = spark.predict(model, framed(table)).toArrow()
    assert found.to_pylist() == model.predict(table).to_pylist()
    sent = list(Path(spark.predicting.SparkFiles.getRootDirectory(), "echosql").iterdir())
    text = table["body"][0].as_py().encode()
    assert text in model.path.read_bytes()
    assert sent and not any(text in copy.read_bytes() for copy in sent)


@slow
def test_unused_columns_may_have_any_type(spark, framed, documents, tmp_path):
    table = documents.slice(0, 24)
    odd = ["INTERVAL '1' YEAR AS age", "make_interval(1, 2) AS span", "parse_json('{}') AS extra"]
    frame = framed(table, 1).selectExpr("*", *odd)
    model = spark.train(frame, tmp_path / "spark.duckdb", method="classic")
    assert_same(model, echosql.train(table, tmp_path / "alone.duckdb", method="classic"))
    assert spark.predict(model, frame).toArrow().to_pylist() == model.predict(table).to_pylist()
    with pytest.raises(echosql.InputError, match="'span' .* Cast it to a string"):
        spark.predict(model, frame, keep_column="span")
    with pytest.raises(echosql.InputError, match="no column named 'labels'.*'span'"):
        spark.train(frame.drop("labels"), tmp_path / "spark.duckdb")


@slow
def test_a_frame_keeps_the_version_that_it_was_given(spark, framed, trained, unseen, tmp_path):
    frame, path = framed(unseen, 1), tmp_path / "model.duckdb"
    asked = {}
    for method in ("ranked", "classic"):
        asked[method] = spark.predict(shutil.copy(trained(method).path, path), frame)
    path.unlink()
    for method, found in asked.items():
        assert found.toArrow().to_pylist() == trained(method).predict(unseen).to_pylist()
    assert spark.predict(trained(), frame.where("id = 'none'")).count() == 0


@slow
def test_bad_input_gets_the_usual_errors_and_loses_nothing(
    spark, framed, documents, trained, copy_of
):
    path, frame = copy_of("classic").path, framed(documents)
    before = path.read_bytes()
    ambiguous = pa.table({"text": ["one", "two", "three"], "label": ["a", "b", "c,d"]})
    for source, options, message in [
        (framed(ambiguous, 1), {}, "'c,d' in partition . of the DataFrame has a comma"),
        (frame.where("id = 'none'"), {}, "No labelled row was read"),
        (frame.drop("labels"), {}, "no column named 'labels'"),
        (frame, {"text_column": "body"}, "no column 'body'"),
        (frame, {"method": "hin"}, "does not train on Spark"),
        (frame.selectExpr("text", "id AS label", "1 AS rank", "true AS accepted"), {}, "sheet"),
        (documents, {}, "takes a Spark DataFrame"),
    ]:
        with pytest.raises(echosql.EchoError, match=message):
            spark.train(source, path, **options)
    assert path.read_bytes() == before
    for options, message in [({"k": 0}, "k must be"), ({"colour": 1}, "no option 'colour'")]:
        with pytest.raises(echosql.SettingError, match=message):
            spark.predict(trained(), frame, **options)


@slow
def test_killed_executors_change_nothing(spark, framed, untidy, small_tasks, watched, tmp_path):
    with killing(watched, "_count_batch", "score"):
        model = spark.train(framed(untidy), tmp_path / "spark.duckdb")
    alone = echosql.train(untidy, tmp_path / "alone.duckdb")
    assert_same(model, alone)

    def passing(batch):
        return batch

    watching = spark.runner._Pickled(passing).function
    predictions = spark.predict(model, framed(untidy))
    with killing(watched, "passing"):
        found = predictions.mapInArrow(
            lambda rows: map(watching, rows), predictions.schema
        ).toArrow()
    assert found.to_pylist() == alone.predict(untidy).to_pylist()


def test_without_pyspark_the_error_names_the_extra():
    script = "import sys; sys.modules['pyspark'] = None; import echosql.spark"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "MissingExtraError" in done.stderr and '".[spark]"' in done.stderr
