"""An outcome cut up in the ways that the charts show, each as a small table."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from echosql.analysis import measures, thresholds
from echosql.analysis.outcome import Outcome
from echosql.errors import LimitError
from echosql.runtime import arrays
from echosql.taxonomy.hierarchy import Hierarchy
from echosql.types import Array

SIZE_BANDS = (0, 1, 2, 5, 10, 30, 100, 300, 1000, 10_000)
CURVE_POINTS = 400
BRANCHES = 20
MOST_SEGMENTS = 1000


def reliability(outcome: Outcome) -> pa.Table:
    """For each bin of the best class's probability: documents, mean probability, share right."""
    assert outcome.scores is not None
    sizes, stated, observed = measures.reliability(outcome.scores[:, 0], outcome.hits[:, 0])
    table = pa.table({"documents": sizes, "probability": stated, "right": observed})
    return table.filter(sizes > 0)


def coverage(outcome: Outcome) -> pa.Table:
    """Precision and the share of documents accepted, as the threshold falls."""
    curve = thresholds.curve(outcome)
    levels = np.linspace(0, curve.coverage.max(initial=0), CURVE_POINTS + 1)[1:]
    points = np.unique(np.searchsorted(curve.coverage, levels)) if levels.any() else slice(0)
    table = pa.table({name: values[points] for name, values in curve._asdict().items()})
    return table.drop_columns("assured")


def by_size(outcome: Outcome) -> pa.Table:
    """Precision and recall of the classes in each band of training documents."""
    bands = np.searchsorted(SIZE_BANDS, outcome.classes.sizes, side="right") - 1
    names = [
        f"{least:,}" if least + 1 == limit else f"{least:,}–{limit - 1:,}"
        for least, limit in pairwise(SIZE_BANDS)
    ]
    members = csr_array(bands[:, None] == np.arange(len(SIZE_BANDS)))
    return _grouped(outcome, [*names, f"{SIZE_BANDS[-1]:,}+"], members)


def by_branch(outcome: Outcome) -> pa.Table:
    """The same for the hierarchy's largest top branches. A class counts in each that it is in."""
    classes, ancestry = outcome.classes, outcome.ancestry if len(outcome) else None
    if ancestry is None:
        return pa.table({})
    branches = _branches(classes.hierarchy)
    members = ancestry.steps[:-1, [ancestry.nodes[branch] for branch in branches]].astype(bool)
    table = _grouped(outcome, [classes.names.get(branch, branch) for branch in branches], members)
    return table.sort_by([("labels", "descending")]).slice(0, BRANCHES)


def _branches(hierarchy: Hierarchy) -> Sequence[str]:
    """The highest level at which the hierarchy divides."""
    level: Sequence[str] = hierarchy.roots
    passed = set()
    while len(level) == 1 and level[0] not in passed and hierarchy.children(level[0]):
        passed.add(level[0])
        level = hierarchy.children(level[0])
    return level


def _grouped(outcome: Outcome, names: list[str], members: csr_array) -> pa.Table:
    """Pooled rates for each group that has any true label. ``members`` is classes by groups."""
    near = outcome.ranked[:, :5][outcome.hits[:, :5]]
    by_class = [*measures.counts(outcome, axis=0), np.bincount(near, None, len(outcome.classes))]
    correct, predicted, true, ranked = np.array(by_class) @ members
    columns: dict[str, Array | pa.Array] = {
        "group": pa.array(names, pa.string()),
        "labels": true,
        **measures.rates(correct, predicted, true),
        "recall@5": measures.ratio(ranked, true),
    }
    return pa.table(columns).filter(true > 0)


def segments(values: pa.Array) -> tuple[pa.Array, list[Array]]:
    """The distinct values in order, and the places of the documents that have each.

    A document with a list of values is in the segment of each. Those with none make a last
    segment, whose value is null.
    """
    owners = np.arange(len(values))
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if pa.types.is_list(values.type) or pa.types.is_large_list(values.type):
        listing = arrays.flat(pc.list_parent_indices(values), np.int64)
        blank = np.setdiff1d(owners, listing)
        owners, items = np.concatenate([listing, blank]), pc.list_flatten(values)
        values = pa.concat_arrays([items, pa.nulls(len(blank), items.type)])
    distinct = pc.unique(values)
    if len(distinct) > MOST_SEGMENTS:
        raise LimitError(
            f"The column has {len(distinct):,} values, and there may be {MOST_SEGMENTS:,} segments "
            "at most. Group the values first, such as dates by month."
        )
    distinct = distinct.take(pc.array_sort_indices(distinct))
    numbers = arrays.flat(pc.index_in(values, distinct), np.int32)
    parts = np.split(owners[numbers.argsort()], np.cumsum(np.bincount(numbers))[:-1])
    return distinct, [np.unique(part) for part in parts]


def class_scores(outcome: Outcome, number: int) -> pa.Table:
    """``score`` and ``member`` of the documents that ranked a class."""
    assert outcome.scores is not None
    places = outcome.ranked == number
    return pa.table({"score": outcome.scores[places], "member": outcome.hits[places]})


def telling_classes(per_class: pa.Table) -> list[str]:
    """The commonest class, and the best and worst recognised of the fifty commonest."""
    rows = [row for row in per_class.slice(0, 50).to_pylist() if row["training_documents"]]
    by_f1 = sorted(rows, key=lambda row: row["f1"])
    return list(dict.fromkeys(row["label"] for row in rows[:1] + by_f1[-1:] + by_f1[:1]))
