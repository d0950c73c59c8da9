"""Small outcomes, spelled out in labels."""

import numpy as np
import pyarrow as pa

from echosql.analysis import foreign
from echosql.analysis.outcome import Classes
from echosql.taxonomy.hierarchy import Hierarchy

LABELS = pa.list_(pa.string())


def outcome(truth, ranking=None, predicted=None, scores=None, sizes=None, edges=(), names=None):
    sizes = sizes or {}
    classes = Classes(
        pa.array(list(sizes), pa.string()),
        np.array(list(sizes.values()), np.int32),
        sum(sizes.values()),
        Hierarchy(edges),
        names or {},
    )
    columns = {"ranking": ranking, "predicted": predicted}
    table = {name: pa.array(own, LABELS) for name, own in columns.items() if own is not None}
    if scores is not None:
        table["scores"] = pa.array(scores, pa.list_(pa.float64()))
    return foreign.outcome_of(pa.table(table), pa.array(truth, LABELS), classes, 10)
