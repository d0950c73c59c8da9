import pyarrow as pa
import pytest
from scipy.sparse import random_array

import echosql
from echosql import InputError, LimitError, SettingError
from echosql.corpus import intake
from echosql.runtime import budget
from echosql.runtime.budget import Budget, Size
from tests import corpora
from tests.models import CLASSIC_THEN_SLOW, DEFAULT_THEN_SLOW, ECHO_METHODS, assert_same, rows


@pytest.mark.parametrize("method", DEFAULT_THEN_SLOW)
@pytest.mark.slow
def test_threads_batches_and_memory_change_nothing(tmp_path, unseen, method):
    documents = corpora.topics(1100 if method in ECHO_METHODS else 300, most_labels=3)
    documents, options = documents.drop_columns("id"), corpora.options(method)
    first = echosql.train(documents, tmp_path / "first", threads=1, **options)
    in_pieces = pa.Table.from_batches(documents.to_batches(97))
    second = echosql.train(
        in_pieces, tmp_path / "second", threads=3, memory_limit="900MB", **options
    )
    assert_same(first.path, second.path)
    assert first.predict(unseen) == second.predict(pa.Table.from_batches(unseen.to_batches(7)))


def table(*records):
    return [dict(zip(("id", "text", "labels"), record, strict=True)) for record in records]


def classic(source, folder, **options):
    return echosql.train(source, folder / "model", method="classic", **options)


def test_rows_that_repeat_an_id_and_its_text_are_one_document(tmp_path, caplog):
    model = classic(table(("1", "a b", ["x"]), ("2", "c", ["y"]), ("1", "a b", ["y"])), tmp_path)
    assert rows(model, "FROM document_labels ORDER BY ALL") == [("1", "x"), ("1", "y"), ("2", "y")]
    assert "Ids on several rows" in caplog.text


def test_one_id_for_different_texts_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"different content: 1 \('1'\).*--id-column"):
        classic(table(("1", "a b", ["x"]), ("1", "a c", ["x"])), tmp_path)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_made_up_ids_never_match(tmp_path):
    model = classic((["same text"] * 2, ["x", "x"]), tmp_path)
    first = {row[0] for row in rows(model, "FROM documents")}
    model.forget(max(first))
    assert model.learn((["same text"], ["y"]))["replaced"] == 0
    assert len(first | {row[0] for row in rows(model, "FROM documents")}) == 3


def test_labels_that_differ_in_case_or_punctuation_stay_apart_with_one_warning(tmp_path, caplog):
    model = classic((["a", "b", "c", "d"], ["Sport", "sport", "sport,", "news"]), tmp_path)
    assert model.info()["classes"] == 4
    [warning] = caplog.messages
    assert "Sport" in warning and "sport," in warning and "news" not in warning


def test_unlabelled_rows_are_counted_once(tmp_path, caplog):
    model = classic((["a", "b"] + ["c"] * 50, ["x", "y"] + [None] * 50), tmp_path)
    assert caplog.messages == ["Rows without a label, left out: 50."]
    assert rows(model, "SELECT term FROM terms ORDER BY term") == [("a",), ("b",)]


@pytest.mark.parametrize("source", [([], []), (["a", "b"], [None, ""])])
def test_no_labelled_row_is_named_as_the_cause(tmp_path, source):
    with pytest.raises(InputError, match="No labelled row was read"):
        classic(source, tmp_path)


@pytest.mark.parametrize("method", CLASSIC_THEN_SLOW)
@pytest.mark.parametrize(
    ("texts", "labels"), [(["apple"], ["x"]), (["apple", "", None], ["x", "y", "y"])]
)
def test_the_least_corpora_make_a_model(tmp_path, method, texts, labels):
    options = corpora.options(method) | {"names": None, "hierarchy": None}
    model = echosql.train((texts, labels), tmp_path / "model", **options)
    assert model.predict(["apple"])["predicted"].to_pylist() == [["x"]]


def test_documents_without_any_word_are_refused(tmp_path):
    with pytest.raises(InputError, match="No document has a word.*--text-column"):
        classic((["", "?"], ["x", "y"]), tmp_path)


@pytest.mark.slow
def test_a_cyclic_hierarchy_10000_levels_deep_works_throughout(documents, unseen, tmp_path):
    chain = [(f"n{depth}", f"n{depth + 1}") for depth in range(10_000)]
    hierarchy = [*chain, ("n10000", "n5000"), *(("n10000", label) for label in corpora.LABELS)]
    model = echosql.train(documents, tmp_path / "model", hierarchy=hierarchy)
    backed_off = model.predict(unseen, back_off=0.8)["predicted"].to_pylist()
    assert ["n10000"] in backed_off
    assert model.evaluate(unseen)["hierarchical_f1"] > 0.99
    model.relabel({"n10000": None})
    assert rows(model, "SELECT parent FROM hierarchy WHERE child = 'c00'") == [("n9999",)]


def test_settings_are_recorded_with_their_source(documents, tmp_path):
    model = classic(documents, tmp_path, p=1.5, settings={"cn": "3"})
    found = rows(model, "FROM settings WHERE name IN ('cn', 'p', 'pa') ORDER BY name")
    assert found == [("cn", "3.0", "given"), ("p", "1.5", "given"), ("pa", "20.0", "default")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "svm"}, "no method 'svm'"),
        ({"method": "classic", "kb": "none"}, "no setting 'kb'"),
        ({"threads": 0}, "Threads must be"),
        ({"memory_limit": "plenty"}, "not a size"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(documents, tmp_path, options, message):
    with pytest.raises(SettingError, match=message):
        echosql.train(documents, tmp_path / "model", **options)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("what", list(budget.MOST))
def test_a_corpus_past_a_limit_is_refused(documents, tmp_path, monkeypatch, what):
    monkeypatch.setitem(budget.MOST, what, 10)
    with pytest.raises(LimitError, match=f"at most 10 {what}"):
        classic(documents, tmp_path)


def test_too_little_memory_is_refused_with_a_size_that_does(tmp_path):
    texts = [" ".join(f"w{row}x{place}" for place in range(1000)) for row in range(100)]
    source, limit = (texts, ["x", "y"] * 50), "100MB"
    for job in ("Any job", "Training on 100 such documents"):
        with pytest.raises(LimitError, match=f"{job} needs about") as refusal:
            classic(source, tmp_path, memory_limit=limit, threads=2)
        limit = str(refusal.value).split("--memory-limit ")[1].split()[0]
    assert classic(source, tmp_path, memory_limit=limit, threads=2).info()["terms"] == 100_000


@pytest.mark.slow
def test_the_limit_that_is_asked_for_does_for_long_documents(tmp_path):
    matrix = random_array((100, 100_000), density=0.5, rng=0, format="csr")
    source, path = (matrix, ["x", "y"] * 50), tmp_path / "model"
    with pytest.raises(LimitError, match="needs about") as refusal:
        echosql.train(source, path, memory_limit="500MB", threads=2)
    limit = str(refusal.value).split("--memory-limit ")[1].split()[0]
    assert echosql.train(source, path, memory_limit=limit, threads=2).info()["documents"] == 100


def test_a_corpus_of_the_papers_size_is_admitted_under_two_gigabytes(trained):
    size = Size(400_000, 600_000, 67_500_000, 27_045, 67_500_000)
    needed = intake.peak(size, 420_000_000, trained().classifier.method.memory, copied=False)
    assert Budget(2, 2 * 10**9).allows(needed)
    assert not Budget(2, 15 * 10**8).allows(needed)
