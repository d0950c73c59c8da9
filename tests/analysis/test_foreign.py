import pyarrow as pa
import pytest

from echosql.analysis.evaluate import summary
from echosql.analysis.foreign import aligned
from echosql.errors import InputError
from tests.analysis.cases import outcome

PREDICTIONS = pa.table({"id": [2, 1], "ranking": [["b"], ["a"]]})


def test_rows_are_matched_by_id_and_missing_ones_counted(caplog):
    rows = aligned(PREDICTIONS, pa.array(["1", "3", "2"]))["ranking"].to_pylist()
    assert rows == [["a"], None, ["b"]]
    assert "count as wrong: 1" in caplog.text
    found = summary(outcome([["a"], ["c"], ["b"]], rows, scores=[[0.5], None, [0.5]]))
    assert found["p@1"] == pytest.approx(2 / 3)


def test_ids_of_any_type_match_as_results_spell_them():
    for ids, spelled in (([2e10, 1.0], ["1", "20000000000"]), ([b"\xff", b"\x01"], ["01", "ff"])):
        found = aligned(PREDICTIONS.set_column(0, "id", pa.array(ids)), pa.array(spelled))
        assert found["ranking"].to_pylist() == [["a"], ["b"]]


def test_without_ids_rows_are_matched_by_position():
    assert aligned(PREDICTIONS, pa.nulls(2, pa.string())) == PREDICTIONS
    with pytest.raises(InputError, match="2 predictions for 3 documents"):
        aligned(PREDICTIONS.drop_columns("id"), pa.array(["1", "2", "3"]))


def test_ids_that_cannot_be_matched_are_refused():
    with pytest.raises(InputError, match="No prediction has the id"):
        aligned(PREDICTIONS, pa.array(["x", "y"]))
    with pytest.raises(InputError, match="repeat an id"):
        aligned(PREDICTIONS.take([0, 0]), pa.array(["1", "2"]))


def test_a_repeated_label_is_one_hit():
    found = summary(outcome([["a", "b"]], predicted=[["a", "a", "a"]]))
    assert (found["r@3"], found["micro_recall"], found["micro_precision"]) == (0.5, 0.5, 1)


def test_only_probabilities_have_a_calibration_error():
    assert "ece" in summary(outcome([["a"]], [["a"]], scores=[[0.7]]))
    assert "ece" not in summary(outcome([["a"]], [["a"]], scores=[[7.0]]))
    assert "coverage_90" not in summary(outcome([["a"]], [["a"]]))


@pytest.mark.parametrize("scores", [[], [float("nan")], [None], [0.5, 0.4]])
def test_scores_must_match_the_ranking(scores):
    with pytest.raises(InputError, match="finite score"):
        outcome([["a"]], [["a"]], scores=[scores])


def test_a_predicted_set_is_ranked_by_its_scores():
    assert summary(outcome([["b"]], predicted=[["a", "b"]], scores=[[0.2, 0.7]]))["p@1"] == 1
