"""Makes corrections count at once, by changing the rankings that the default method gives.

Three rules, of which the first that fits a document applies:

1. A text that was corrected gets exactly the labels of its latest correction.
2. A close variant of one gets them too, unless the model already tells the two apart.
3. A document of a kind that several corrections moved to another class follows (``routes``).

None needs a refit or anything from inside the method. Held-out rankings, which forecasts and
``audit`` rest on, never pass through here.
"""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echosql.corpus import Corpus
from echosql.corrections import routes
from echosql.corrections.journal import Correction
from echosql.corrections.routes import Decision, Route, surer
from echosql.corrections.vectors import (
    Index,
    Vectors,
    containment,
    count_digest,
    text_digest,
    vectors_of,
)
from echosql.notices import warn
from echosql.runtime import arrays
from echosql.store.steps import Store
from echosql.types import Block, Ranking

VERY_CLOSE = 0.9
"""From this cosine a text is a variant, whatever the model says."""
CLOSE = 0.8
"""From this cosine it is one if the model makes the same mistake, and is not much surer."""
NEAR, CONTAINED = 0.6, 0.9
"""So it is from this cosine, if so much of one text is in the other: words were added or lost, and
none was exchanged."""
SURER = 3.0
"""The odds of the model's best class may be so many times what they were for the corrected text."""
SMALL_INDEX = 200
"""The last index is rebuilt with each correction until it has so many rows."""
UNDECIDED = frozenset([-1])


class Belief(NamedTuple):
    """What a model made of a text just before it was corrected."""

    predicted: list[str]
    confidence: float
    new_score: float


def beliefs(ranking: Ranking, labels: pa.Array, given: Sequence[Sequence[str]]) -> Iterator[Belief]:
    """For each ranked document, given the labels that its correction gives it."""
    for row, new in enumerate(given):
        classes = ranking.classes[row]
        ranked = labels.take(arrays.arrow(classes[classes >= 0])).to_pylist()
        scores = dict(zip(ranked, ranking.scores[row].tolist(), strict=False))
        predicted = ranked[: ranking.decided[row]]
        # A stored document may get a label that the model would have given it all along.
        added = [label for label in new if label not in predicted] or new
        new_score = max((scores.get(label, 0.0) for label in added), default=0.0)
        yield Belief(predicted, max(scores.values(), default=0.0), new_score)


@dataclass(frozen=True)
class _Match:
    """A corrected text that a document is, or is close to."""

    classes: tuple[int, ...]
    similarity: float
    """1 for the text itself, and less for any other."""
    time: datetime | None


class Overlay:
    """The corrections of one version of a model. Never changed once made, so safe across threads.

    ``labels`` are the corpus's, then those of any classes that only journalled corrections have.
    """

    def __init__(self, corpus: Corpus) -> None:
        """One that has no corrections, and so changes nothing."""
        self.corpus, self.labels = corpus, corpus.labels
        self._decisions: list[Decision] = []
        self._current = np.zeros(0, bool)
        """Whether each decision is still its text's latest."""
        self._latest: dict[bytes, int] = {}
        self._about: dict[int, tuple[int, ...]] = {}
        """For each class, the decisions that had it or gave it."""
        self._routes: dict[int, list[Route]] = {}
        self._indexes: list[Index] = []
        self._most_labels, self._by_counts = 0, False

    @classmethod
    def of(cls, corpus: Corpus) -> Self:
        """With the corrections that a model has stored or, of an export, their routes."""
        overlay, stored = cls(corpus), corpus.corrections
        for route in routes.load(corpus):
            overlay._routes.setdefault(route.old, []).append(route)
        if len(stored):
            rows = arrays.flat(stored["document_id"], np.int32)
            columns = ["time", "new_labels", "old_labels", "confidence", "new_score"]
            corrections = [
                Correction(row.pop("time"), None, *row.values())
                for row in stored.select(columns).to_pylist()
            ]
            overlay._add(corrections, replace(corpus.take(rows), texts=corpus.texts(rows)))
        return overlay

    def extended(self, corrections: Sequence[Correction]) -> Self:
        """With later corrections too. It takes little time, however many it has already."""
        corrections = [correction for correction in corrections if correction.text]
        if not corrections:
            return self
        overlay = copy.copy(self)
        for name in ("_decisions", "_latest", "_about", "_routes", "_indexes"):
            vars(overlay)[name] = vars(self)[name].copy()
        texts = arrays.strings([correction.text or "" for correction in corrections])
        overlay._add(corrections, self.corpus.block_of_texts(texts))
        return overlay

    def _add(self, corrections: Sequence[Correction], block: Block) -> None:
        numbers, vectors = self._number(corrections), vectors_of(block, self.corpus)
        first, texts = len(self._decisions), _texts(block)
        self._current = np.concatenate([self._current, np.ones(len(corrections), bool)])
        for row, (correction, text) in enumerate(zip(corrections, texts, strict=True)):
            old = frozenset(numbers[label] for label in correction.old_labels if label in numbers)
            decision = Decision(
                correction.time,
                old or UNDECIDED,
                tuple(numbers[label] for label in correction.labels),
                correction.confidence,
                correction.new_score,
                vectors.row(row),
            )
            self._by_counts |= text is None
            digest = count_digest(block, vectors, row) if text is None else text_digest(text)
            self._supersede(digest, decision)
        if self._indexes and first - self._indexes[-1].first < SMALL_INDEX:
            first = self._indexes.pop().first
        self._indexes.append(Index([each.vector for each in self._decisions[first:]], first))

    def _number(self, corrections: Sequence[Correction]) -> dict[str, int]:
        """The number of each label that is a class, once those that are given have become one."""
        given = dict.fromkeys(label for one in corrections for label in one.labels)
        labels = list(given | {label: None for one in corrections for label in one.old_labels})
        spelled = arrays.strings(labels).cast(self.labels.type)
        places = pc.index_in(self.labels, spelled)  # Hashes the few, and not all the classes.
        classes = arrays.flat(pc.indices_nonzero(places.is_valid()), np.int64).tolist()
        found = zip(places.drop_null().to_pylist(), classes, strict=True)
        numbers = {labels[place]: number for place, number in found}
        if new := [label for label in given if label not in numbers]:
            numbers |= {label: number for number, label in enumerate(new, len(self.labels))}
            added = arrays.strings(new).cast(self.labels.type)
            self.labels = pa.concat_arrays([self.labels, added])
        return numbers

    def _supersede(self, digest: bytes, decision: Decision) -> None:
        """Make a decision its text's latest."""
        touched: set[int] = set()
        if (row := self._latest.get(digest)) is not None:
            earlier = self._decisions[row]
            self._current[row], touched = False, {*earlier.new}
            # The model's own answer is in the first correction: later ones only saw the overlay's.
            decision = replace(earlier, time=decision.time, new=decision.new)
        self._latest[digest] = row = len(self._decisions)
        self._decisions.append(decision)
        self._most_labels = max(self._most_labels, len(decision.new))
        for number in decision.old.union(decision.new):
            self._about[number] = (*self._about.get(number, ())[-1000:], row)
        for number in decision.old.union(decision.new, touched):
            self._routes.pop(number, None)

    def _routes_from(self, number: int) -> list[Route]:
        """Worked out when first wanted."""
        if number in self._about and number not in self._routes:
            self._routes[number] = self._find_routes(number)
        return self._routes.get(number, [])

    def _find_routes(self, number: int, least: int = 1) -> list[Route]:
        decisions = [self._decisions[row] for row in self._about[number] if self._current[row]]
        found = routes.routes_from(number, decisions, least)
        return sorted(found, key=lambda route: -route.corrections)

    def export(self, store: Store) -> None:
        """Give an export the routes, without any word that is one document's alone."""
        found = [route for number in self._about for route in self._find_routes(number, 2)]
        routes.save(found, self.labels, store)
        if self._latest:
            warn(
                f"An export holds nothing of single documents, so there the {len(self._latest):,} "
                "corrected texts count as examples, and may get other labels. Kinds of document "
                "that corrections moved to another class still follow."
            )

    def apply(self, block: Block, ranking: Ranking) -> Ranking:
        """The method's ranking of new documents, as corrected. It may be wider."""
        if not ((self._latest or self._routes) and len(block)):
            return ranking
        width = ranking.classes.shape[1]
        shape = len(block), width + max(self._most_labels, 1)
        classes, scores = np.full(shape, -1, np.int32), np.zeros(shape)
        classes[:, :width], scores[:, :width] = ranking.classes, ranking.scores
        decided = ranking.decided.copy()
        for row, rule in self._rules(block, ranking):
            ranked = [
                pair
                for pair in zip(classes[row].tolist(), scores[row].tolist(), strict=True)
                if pair[0] >= 0
            ]
            if isinstance(rule, _Match):
                ranked, decided[row] = _promote(ranked, rule), len(rule.classes)
            else:
                ranked, decided[row] = _reroute(ranked, int(decided[row]), rule)
            classes[row], scores[row] = -1, 0
            classes[row, : len(ranked)] = [number for number, _ in ranked]
            scores[row, : len(ranked)] = [score for _, score in ranked]
        return Ranking(classes, scores, decided)

    def _rules(self, block: Block, ranking: Ranking) -> Iterator[tuple[int, _Match | Route]]:
        """The documents that a correction bears on, and how. One may have several routes."""
        vectors = vectors_of(block, self.corpus)
        nearest, cosines = np.full(len(block), -1, np.int64), np.full(len(block), NEAR, np.float32)
        for index in self._indexes:
            index.search(vectors, self._current, nearest, cosines)
        confidences = ranking.scores.max(axis=1, initial=0).tolist()
        for row, text in enumerate(_texts(block)):
            predicted = ranking.classes[row, : ranking.decided[row]].tolist() or [-1]
            match = self._same(text, block, vectors, row)
            if not match and nearest[row] >= 0:
                decision, cosine = self._decisions[nearest[row]], float(cosines[row])
                terms = block.terms[block.offsets[row] : block.offsets[row + 1]]
                shared = containment(
                    vectors.row(row), terms < len(self.corpus.terms), decision.vector
                )
                if _is_variant(decision, cosine, shared, predicted, confidences[row]):
                    match = _Match(decision.new, min(cosine, 0.99), decision.time)
            if match:
                if match.similarity == 1 or set(match.classes) != set(predicted):
                    yield row, match
                continue
            for number in predicted:
                for route in self._routes_from(number):
                    if route.takes(vectors.row(row), confidences[row]):
                        yield row, route
                        break

    def _same(self, text: str | None, block: Block, vectors: Vectors, row: int) -> _Match | None:
        rows = [self._latest.get(text_digest(text), -1)] if text else []
        if self._by_counts:
            rows.append(self._latest.get(count_digest(block, vectors, row), -1))
        if (latest := max(rows, default=-1)) < 0:
            return None
        return _Match(self._decisions[latest].new, 1.0, self._decisions[latest].time)

    def reason(self, block: Block, ranking: Ranking) -> str | None:
        """Why ``apply`` changes the method's ranking of one document, if it does."""
        rules = self._rules(block, ranking) if self._latest or self._routes else ()
        return " ".join(self._sentence(rule) for _, rule in rules) or None

    def _sentence(self, rule: _Match | Route) -> str:
        def named(*numbers: int) -> str:
            return ", ".join(self.labels[n].as_py() if n >= 0 else "no class" for n in numbers)

        if isinstance(rule, Route):
            return (
                f"{rule.corrections:,} corrections moved texts like this one from "
                f"{named(rule.old)} to {named(rule.new)}, so it follows them."
            )
        which = "this text" if rule.similarity == 1 else f"a text {rule.similarity:.0%} like this"
        when = f" on {rule.time:%Y-%m-%d at %H:%M} UTC" if rule.time else ""
        return f"A person corrected {which} to {named(*rule.classes)}{when}."


def _texts(block: Block) -> list[str | None]:
    texts: list[str | None] = (
        [None] * len(block) if block.texts is None else block.texts.to_pylist()
    )
    return texts


def _is_variant(
    decision: Decision, cosine: float, shared: float, predicted: list[int], confidence: float
) -> bool:
    if cosine >= VERY_CLOSE:
        return True
    changed = decision.old != set(decision.new)
    same_mistake = not decision.old.union(decision.new).isdisjoint(predicted)
    no_surer = confidence <= surer(decision.confidence or 1, SURER)
    return (shared >= CONTAINED or cosine >= CLOSE) and changed and same_mistake and no_surer


type _Ranked = list[tuple[int, float]]


def _promote(ranked: _Ranked, match: _Match) -> _Ranked:
    """The correction's classes lead, with its similarity as their score. The rest share what is
    left, which for the corrected text itself is nothing."""
    rest = 1 - match.similarity
    others = [(n, score * rest) for n, score in ranked if n not in match.classes and rest]
    return [(number, match.similarity) for number in match.classes] + others


def _reroute(ranked: _Ranked, decided: int, route: Route) -> tuple[_Ranked, int]:
    """The route's two classes change places. Returns how many are then decided, too."""
    if route.old < 0:
        return _promote(ranked, _Match((route.new,), NEAR, None)), 1
    if any(number == route.new for number, _ in ranked[:decided]):
        return [pair for pair in ranked if pair[0] != route.old], decided - 1
    swap = {route.old: route.new, route.new: route.old}
    return [(swap.get(number, number), score) for number, score in ranked], decided
