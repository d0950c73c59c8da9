"""Finds in the corrections that one kind of document has moved from one class to another.

Ordinary mistakes are near misses: the right class had a fair score, and refitting mends them.
Where several corrections instead take like texts to a class that the model all but ruled out,
the older examples are out of date, however many they are. A route then overrides them.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from statistics import median

import numpy as np
import pyarrow as pa

from echosql.corpus import Corpus
from echosql.corrections.vectors import Vector, dot, mean
from echosql.errors import damaged
from echosql.store.steps import Store

FEWEST = 5
"""Corrections that make a route. Fewer may be mistakes."""
RECENT = 10
"""A route is judged by its latest corrections, and opposed only by what came since them."""
MOST = 40
"""Of a route's latest corrections, so many describe its kind of document."""
RULED_OUT = 0.03
"""A class with a lower score was no near miss."""
COLUMNS = (
    *("old_label", "new_label", "corrections", "least_similarity", "most_confidence"),
    *("kind_words", "kind_weights", "opposition_words", "opposition_weights"),
)


@dataclass(frozen=True)
class Decision:
    """A text's latest correction, in class numbers. -1 stands for no prediction at all."""

    time: datetime
    old: frozenset[int]
    """The classes that it had, or was given by the model, before any correction."""
    new: tuple[int, ...]
    confidence: float | None
    """The model's best score for the text then."""
    new_score: float | None
    """Its score for the best of the classes added."""
    vector: Vector


@dataclass(frozen=True)
class Route:
    """Documents that the model puts in class ``old``, and that are of one kind, go to ``new``."""

    old: int
    new: int
    corrections: int
    kind: Vector
    """The mean of the corrected documents."""
    opposition: Vector
    """The like sum of those that people have lately kept in ``old`` or moved elsewhere."""
    least_similarity: float
    most_confidence: float

    def takes(self, vector: Vector, confidence: float) -> bool:
        """Whether a document is of the kind, given the model's best score for it."""
        return confidence <= self.most_confidence and dot(vector, self.kind) > max(
            self.least_similarity, dot(vector, self.opposition)
        )


def surer(confidence: float, odds: float) -> float:
    """The probability whose odds are so many times those of ``confidence``; 1 from 0.99 on."""
    raised = confidence * odds / (confidence * odds + 1 - confidence)
    return raised if raised < 0.99 else 1.0


def routes_from(old: int, decisions: Sequence[Decision], least: int = 1) -> Iterator[Route]:
    """The routes out of a class, from the decisions that had or gave it, oldest first.

    Their vectors keep the words that at ``least`` so many documents have.
    """

    def targets(decision: Decision) -> set[int]:
        moved = old not in decision.new and decision.new_score is not None
        return set(decision.new) - decision.old if moved else set()

    moves = [targets(decision) for decision in decisions]
    for new, count in Counter(new for added in moves for new in added).items():
        if count < FEWEST:
            continue
        rows = [row for row, added in enumerate(moves) if new in added][-MOST:]
        recent = [decisions[row] for row in rows[-RECENT:]]
        if median(decision.new_score or 0 for decision in recent) >= RULED_OUT:
            continue
        since = range(rows[-len(recent)], len(decisions))
        against = [decisions[row].vector for row in since if new not in moves[row]][-MOST:]
        members = [decisions[row].vector for row in rows]
        opposition, whole, n = mean(against, least), mean(members).weights, len(members)
        # The mean cosine of two different members, which is what a new one would have too.
        cohesion = (n * float(whole @ whole) - 1) / (n - 1)
        confidence = median(decision.confidence or 0 for decision in recent)
        yield Route(
            old,
            new,
            count,
            mean(members, least),
            Vector(opposition.keys, opposition.weights * np.float32(len(against) / len(recent))),
            # With few members the kind is less certain, and the route reaches less far.
            max(cohesion, 0.05) * (0.35 + 2 / len(recent)),
            surer(confidence, 1.4 ** len(recent)),
        )


def save(routes: Sequence[Route], labels: pa.Array, store: Store) -> None:
    """Fill an export's ``stored_routes``."""
    for route in routes:
        old, new = (labels[n].as_py() if n >= 0 else None for n in (route.old, route.new))
        limits = route.corrections, route.least_similarity, route.most_confidence
        vectors = (part.tolist() for part in (*route.kind, *route.opposition))
        values = zip(COLUMNS, (old, new, *limits, *vectors), strict=True)
        store.execute(f"INSERT INTO stored_routes VALUES (${', $'.join(COLUMNS)})", **dict(values))


def load(corpus: Corpus) -> Iterator[Route]:
    """An export's routes. A full model stores none, since its corrections give them."""
    rows = corpus.store.select("FROM stored_routes").to_pylist()
    numbers = {label: n for n, label in enumerate(corpus.labels.to_pylist())} if rows else {}
    for row in rows:
        old, new, count, least_similarity, most_confidence, *lists = map(row.get, COLUMNS)
        try:
            kind, opposition = (
                Vector(
                    np.array(words, np.uint64), np.array(weights, np.float32).reshape(len(words))
                )
                for words, weights in (lists[:2], lists[2:])
            )
            limits = float(least_similarity), float(most_confidence)
            old = -1 if old is None else numbers[old]
            yield Route(old, numbers[new], int(count), kind, opposition, *limits)
        except KeyError, TypeError, ValueError:
            raise damaged("a route of its corrections is incomplete") from None
