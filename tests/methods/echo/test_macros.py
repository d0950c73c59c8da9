"""The public SQL against the kernels, on a plain DuckDB connection."""

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from echosql.formats.documents import text_batch
from echosql.methods.echo import distributions
from echosql.runtime import arrays
from tests.methods.echo.cases import awkward, texts, train

ALPHABET = "aB9 ,_'\n\r\t\u00a0éÉe\u0301İßΣςǅ½हिन्दी東京⺀ーカひไทย한😀\u200c"


def plain(model):
    connection = duckdb.connect(config={"python_enable_replacements": False})
    return connection.execute(f"ATTACH '{model.path}' AS model (READ_ONLY); USE model")


@pytest.fixture(scope="module", params=[{"pm": 3.7, "pa": 2.3, "p": 1.4}, {"calibration": False}])
def model(request, tmp_path_factory):
    return train(awkward(0), tmp_path_factory.mktemp("macros") / "model.duckdb", **request.param)


@pytest.fixture(scope="module")
def shared(trained):
    return trained("classic").classifier.corpus.tokeniser, plain(trained("classic"))


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.text(ALPHABET, max_size=20))
@pytest.mark.slow
def test_tokens_are_the_tokeniser_s(shared, text):
    tokeniser, connection = shared
    block, _ = tokeniser.count(text_batch([text]))
    spellings = arrays.arrow_strings(*block.unknown).to_pylist()
    expected = [
        (spellings[term], count, at < block.heads[0])
        for at, (term, count) in enumerate(zip(block.terms, block.counts, strict=True))
    ]
    assert sorted(connection.execute("FROM tokens(?)", [text]).fetchall()) == sorted(expected)


def test_echo_is_predict(model):
    connection = plain(model)
    for text in [" ".join(words).upper() for words in texts(6, 3, vocabulary=50)]:
        expected = model.predict([text], k=100).to_pylist()[0]
        found = connection.execute("SELECT label, score FROM echo(?)", [text]).fetchall()
        assert [label for label, _ in found] == expected["ranking"]
        assert [score for _, score in found] == pytest.approx(expected["scores"], rel=1e-6)


@pytest.mark.parametrize("column", ["text", "label", "term", "score", "echo", "count"])
def test_echo_in_a_lateral_join_whatever_the_column_is_called(model, column):
    given = ["w1 w2 w7", "w3 w3 w9 hapax", "", None, "w1 w2 w7"]
    connection = plain(model).register("given", pa.table({"n": range(5), column: given}))
    query = f"SELECT n, e.label, e.score FROM given, echo({column}) e ORDER BY n, e.label"
    expected = [
        (n, label, pytest.approx(score, rel=1e-6))
        for n, row in enumerate(model.predict(given, k=100).to_pylist())
        for label, score in sorted(zip(row["ranking"], row["scores"], strict=True))
    ]
    assert connection.execute(query).fetchall() == expected


def test_calibration_in_a_lateral_join_is_the_kernel_s(model):
    """At the stored scores themselves, where "strictly above" matters."""
    corpus = model.classifier.corpus
    query = "SELECT label, score, nb, bs, bl, f FROM distributions, calibration(label, score)"
    labels, scores, *counts = zip(*plain(model).execute(query).fetchall(), strict=True)
    classes = np.array([corpus.labels.to_pylist().index(label) for label in labels], np.int32)
    stored = distributions.Distributions.load(corpus)
    asked = np.array([0, len(classes)]), classes, np.array(scores)
    assert len(labels) == len(stored.scores)
    expected = distributions.calibrate(stored.calibration(2, 0.2), *asked)
    np.testing.assert_allclose(np.transpose(counts), expected)


def test_calibration_of_what_is_not_there(model):
    connection = plain(model)
    assert connection.execute("FROM calibration('no such label', 1)").fetchall() == []
    assert connection.execute("FROM calibration('c1', NULL)").fetchall() == []
    assert connection.execute("SELECT nb, f FROM calibration('c1', 1e9)").fetchall() == [(0, 1)]


def test_echo_is_the_ranker_s_input(trained, unseen):
    model = trained("ranked")
    connection = plain(model)
    for text in unseen["text"].to_pylist()[:3]:
        query = "SELECT label, top_down, bottom_up, echo, f FROM echo(?)"
        found = {label: values for label, *values in connection.execute(query, [text]).fetchall()}
        for entry in model.explain(text)["classes"]:
            expected = [entry["facts"][name] for name in ("top_down", "bottom_up", "echo", "f")]
            assert found[entry["label"]] == pytest.approx(expected, rel=1e-6)


def test_every_view_and_macro_has_a_comment(shared):
    query = """
        SELECT view_name, comment FROM duckdb_views() WHERE database_name = 'model' AND NOT internal
        UNION ALL
        SELECT function_name, comment FROM duckdb_functions() WHERE database_name = 'model'
    """
    comments = dict(shared[1].execute(query).fetchall())
    assert comments.keys() >= {"weights", "distributions", "calibration", "echo"}
    assert all(comments.values())
