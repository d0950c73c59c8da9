"""Accuracy floors on the bundled WordNet data, just under what the default method reaches."""

from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import echosql
from echosql.resources import data

ALWAYS = {"names", "phrases", "size"}
LABELLED = {"echo", "neighbours", "svm", "topics"}


def of_largest_classes(n_classes, size):
    """Some training rows of each of the largest classes, their names, and their held-out rows."""
    rows, unseen, names = (
        pq.read_table(data("wordnet") / f"{name}.parquet")
        for name in ("train", "held_out", "names")
    )
    firsts, seen = pc.list_element(rows["labels"], 0).to_pylist(), Counter()
    labels = {label for label, _ in Counter(firsts).most_common(n_classes)}
    kept = [
        label in labels and seen.update([label]) is None and seen[label] <= size for label in firsts
    ]
    chosen = pa.array(sorted(labels))
    return (
        rows.filter(kept) if size else None,
        names.filter(pc.is_in(names["label"], chosen)),
        unseen.filter(pc.is_in(pc.list_element(unseen["labels"], 0), chosen)),
    )


@pytest.mark.parametrize(
    ("n_classes", "size", "sources", "floor"),
    [
        # Without names and phrases the first gets 0.58. The second gets 0.64 without names, and
        # 0.654 without topics.
        (100, 0, ALWAYS | {"ngrams"}, 0.595),
        (700, 4, ALWAYS | LABELLED, 0.658),
    ],
)
def test_no_source_is_lost(tmp_path, n_classes, size, sources, floor):
    rows, names, unseen = of_largest_classes(n_classes, size)
    model = echosql.train(rows, tmp_path / "model", names=names, language="en")
    assert {source.name for source in model.classifier.method.ensemble.sources} == sources
    assert model.evaluate(unseen)["ndcg@5"] > floor
