"""Chooses the documents most worth labelling next.

One pass over the pile keeps two small sets: the documents that the model is least sure of, and a
random sample. From both, documents are then taken one at a time, each time the most valuable, and
each one taken lowers the value of those that are like it.
"""

from dataclasses import dataclass
from numbers import Integral
from typing import NamedTuple, Unpack

import numpy as np
import pyarrow as pa
from scipy import sparse

from echosql.api import pile, rankings
from echosql.api.classifier import Classifier
from echosql.api.keywords import Reading
from echosql.api.outcomes import LEAST_RANDOM
from echosql.api.predict import Predictor, Request
from echosql.api.rows import KEPT
from echosql.corpus import Corpus
from echosql.corpus.blocks import frequencies
from echosql.corpus.tokens import Vocabulary
from echosql.corrections.vectors import tf_idf, word_hashes
from echosql.errors import InputError, LimitError, SettingError
from echosql.formats.cells import truths
from echosql.notices import inform, warn
from echosql.runtime import arrays
from echosql.types import Array, Block, Documents, DocumentStream, Ranking

MOST_PICKED = 10_000
RANDOM_SHARE = 0.1
EARLY_RANDOM_SHARE = 0.3
"""Until there are enough random documents for a forecast to rest on."""
RANDOM, UNCERTAIN, NEW_CLASS = "random", "uncertain", "new class"
WIDTH = 5
"""The classes ranked for each document."""
CANDIDATES, LEAST_CANDIDATES = 10, 1000
"""The uncertain documents kept for each one wanted, and in all."""
LEAST_SAMPLE = 5000
NEIGHBOURS = 10
"""A label is expected to help with so many of the sample."""
LONG = 2
"""A document's value grows with its distinct words, up to so many times the usual number."""
LEAST_REACH = 1e-4
"""So that the other factors still order the documents that have no neighbour."""
COMMON, LIGHT = 0.1, 0.1
"""A word's share of the documents, and its weight in a vector of length 1."""
MOST_COMPARED = 5000
"""The labelled documents that candidates should be unlike: the corrected, and then the latest."""
CELLS = 4_000_000
"""Similarities computed at once."""


class Picks(NamedTuple):
    """Documents in the order in which to label them, with each one's key and why it was picked."""

    documents: Documents
    keys: Array
    reasons: list[str]


def pick(
    classifier: Classifier,
    source: object = None,
    n: int = 100,
    k: int = 5,
    *,
    language: str | None = None,
    seed: int = 0,
    **reading: Unpack[Reading],
) -> pa.Table:
    """A review sheet of n documents from ``source``, or from the model's own unlabelled ones."""
    _check(n, seed)
    classifier.need_documents("pick")
    predictor = Predictor(classifier, Request(k, long=True, language=language))
    corpus, given = classifier.corpus, source is not None or reading.get("query")
    if given:
        stream = classifier.read(source, "predict", reading)
    else:
        stream = DocumentStream(pile.own_unlabelled(corpus))
    labelled = np.sort(pile.stored_keys(classifier)[pile.is_labelled(corpus)])
    picks = choose(classifier, stream, labelled, n, seed)
    if picks is None:
        raise InputError(
            "There is nothing to pick: each document is empty, or the model has its labels."
            if given
            else "The model holds no unlabelled document. Give the documents to pick from."
        )
    if len(picks.keys) < n:
        warn(f"Only {len(picks.keys):,} distinct documents are left to label, so all are picked.")
    inform(f"Documents picked: {len(picks.keys):,}; at random: {picks.reasons.count(RANDOM):,}.")
    documents = picks.documents.append_column(KEPT + "picked", arrays.strings(picks.reasons))
    return pa.Table.from_batches(classifier.map(predictor.rows, DocumentStream(iter([documents]))))


def _check(n: object, seed: object) -> None:
    if not isinstance(n, Integral) or int(n) < 1:
        raise SettingError(f"n must be a whole number of at least 1, not {n!r}.")
    if int(n) > MOST_PICKED:
        raise LimitError(
            f"At most {MOST_PICKED:,} documents are picked at once. Label some, learn them, and "
            "pick again: the later picks are better for it."
        )
    if not isinstance(seed, Integral) or not 0 <= int(seed) < 2**63:
        raise SettingError(f"The seed must be a whole number from 0, not {seed!r}.")


@dataclass(frozen=True)
class _Scored:
    """Documents with their keys, and their best ``WIDTH`` classes."""

    documents: Documents
    keys: Array
    classes: Array
    """int32 (documents, WIDTH), padded with -1."""
    chances: Array
    """The classes' probabilities, or scores scaled to stand in for them."""

    def take(self, rows: Array) -> _Scored:
        documents = self.documents.take(arrays.arrow(rows))
        return _Scored(documents, self.keys[rows], self.classes[rows], self.chances[rows])

    def best(self, values: Array, n: int) -> _Scored:
        """The n distinct documents of most value, best first. Ties do not depend on their order."""
        distinct = np.unique(self.keys, return_index=True)[1]
        return self.take(distinct[np.argsort(-values[distinct], kind="stable")[:n]])

    @staticmethod
    def join(parts: list[_Scored]) -> _Scored:
        return _Scored(
            pile.joined([part.documents for part in parts]),
            np.concatenate([part.keys for part in parts]),
            np.concatenate([part.classes for part in parts]),
            np.concatenate([part.chances for part in parts]),
        )


def choose(
    classifier: Classifier,
    stream: DocumentStream,
    labelled: Array,
    n: int,
    seed: int = 0,
    n_random: int | None = None,
) -> Picks | None:
    """At most n documents whose keys are not among the sorted ``labelled``; None if there is none.

    ``n_random`` of them are drawn at random; by default, the usual share. Memory grows with n, and
    not with the stream.
    """
    corpus = classifier.corpus
    sizes = np.zeros(len(classifier.labels) + 1)  # The last stands for -1, no class at all.
    sizes[: len(corpus.class_sizes)] = corpus.class_sizes
    salt = pile.mixed(np.array([seed + 1], np.uint64))
    wanted, sampled = max(CANDIDATES * n, LEAST_CANDIDATES), max(n, LEAST_SAMPLE)

    def score(batch: Documents) -> _Scored:
        block = classifier.block(batch)
        keys = pile.keys_of(block, corpus, batch["id"])
        ranking = rankings.padded(classifier.score(block, WIDTH), WIDTH)
        chances = _chances(ranking, classifier.method.probabilistic)
        scored = _Scored(batch, keys, ranking.classes[:, :WIDTH], chances)
        return scored.take(np.flatnonzero((keys != pile.NO_KEY) & ~pile.among(keys, labelled)))

    def thinned(parts: list[_Scored]) -> list[_Scored]:
        found = _Scored.join(parts)
        values = _doubt(found) * _need(found.classes, found.chances, sizes)
        lots = pile.mixed(found.keys ^ salt).astype(np.float64)
        return [found.best(lots, sampled), found.best(values, wanted)]

    kept: list[_Scored] = []
    for part in classifier.map(score, stream):
        kept.append(part)
        if sum(len(some.keys) for some in kept) > 2 * (wanted + sampled):
            kept = thinned(kept)
    if not any(len(some.keys) for some in kept):
        return None
    sample, candidates = thinned(kept)
    n = min(n, len(sample.keys))
    if n_random is None:
        n_random = _n_random(n, int(truths(corpus.random).sum()))
    drawn = sample.take(np.arange(n_random))
    others = candidates.take(np.flatnonzero(~np.isin(candidates.keys, sample.keys)))
    pool = _Scored.join([sample, others])
    chosen = pool.take(_greedy(classifier, pool, sizes, len(sample.keys), n_random, n))
    firsts = chosen.classes[:, 0]
    reasons = [NEW_CLASS if it >= 0 and not sizes[it] else UNCERTAIN for it in firsts.tolist()]
    reasons += [RANDOM] * len(drawn.keys)
    # The random ones are spread evenly, so that a sheet that is half done has its share.
    places = [(np.arange(len(some.keys)) + 0.5) / len(some.keys) for some in (chosen, drawn)]
    order = np.argsort(np.concatenate(places), kind="stable")
    both = _Scored.join([chosen, drawn]).take(order)
    return Picks(both.documents, both.keys, [reasons[at] for at in order])


def random_share(held: int) -> float:
    """The share to draw at random, for a model that holds so many documents that were."""
    return EARLY_RANDOM_SHARE if held < LEAST_RANDOM else RANDOM_SHARE


def _n_random(n: int, held: int) -> int:
    """As ``random_share``, for n documents at once."""
    early = min(LEAST_RANDOM - held, round(EARLY_RANDOM_SHARE * n))
    return max(round(RANDOM_SHARE * n), early)


def _chances(ranking: Ranking, probabilistic: bool) -> Array:
    scores, ranked = ranking.scores[:, :WIDTH], ranking.classes[:, :WIDTH] >= 0
    if probabilistic:
        return scores
    raised = (scores - scores.min(axis=1, keepdims=True).clip(max=0)) * ranked
    return np.asarray(raised / raised.sum(axis=1, keepdims=True).clip(1e-300))


def _doubt(found: _Scored) -> Array:
    """From 0 to 1: how narrowly the best class leads, or how unsure all of several labels are."""
    first, second = found.chances[:, 0], found.chances[:, 1]
    margin = np.minimum(first - second + (2 * second - 1).clip(0), 1)
    return np.asarray((1.001 - margin) ** 2)


def _need(classes: Array, chances: Array, sizes: Array) -> Array:
    """From 0 to 1: how few examples each document's likely classes have."""
    shares, lack = chances + 1e-6, 1 / np.sqrt(1 + sizes[classes])
    return np.asarray((shares * lack).sum(axis=1) / shares.sum(axis=1))


def _greedy(
    classifier: Classifier, pool: _Scored, sizes: Array, n_sample: int, n_drawn: int, n: int
) -> Array:
    """The rows of the most valuable documents, which make n with the pool's first ``n_drawn``.

    The first ``n_sample`` are a random sample of the pile. A document's value is the product of its
    doubt, its classes' need, how unlike it is, in words and in classes, to those labelled or taken,
    and its reach: how much nearer it is than they are to the sample's probable errors around it.
    """
    corpus, stop = classifier.corpus, len(pool.keys)
    latest = np.argsort(corpus.corrected, kind="stable")
    labelled = corpus.take(np.sort(latest[pile.is_labelled(corpus)[latest]][-MOST_COMPARED:]))
    block = classifier.block(pool.documents)
    vectors, lengths = _vectors([block, labelled], corpus), np.diff(block.offsets) + 1
    rows, known = vectors[:stop], sparse.vstack([vectors[:n_drawn], vectors[stop:]])
    likeness = _nearest(rows, known, 1)[1][:, 0]
    neighbours, cosines = _nearest(rows, rows[:n_sample], NEIGHBOURS + 1)
    errors = (1 - pool.chances[neighbours, 0]) * (neighbours != np.arange(stop)[:, None])

    # Cosines favour short texts, which teach fewer words.
    doubts = _doubt(pool) * np.minimum(lengths / np.median(lengths[:n_sample]), LONG)
    columns = rows.T.tocsr()
    shares = pool.chances / pool.chances.sum(axis=1, keepdims=True).clip(1e-9)
    sizes, asked = sizes.copy(), np.zeros(len(sizes))

    def values(at: Array) -> Array:
        nearer = (cosines[at] ** 2 - likeness[neighbours[at]] ** 2).clip(0)
        reach = (nearer * errors[at]).mean(axis=1) + LEAST_REACH
        need = np.sqrt(_need(pool.classes[at], pool.chances[at], sizes))
        repetition = (shares[at] * asked[pool.classes[at]]).sum(axis=1)
        return np.asarray(doubts[at] * need * reach * (1.01 - likeness[at]) / (1 + repetition))

    # Values only fall, so only those that were highest need working out again (lazy greedy).
    bounds, taken = np.zeros(stop), list[int]()
    bounds[n_drawn:] = values(np.arange(n_drawn, stop))
    for _ in range(n - n_drawn):
        first = bounds.argmax(keepdims=True)
        stale = np.union1d(first, np.flatnonzero(bounds > values(first)))
        bounds[stale] = values(stale)
        taken.append(row := int(stale[bounds[stale].argmax()]))
        bounds[row] = 0
        sizes[pool.classes[row]] += pool.chances[row]
        asked[pool.classes[row]] += shares[row]
        np.maximum(likeness, (rows[[row]] @ columns).toarray()[0], out=likeness)
    return np.array(taken, np.int64)


def _nearest(rows: sparse.csr_array, others: sparse.csr_array, k: int) -> tuple[Array, Array]:
    """(rows, k) twice, in no order: each row's nearest others and their cosines, padded with 0."""
    columns, shape = others.T.tocsr(), (rows.shape[0], k)
    places, best = np.zeros(shape, np.int64), np.zeros(shape, np.float32)
    if not (k := min(k, others.shape[0])):
        return places, best
    for start in range(0, len(best), step := CELLS // others.shape[0]):
        span = slice(start, start + step)
        cosines = -(rows[span] @ columns).toarray()
        places[span, :k] = cosines.argpartition(k - 1, axis=1)[:, :k]
        best[span, :k] = -np.take_along_axis(cosines, places[span, :k], axis=1)
    return places, best


def _vectors(blocks: list[Block], corpus: Corpus) -> sparse.csr_array:
    """The documents' tf-idf vectors, by their own frequencies: a young model knows none.

    A common word is left out where it weighs little, as it would cost most of the time.
    """
    keys = np.concatenate([word_hashes(block, corpus) for block in blocks])
    offsets = arrays.offsets_of(np.concatenate([np.diff(block.offsets) for block in blocks]))
    columns = (words := Vocabulary()).add(keys)
    shares = frequencies(columns, words.size)[columns] / (len(offsets) + 1)
    weights = tf_idf(offsets, np.concatenate([block.counts for block in blocks]), shares)
    kept = (shares < COMMON) | (weights > LIGHT)
    entries = weights[kept], columns[kept], arrays.offsets_of(kept)[offsets]
    return sparse.csr_array(entries, (len(offsets) - 1, words.size))
