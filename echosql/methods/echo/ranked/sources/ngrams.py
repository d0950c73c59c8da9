"""For short texts and few classes: a linear SVM on words, pairs of words and character n-grams."""

from collections.abc import Mapping
from copy import copy
from functools import cached_property
from typing import Self

import numpy as np

from echosql.kernels import ngrams as kernels
from echosql.kernels.svm import score
from echosql.learning.folds import scramble
from echosql.learning.svm import linear_svms
from echosql.methods.echo.ranked.inputs import Batch, tokens_of
from echosql.methods.echo.ranked.source import Account, Column, Shortlist, Source
from echosql.methods.echo.ranked.state import Arrays, Saved
from echosql.methods.echo.ranked.vectors import Vectors
from echosql.runtime import arrays
from echosql.runtime.budget import Size
from echosql.runtime.runner import PerThread
from echosql.types import Array, Block

MOST_CLASSES = 512
SHORT = 48
"""It is used where the median document has at most so many tokens."""
MOST_TOKENS = 128
"""Of a text, only so many are read."""
MOST_WORK = 30_000_000
"""Tokens times classes, past which it learns from a sample that is even among the classes."""
MANY_ROWS = 3000
"""From here on, an n-gram that only one row has is left out."""
COST, PASSES, BIAS_SHARE = 2.0, 8, 0.5
SLIGHT = 0.01
"""Smaller weights are dropped."""
BUCKETS = len(kernels.KINDS) << kernels.BITS


class NGrams(Source):
    """One class against all the rest. A class's names and descriptions are examples of it."""

    name = "ngrams"
    columns = frozendict(ngrams=Column(gap=True))
    prior = frozendict(ngrams=(5.6, 7.3), ngrams_gap=(0.7, 2.9), one=(-0.8, 1.9))
    defaults = frozendict(
        window=12, stem=4, longest=4, word_share=0.125, pair_share=0.325, letter_share=0.55
    )
    share, turn, subsumes = 24, 10, 0.6

    @classmethod
    def memory(cls, size: Size) -> int:
        if size.classes > MOST_CLASSES or size.entries > SHORT * size.documents:
            return 0
        tokens = min(size.entries, MOST_WORK // max(size.classes, 16))
        return tokens * (400 + 3 * size.classes)

    def applies(self) -> bool:
        lengths, texts = self.corpus.documents.lengths, self.inputs.class_texts
        short = not len(lengths) or np.median(lengths) <= SHORT
        examples = self.corpus.size.links + len(texts.names.block.terms)
        return bool(
            self.corpus.has_text and 1 < self.n_classes <= MOST_CLASSES and short and examples
        )

    def _prepare(self) -> None:
        self._terms = arrays.utf8(self.corpus.terms)
        self._form = self.count("window", 16), self.count("stem", 100), self.count("longest", 6)
        shares = [self.constants[f"{kind}_share"] for kind in ("word", "pair", "letter")]
        self._shares = np.abs(np.array(shares))
        self._scratch = PerThread(
            lambda: (
                np.empty(1 << 15, np.int32),
                np.empty(MOST_TOKENS, np.uint64),
                np.zeros(kernels.LETTERS + 2, np.uint64),
            )
        )

    def _count(self, block: Block) -> Vectors:
        """The buckets of each text's n-grams, with their counts."""
        (offsets, tokens), (window, _, longest) = tokens_of(block), self._form
        room = min(len(tokens), MOST_TOKENS * len(block)) * (
            1 + window + longest * (kernels.LETTERS + 1)
        )
        out = np.empty(len(offsets), np.int64), np.empty(room, np.int32), np.empty(room, np.float32)
        kernels.extract(
            (offsets, tokens), self._terms, block.unknown, self._form, self._scratch.mine, out
        )
        return Vectors(*out)

    def _weigh(self, counted: Vectors) -> Vectors:
        kernels.weigh(
            counted[:], self._numbers, self.rarities, self._shares, np.empty(len(self._shares))
        )
        return Vectors(counted.offsets, *(column[: counted.offsets[-1]] for column in counted[1:]))

    def _know(self, buckets: Array, rarities: Array) -> None:
        """Feature 0 stands for every other bucket."""
        self.buckets, self.rarities = buckets, rarities
        self._numbers = np.zeros(BUCKETS, np.int32)
        self._numbers[buckets] = np.arange(1, len(buckets) + 1)

    def _sample(self) -> Array:
        """The labelled documents to learn from: at most three of a group of copies."""
        inputs, documents = self.inputs, self.corpus.documents
        rows = np.flatnonzero(inputs.is_labelled)
        rows = rows[
            np.argsort(scramble(rows, inputs.settings.seed) / inputs.weights[rows].clip(1e-9))
        ]
        rows = rows[_places(inputs.groups.numbers[rows]) < 32]
        rows = rows[
            np.argsort(_places(documents.classes[documents.class_offsets[rows]]), kind="stable")
        ]
        work = np.cumsum(documents.lengths[rows].clip(1, MOST_TOKENS)) * max(self.n_classes, 64)
        return np.sort(rows[work <= MOST_WORK])

    def fit(self) -> None:
        self._prepare()

    @cached_property
    def _examples(self) -> tuple[Array, Vectors, Array, Array, Array]:
        """The documents' numbers; a vector and a row of truth for each, and then for each name and
        description; and the buckets that the vectors' features stand for, with their idf."""
        rows, (names, _, descriptions) = self._sample(), self.inputs.class_texts
        documents = self.inputs.with_tokens(rows)
        parts = [self._count(block) for block in (documents, names.block, descriptions.block)]
        parts = [
            Vectors(it.offsets, *(column[: it.offsets[-1]] for column in it[1:])) for it in parts
        ]
        counted = Vectors.join(parts, sum(len(part.features) for part in parts))
        n = len(counted.offsets) - 1
        buckets, frequencies = np.unique(counted.features, return_counts=True)
        kept = frequencies > (n > MANY_ROWS)
        rarities = 1 + np.log((1 + n) / (1 + np.append(1, frequencies[kept])))
        learner = copy(self)
        learner._know(buckets[kept], rarities.astype(np.float32))
        truth = np.zeros((n, self.n_classes), bool)
        truth[arrays.rows_of(documents.class_offsets), documents.classes] = True
        truth[np.arange(len(rows), n), np.append(names.classes, descriptions.classes)] = True
        return rows, learner._weigh(counted), truth, learner.buckets, learner.rarities

    def trained_on(self, usable: Array) -> Self:
        (rows, vectors, truth, buckets, rarities), inputs = self._examples, self.inputs
        costs, weights = np.full(len(truth), COST), inputs.weights[rows]
        costs[: len(rows)] *= usable[rows] * weights / weights.max(initial=1e-9)
        found, biases = linear_svms(
            vectors,
            len(rarities),
            truth,
            costs,
            BIAS_SHARE,
            inputs.settings.seed,
            inputs.runner,
            PASSES,
        )
        kept = np.flatnonzero(np.abs(found) >= SLIGHT)
        features, classes = np.divmod(kept, self.n_classes)
        fitted = copy(self)
        fitted._know(buckets, rarities)
        offsets = arrays.offsets_of(np.bincount(features, minlength=len(rarities)))
        fitted._use(
            offsets, classes.astype(np.int32), found.ravel()[kept].astype(np.float16), biases
        )
        return fitted

    def _use(self, offsets: Array, classes: Array, weights: Array, biases: Array) -> None:
        """The SVMs' weights by feature."""
        self.postings = (
            offsets,
            np.stack([classes, weights.astype(np.float32).view(np.int32)], axis=1),
        )
        self.biases = biases.astype(np.float32)
        self._every = np.arange(self.n_classes, dtype=np.int32)
        self._sums = PerThread(lambda: np.zeros(self.n_classes + 1, np.float32))

    def save(self) -> Arrays:
        offsets, entries = self.postings
        weights = entries[:, 1].view(np.float32).astype(np.float16)
        svms = {
            "offsets": offsets,
            "classes": entries[:, 0],
            "weights": weights,
            "biases": self.biases,
        }
        return {"buckets": self.buckets, "rarities": self.rarities, **svms}

    def load(self, saved: Saved) -> None:
        self._prepare()
        buckets = saved.array("buckets", np.int32, below=BUCKETS)
        self._know(buckets, saved.array("rarities", np.float32, (len(buckets) + 1,)))
        classes = saved.array("classes", np.int32, below=self.n_classes)
        offsets = saved.offsets("offsets", len(classes), len(buckets) + 1)
        weights = saved.array("weights", np.float32, (len(classes),))
        self._use(offsets, classes, weights, saved.by_class("biases", self.n_classes, fill=-1))

    def _margins(self, vectors: Vectors) -> Array:
        """float32 (texts, classes)"""
        every = np.tile(self._every, (len(vectors.offsets) - 1, 1))
        margins = np.empty((len(every), 1, self.n_classes), np.float32)
        score(self.postings, self.biases, vectors[:], every, self._sums.mine, margins, 0)
        return margins[:, 0]

    def offer(self, batch: Batch, n: int, earlier: Array) -> Array:
        """The classes with the best margins, of those that something in the text speaks for."""
        margins = self._margins(self._weigh(self._count(batch.block)))
        batch.notes[self.name] = (margins,)
        raised = margins > self.biases + 0.02
        best = np.argsort(np.where(raised, -margins, np.inf), axis=1, kind="stable")[:, :n]
        return np.where(np.take_along_axis(raised, best, axis=1), best, -1).astype(np.int32)

    def fill(self, batch: Batch, shortlist: Shortlist, out: Array, row: int) -> None:
        # Shifted, so that the usual margin of a wrong class is about 0.
        out[:, row] = np.take_along_axis(batch.notes[self.name][0], shortlist.classes, axis=1) + 1

    def explain(self, batch: Batch, target: int, values: Mapping[str, float]) -> Account:
        margins = batch.notes[self.name][0][0]
        place = int((margins > margins[target]).sum())
        fit = (
            "are most like its examples'"
            if not place
            else f"suit {place} other class{'es' * (place > 1)} better"
        )
        return Account(f"The text's wording and spelling {fit}", {"ngrams": float(margins[target])})


def _places(keys: Array) -> Array:
    """For each key, how many equal ones come before it."""
    order = np.argsort(keys, kind="stable")
    places = np.empty(len(keys), np.int64)
    places[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return places
