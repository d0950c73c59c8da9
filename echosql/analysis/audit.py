"""Training labels that held-out scores speak against, and classes taken for one another."""

import numpy as np
import pyarrow as pa

from echosql.analysis.measures import ratio
from echosql.analysis.outcome import Outcome
from echosql.types import Array

LIKELY = 0.5
"""The probability from which a class is suggested for a document that may have several."""
FITTED_SCORES = 200_000
MARKS = 2000


def suspects(outcome: Outcome, ids: pa.Array) -> pa.Table:
    """Labels that are probably wrong or missing, surest first.

    ``ids`` are those of all the documents given, labelled or not.
    """
    chances = probabilities(outcome)
    several = outcome.truth.nnz > len(outcome)
    found = [_wrong(outcome, chances, several)]
    if several:
        documents, places = np.nonzero(~outcome.hits & (chances >= LIKELY))
        suggested = outcome.ranked[documents, places]
        found.append((documents, np.full(len(places), -1), suggested, chances[documents, places]))
    columns = list(map(np.concatenate, zip(*found, strict=True)))
    order = np.argsort(-columns[-1], kind="stable")
    documents, labels, suggested, confidence = (column[order] for column in columns)
    return pa.table(
        {
            "id": ids.take(outcome.rows[documents]),
            "problem": pa.array(["wrong", "missing"]).take((labels < 0).astype(np.int8)),
            **outcome.classes.columns(labels),
            **outcome.classes.columns(suggested, "suggested", "suggested_name"),
            "confidence": confidence,
        }
    )


def _wrong(outcome: Outcome, chances: Array, several: bool) -> tuple[Array, Array, Array, Array]:
    """The documents, labels, suggestions and confidences of labels that were not predicted.

    Confidence is the lead of the document's best class over the label, times the share of the
    label's other documents that rank it at all: a miss says little of a class that is never found.
    """
    documents, labels, places = outcome.owners, outcome.truth.indices, outcome.true_places
    ranked = places >= 0
    own = np.where(ranked, chances[documents, places], 0)
    # One imagined document of average luck stands in for the others of a class that has none.
    others_ranked = np.bincount(labels, ranked)[labels] - ranked + ranked.mean()
    confidence = (chances[documents, 0] - own) * others_ranked / np.bincount(labels)[labels]

    rival_places = np.argmin(outcome.hits, axis=1)[documents]
    rivals, rival_chances = (
        outcome.ranked[documents, rival_places],
        chances[documents, rival_places],
    )
    plausible = ~outcome.hits[documents, rival_places] & (rival_chances >= several * LIKELY)
    kept = (confidence > 0) & (outcome.predicted[documents, labels] == 0)
    return documents[kept], labels[kept], np.where(plausible, rivals, -1)[kept], confidence[kept]


def probabilities(outcome: Outcome) -> Array:
    """The scores if they are probabilities; otherwise a logistic curve fitted to them."""
    assert outcome.scores is not None
    scores, offered = outcome.scores, outcome.ranked >= 0
    if outcome.probabilistic or not offered.any():
        return scores
    from sklearn.linear_model import LogisticRegression  # A second that others need not pay.

    lowest = np.minimum(scores.min(axis=1, keepdims=True), 0)
    filled = np.where(offered, scores, lowest)
    best = filled[:, :1]
    rival = np.repeat(best, scores.shape[1], axis=1)
    rival[:, :1] = filled[:, 1:2] if scores.shape[1] > 1 else lowest
    # No feature depends on the scale of the scores, which differs from method to method.
    leads = filled - rival
    columns = [
        ratio(leads, best - lowest)[offered],
        *(_standing(v[offered]) for v in (leads, scores)),
    ]
    features = np.column_stack(columns)
    sample = np.random.default_rng(0).integers(len(features), size=FITTED_SCORES)
    if len(features) <= FITTED_SCORES:
        sample = np.arange(len(features))
    # The two extremes are added as examples, so that the fit always has both answers.
    curve = LogisticRegression(C=10).fit(
        np.vstack([features[sample], [[-1, 0, 0], [1, 1, 1]]]),
        np.append(outcome.hits[offered][sample], [False, True]),
    )
    chances = np.zeros(scores.shape)
    chances[offered] = curve.predict_proba(features)[:, 1]
    return chances


def _standing(values: Array) -> Array:
    """About the share of the values that are lower than each."""
    marks = np.sort(values[:: len(values) // MARKS + 1])
    return np.searchsorted(marks, values) / len(marks)


def confusions(outcome: Outcome, most: int | None = None) -> pa.Table:
    """How many documents lost a true label and were given a false one, for each such pair."""
    classes = outcome.classes
    pairs = ((outcome.truth - outcome.correct).T @ (outcome.predicted - outcome.correct)).tocoo()
    least = np.partition(pairs.data, -most)[-most] if most and most < pairs.nnz else 0
    missed, given, documents = (v[pairs.data >= least] for v in (*pairs.coords, pairs.data))
    sizes = outcome.truth.sum(axis=0)
    # Among equal counts the smaller class comes first, since they are a larger share of it.
    standing = np.argsort(np.lexsort((classes.order, sizes)))
    order = np.argsort(standing[missed] * (len(classes) + 1) + classes.order[given])
    order = order[np.argsort(-documents[order], kind="stable")][:most]
    missed, given, documents = missed[order], given[order], documents[order]
    return pa.table(
        {
            **classes.columns(missed),
            **classes.columns(given, "confused_with", "confused_with_name"),
            "documents": documents,
            "share": documents / sizes[missed],
        }
    )
