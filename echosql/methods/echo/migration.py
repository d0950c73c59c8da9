"""Brings a ranked model of format 1 into format 2, where it predicts as it did.

Format 1 stored the ranker by position and each source in tables of its own, and left their
constants in the code. Those names and values are written out here, and must never change.
"""

import numpy as np
import pyarrow as pa

from echosql.errors import damaged
from echosql.methods.echo.ranked import state
from echosql.runtime import arrays
from echosql.runtime.runner import Runner
from echosql.store.steps import Store
from echosql.types import Array

FLOORS: dict[str, dict[str, float]] = {
    "echo": {"top_down": 1e-2, "bottom_up": 1e-2, "echo": 1e-4},
    "neighbours": {
        **{"nearest": 0.1, "votes": 3e-3, "most_covered": 0.5, "neighbours": 1, "near_votes": 0.25},
        **{"shared_votes": 0.25, "covered_votes": 0.02, "covering_votes": 0.02, "vote_share": 0.02},
    },
    "size": {"size": 1, "length": 1},
}
NAMED = (
    "early match exact stem tail head often late adjacent whole rarity rarest words synonym alone"
)
ROWS = [
    *((source, name) for source, floors in FLOORS.items() for name in floors),
    *(("echo", f"best_{name}") for name in FLOORS["echo"]),
    *(("neighbours", "best_nearest"), ("neighbours", "best_votes")),
    *(("svm", "margin_gap"), ("topics", "topic_gap"), ("names", "name_early_gap")),
    *(("svm", "margin"), ("topics", "topic")),
    *(("names", f"name_{name}") for name in NAMED.split()),
    *(("ranker", "one"), ("ranker", "belief")),
    *(("hierarchy", name) for name in ("siblings", "cousins", "branch", "parent", "children")),
]
LAYERS = {"linear": 1, "first": 48, "second": 24, "context": 24, "bias": 24, "last": 1}
"""Each layer's outputs."""
CONSTANTS: dict[str, dict[str, float]] = {
    "vectors": {
        **{"piece": 5, "piece_weight": 0.5, "pairs": 16, "pair_weight": 0.55, "head_weight": 2},
        **{"early_weight": 0.5, "slight": 0.6, "most_slight": 0.06},
    },
    "echo": {"offers": 48},
    "neighbours": {"offers": 28, "neighbours": 48},
    "names": {"offers": 12},
    "hierarchy": {"offers": 0, "reach": 4},
    **{source: {"offers": 0} for source in ("svm", "topics")},
    "size": {"offers": 0, "ceiling": 0},
}


def migrate(store: Store, runner: Runner) -> None:
    """The format 1 model is attached as ``old``."""
    if store.fact("method") != "ranked":
        return
    absent = {"neighbours"} if store.fact("exported") else set()
    absent |= {"hierarchy"} if not len(store.select("FROM stored_hierarchy LIMIT 1")) else set()
    for owner, constants in CONSTANTS.items():
        floors = {f"{name}_floor": floor for name, floor in FLOORS.get(owner, {}).items()}
        if owner not in absent:
            state.write_constants(store, {owner: constants | floors})
    _ranker(store, absent)
    margins = store.query("migrations/1/margins")
    offsets, features, weights = _weighted(margins, "features", "weights")
    svms = {"offsets": offsets, "features": features, "weights": weights}
    state.write_arrays(store, "svm", svms | {"biases": arrays.flat(margins["bias"], np.float32)})
    topics, sums = store.select("FROM old.stored_topics"), store.query("migrations/1/class_topics")
    loadings = arrays.lists(topics["loadings"], np.float32)[1]
    if len({*np.diff(arrays.list_offsets(sums[0])), *np.diff(arrays.list_offsets(topics[1]))}) != 1:
        raise damaged("its topics are not whole")
    features = arrays.flat(topics["feature"], np.int32)[1:]
    dense = {
        "features": features,
        "loadings": loadings,
        "sums": arrays.lists(sums[0], np.float32)[1],
    }
    state.write_arrays(store, "topics", dense)
    state.write_arrays(store, "size", {"lengths": np.array([0, 1e15])})


def _weighted(rows: pa.Table, keys: str, weights: str) -> tuple[Array, Array, Array]:
    offsets, numbers = arrays.lists(rows[keys], np.int32)
    weight_offsets, values = arrays.lists(rows[weights], np.float32)
    if not np.array_equal(offsets, weight_offsets):
        raise damaged(f"its {keys} and {weights} do not match")
    return offsets, numbers, values


def _ranker(store: Store, absent: set[str]) -> None:
    """The rows of an absent source were constant, so their weights pass to ``one``."""
    logs = {name: np.log(floor) for name, floor in FLOORS["neighbours"].items()}
    logs |= dict.fromkeys(("best_nearest", "best_votes"), np.log(1e-9))
    constant = np.array([logs.get(name, 0) * (source in absent) for source, name in ROWS])
    stored = store.select("FROM old.stored_ranker")
    offsets, values = arrays.lists(stored["weights"], np.float32)
    if np.diff(offsets).tolist() != [len(ROWS), 48 * len(ROWS), 24 * 48, 24 * 48, 24, 24]:
        raise damaged("its ranker is not whole")
    for (layer, outputs), flat in zip(LAYERS.items(), np.split(values, offsets[1:-1]), strict=True):
        weights = flat.reshape(outputs, -1).T.copy()
        inputs = [("ranker", str(at)) for at in range(len(weights))]
        if layer in ("linear", "first"):
            weights[ROWS.index(("ranker", "one"))] += constant @ weights
            inputs = ROWS
        kept = [at for at, (source, _) in enumerate(inputs) if source not in absent]
        store.insert(
            "stored_ranker",
            layer=arrays.strings([layer] * len(kept)),
            source=arrays.strings([inputs[at][0] for at in kept]),
            input=arrays.strings([inputs[at][1] for at in kept]),
            weights=arrays.arrow_lists(np.arange(len(kept) + 1) * outputs, weights[kept].ravel()),
        )
