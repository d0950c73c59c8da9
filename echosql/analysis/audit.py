"""Training labels that held-out scores speak against, and classes taken for one another."""

import numpy as np
import pyarrow as pa
lazy from sklearn.linear_model import LogisticRegression

from echosql.analysis.measures import ratio
from echosql.analysis.outcome import Outcome
from echosql.analysis.repeats import QUORUM, Repeats
from echosql.types import Array

LIKELY = 0.5
"""The probability from which a class is suggested for a document that may have several."""
SLIPS, MOST_ALTERNATIVES = 0.04, 20
"""The odds of a wrong label before the text is read, and the classes that they are spread over."""
LEAST_MISS_RATE = 0.1
FITTED_SCORES = 200_000
MARKS = 2000

type Findings = tuple[Array, ...]
"""Documents, labels, suggestions and confidences; -1 for no label or no suggestion."""


def suspects(outcome: Outcome, ids: pa.Array, repeats: Repeats | None = None) -> pa.Table:
    """Labels that are probably wrong or missing, surest first.

    ``ids`` are those of all the documents given, labelled or not. A document that has enough
    copies is judged by their labels, and any other by its held-out scores.
    """
    chances = probabilities(outcome)
    several = outcome.truth.nnz > len(outcome)
    wrong = _wrong(outcome, chances, several)
    found = [wrong, _missing(outcome, chances, wrong)] if several else [wrong]
    if repeats is not None:
        alone = repeats.others < QUORUM
        found = [tuple(column[alone[part[0]]] for column in part) for part in found]
        found += _outvoted(repeats)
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


def _outvoted(repeats: Repeats) -> list[Findings]:
    """Labels that hardly any of a document's copies have, and classes that most of them have.

    Confidence is the share of the copies that disagree, with one imagined copy that does not.
    """
    outcome, others = repeats.outcome, repeats.others
    lacking, lacked, votes = repeats.lacked
    suggestions = np.full(len(outcome), -1)
    suggestions[lacking] = lacked
    agreeing, copies = repeats.agreeing, others[outcome.owners]
    odd = (copies >= QUORUM) & (agreeing < QUORUM) & (2 * agreeing < copies)
    documents, doubts = outcome.owners[odd], (copies - agreeing) / (copies + 1)
    wrong = documents, outcome.truth.indices[odd], suggestions[documents], doubts[odd]
    # Near copies that share a label which the majority lacks are a kind of their own.
    vouched = np.logical_or.reduceat(
        (agreeing >= QUORUM) & (2 * agreeing < copies), outcome.truth.indptr[:-1]
    )
    replacing = np.isin(lacking, documents) & (lacked == suggestions[lacking])
    kept = (others[lacking] >= QUORUM) & ~replacing & ~vouched[lacking]
    shares = votes / (others[lacking] + 1)
    return [wrong, (lacking[kept], np.full(kept.sum(), -1), lacked[kept], shares[kept])]


def _wrong(outcome: Outcome, chances: Array, several: bool) -> Findings:
    """Labels that were not predicted.

    Confidence weighs a slip from the best class that the document lacks against the label's own
    probability.
    """
    documents, labels, places = outcome.owners, outcome.truth.indices, outcome.true_places
    last = chances.min(axis=1, where=outcome.ranked >= 0, initial=1)[documents]
    unranked = last * _miss_rates(labels, places < 0)
    own = np.where(places >= 0, chances[documents, places], unranked)
    lacked = documents, np.argmin(outcome.hits, axis=1)[documents]
    contender = np.where(outcome.hits[lacked], 0, chances[lacked])
    slip = contender * SLIPS / np.clip(len(outcome.classes) - 1, 1, MOST_ALTERNATIVES)
    suggested = np.where(contender >= several * LIKELY, outcome.ranked[lacked], -1)
    kept = (contender > own) & (outcome.predicted[documents, labels] == 0)
    return documents[kept], labels[kept], suggested[kept], ratio(slip, slip + own)[kept]


def _miss_rates(labels: Array, missed: Array) -> Array:
    """How often each label goes unranked for its other documents.

    A miss says little of a class that is never found. One imagined document of average luck
    stands in for the others of a class that has none.
    """
    others = np.bincount(labels, missed)[labels] - missed + missed.mean()
    return np.maximum(ratio(others, np.bincount(labels)[labels]), LEAST_MISS_RATE)


def _missing(outcome: Outcome, chances: Array, wrong: Findings) -> Findings:
    """Likely classes that a document lacks, but for one that is to replace a wrong label."""
    replacements, sure = np.full(len(outcome), -1), wrong[3] >= LIKELY
    replacements[wrong[0][sure]] = wrong[2][sure]
    lacking = ~outcome.hits & (outcome.ranked != replacements[:, None])
    documents, places = np.nonzero(lacking & (chances >= LIKELY))
    suggested = outcome.ranked[documents, places]
    return documents, np.full(len(places), -1), suggested, chances[documents, places]


def probabilities(outcome: Outcome) -> Array:
    """The scores if they are probabilities; otherwise a logistic curve fitted to them."""
    assert outcome.scores is not None
    scores, offered = outcome.scores, outcome.ranked >= 0
    if outcome.probabilistic or not offered.any():
        return scores
    lowest = np.minimum(scores.min(axis=1, keepdims=True), 0)
    filled = np.where(offered, scores, lowest)
    best = filled[:, :1]
    contender = np.repeat(best, scores.shape[1], axis=1)
    contender[:, :1] = filled[:, 1:2] if scores.shape[1] > 1 else lowest
    # No feature depends on the scale of the scores, which differs from method to method.
    leads = filled - contender
    columns = [
        ratio(leads, best - lowest)[offered],
        *(_standing(v[offered]) for v in (leads, scores)),
    ]
    features = np.column_stack(columns)
    sample = np.random.default_rng(0).integers(len(features), size=FITTED_SCORES)
    if len(features) <= FITTED_SCORES:
        sample = np.arange(len(features))
    # The two extremes are added as examples, so that the fit always has both answers.
    curve = LogisticRegression(alpha=0.1).fit(
        np.vstack([features[sample], [[-1, 0, 0], [1, 1, 1]]]),
        np.append(outcome.hits[offered][sample], [False, True]),
    )
    chances = np.zeros(scores.shape)
    chances[offered] = curve.predict_proba(features)[:, 1]
    return chances


def _standing(values: Array) -> Array:
    """About the share of the values that are lower than each."""
    marks = np.sort(values[:: len(values) // MARKS + 1])
    return ratio(np.searchsorted(marks, values), len(marks))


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
