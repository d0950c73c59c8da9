"""For short texts and few classes: a linear SVM on words, pairs of words and character n-grams."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from echosql.kernels import ngrams as kernels
from echosql.kernels.simd import LANES, aligned
from echosql.learning.folds import scramble
from echosql.learning.svm import linear_svms
from echosql.methods.echo.ranked import passages
from echosql.methods.echo.ranked.inputs import Batch, Inputs, tokens_of
from echosql.methods.echo.ranked.source import Account, Column, Shortlist, Source
from echosql.methods.echo.ranked.state import Arrays, Saved
from echosql.methods.echo.ranked.vectors import Vectors
from echosql.runtime import arrays
from echosql.runtime.budget import Size
from echosql.runtime.runner import PerThread
from echosql.types import Array, Block

MANY_CLASSES, MOST_CLASSES = 10, 512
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
SPARSE = 6
"""A feature's weights are scored as a list if under one class in so many has one."""
LEAST_KNOWN = 0.3
"""A text with no known word gets candidates only if this share of its letters' n-grams is."""
CUT_AT_ONCE = 128
"""Texts whose passages are tried together. Each may take half a megabyte."""
BUCKETS = len(kernels.KINDS) << kernels.BITS


class NGrams(Source):
    """One class against all the rest. A class's names and descriptions are examples of it."""

    name = "ngrams"
    columns = frozendict(ngrams=Column(gap=True), ngrams_known=Column())
    prior = frozendict(ngrams=(4.25, 8.1), ngrams_gap=(1.7, 3.6), one=(-0.4, 1.15))
    defaults = frozendict(
        window=12,
        stem=4,
        longest=4,
        word_share=0.22,
        pair_share=0.3,
        letter_share=0.48,
        long=0,  # In tokens: a longer text may be judged by a passage,
        clearly=0.3,  # if its best margin is so much higher,
        more_known=0.2,  # and this much more of it is known.
    )
    strays = 0.15  # Short requests are often about something else.
    share, turn, subsumes, needs_tokens = 24, 10, 0.6, True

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

    def __init__(self, inputs: Inputs, stored: Mapping[str, float] | None = None) -> None:
        super().__init__(inputs, stored)
        # Among few classes, a margin says only that a text is unlike the others.
        self.typical = ("ngrams",) if self.n_classes >= MANY_CLASSES else ()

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
        room = min(len(tokens), MOST_TOKENS * (len(offsets) - 1)) * (
            2 + window + longest * (kernels.LETTERS + 1)
        )
        out = np.empty(len(offsets), np.int64), np.empty(room, np.int32), np.empty(room, np.float32)
        kernels.extract(
            (offsets, tokens), self._terms, block.unknown, self._form, self._scratch.mine, out
        )
        return Vectors(*out)

    def _weigh(self, counted: Vectors) -> tuple[Vectors, Array]:
        """The vectors, which use up the counts, and the share of each kind of n-gram known."""
        known = np.empty((len(counted.offsets) - 1, len(kernels.KINDS)), np.float32)
        kernels.weigh(counted[:], self._numbers, self.rarities, self._shares, known)
        return counted.trimmed(), known

    def _know(self, buckets: Array, rarities: Array) -> None:
        """Feature 0 stands for every other bucket."""
        self.buckets, self.rarities = buckets, rarities
        self._numbers = np.zeros(BUCKETS, np.int32)
        self._numbers[buckets] = np.arange(1, len(buckets) + 1)

    def _sample(self) -> Array:
        """The labelled documents to learn from: at most 32 of a group of copies."""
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
        chosen: Array = np.sort(rows[work <= MOST_WORK])
        return chosen

    def fit(self) -> None:
        lengths = self.corpus.documents.lengths
        self.constants["long"] = max(2 * float(np.median(lengths)), 16) if len(lengths) else 1e9
        self._prepare()

    @cached_property
    def _examples(self) -> tuple[Array, Vectors, Array]:
        """The documents' numbers; and counts and a row of truth for each of them, and then for each
        name and description."""
        rows, (names, _, descriptions) = self._sample(), self.inputs.class_texts
        documents = self.inputs.with_tokens(rows)
        parts = [self._count(it).trimmed() for it in (documents, names.block, descriptions.block)]
        counted = Vectors.join(parts, sum(len(part.features) for part in parts))
        truth = np.zeros((n := len(counted.offsets) - 1, self.n_classes), bool)
        truth[arrays.rows_of(documents.class_offsets), documents.classes] = True
        truth[np.arange(len(rows), n), np.append(names.classes, descriptions.classes)] = True
        return rows, counted, truth

    def trained_on(self, usable: Array) -> Self:
        (rows, counted, truth), inputs, fitted = self._examples, self.inputs, copy(self)
        costs, weights = np.full(len(truth), COST), inputs.weights[rows]
        costs[: len(rows)] *= usable[rows] * weights / weights.max(initial=1e-9)
        used = np.flatnonzero(costs)
        counted, truth, costs = counted.take(used), truth[used], costs[used]
        buckets, frequencies = np.unique_counts(counted.features)
        common = frequencies > (len(self._examples[2]) > MANY_ROWS)
        rarities = 1 + np.log((1 + len(used)) / (1 + np.append(1, frequencies[common])))
        fitted._know(buckets[common], rarities.astype(np.float32))
        vectors, _ = fitted._weigh(counted)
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
        offsets = arrays.offsets_of(np.bincount(features, minlength=len(rarities)))
        fitted._use(
            offsets, classes.astype(np.int32), found.ravel()[kept].astype(np.float16), biases
        )
        return fitted

    def _use(self, offsets: Array, classes: Array, weights: Array, biases: Array) -> None:
        """The SVMs' weights by feature."""
        self.weights = offsets, classes, weights.astype(np.float32, copy=False)
        self.biases = biases.astype(np.float32)

    def ready(self) -> None:
        """Give a dense row to each feature that has a weight for a good part of the classes."""
        (offsets, classes, weights), width = self.weights, -(-self.n_classes // LANES) * LANES
        sizes = np.diff(offsets)
        full = sizes * SPARSE >= width
        self._rows = np.where(full, np.cumsum(full) - 1, -1).astype(np.int32)
        self._dense = aligned(int(full.sum()) + 1, width)  # The last row takes the rest.
        self._dense[self._rows.repeat(sizes), classes] = weights

    def save(self) -> Arrays:
        offsets, classes, weights = self.weights
        svms = {"offsets": offsets, "classes": classes, "weights": weights.astype(np.float16)}
        return {"buckets": self.buckets, "rarities": self.rarities, "biases": self.biases, **svms}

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
        margins = np.zeros((len(vectors.offsets) - 1, self._dense.shape[1]), np.float32)
        kernels.add_margins(vectors[:], self.weights, self._rows, self._dense, margins)
        biased: Array = margins[:, : self.n_classes] + self.biases
        return biased

    def _read(self, block: Block, starts: Array, stops: Array) -> tuple[Vectors, Array]:
        """The vectors of some spans of a block's tokens, and the share of each that is known."""
        spans = passages.joined(tokens_of(block)[1], starts, stops)
        vectors, known = self._weigh(self._count(replace(block, tokens=spans)))
        return vectors, known.mean(axis=1)

    def focus(self, block: Block) -> Block:
        """Cut a text that is long for this model to an opening or an ending of it, if that is
        clearly more familiar and has a better margin: a question after a greeting, say."""
        rows = (block.lengths > self.constants["long"]).nonzero()[0]
        if not len(rows):
            return block
        parts = (rows[at : at + CUT_AT_ONCE] for at in range(0, len(rows), CUT_AT_ONCE))
        rows, starts, stops = np.hstack([self._clearer(block, part) for part in parts])
        return passages.narrowed(block, rows, starts, stops) if len(rows) else block

    def _clearer(self, block: Block, rows: Array) -> Array:
        """Those of some rows that have such a passage, its first token and its last + 1."""
        offsets, more = tokens_of(block)[0], self.constants["more_known"]
        rows = rows[self._read(block, offsets[rows], offsets[rows + 1])[1] + more <= 1]
        starts, stops = passages.ends(offsets, rows)
        vectors, known = self._read(block, starts.ravel(), stops.ravel())
        margins = self._margins(vectors).max(axis=1).reshape(starts.shape)
        margins[:, 0] += self.constants["clearly"]
        known = known.reshape(starts.shape)
        unfit = (known < known[:, :1] + more) | (stops - starts < 4)
        margins[:, 1:][unfit[:, 1:]] = -np.inf
        best = margins.argmax(axis=1)
        chosen = np.flatnonzero(best)
        return np.stack([rows[chosen], starts[chosen, best[chosen]], stops[chosen, best[chosen]]])

    def offer(self, batch: Batch, n: int, earlier: Array) -> Array:
        """The classes with the best margins, of those that something in the text speaks for."""
        vectors, known = self._weigh(self._count(batch.block))
        margins = self._margins(vectors)
        batch.notes[self.name] = margins, known
        familiar = (known[:, kernels.WORDS] > 0.01) | (known[:, kernels.CHARACTERS] > LEAST_KNOWN)
        raised = (margins > self.biases + 0.02) & familiar[:, None]
        best = np.argsort(np.where(raised, -margins, np.inf), axis=1, kind="stable")[:, :n]
        return np.where(np.take_along_axis(raised, best, axis=1), best, -1).astype(np.int32)

    def fill(self, batch: Batch, shortlist: Shortlist, out: Array, row: int) -> None:
        """Margins are shifted to put a wrong class near 0, and shrink for a strange text."""
        margins, known = batch.notes[self.name]
        out[:, row + 1] = known = known.mean(axis=1, keepdims=True)
        out[:, row] = (np.take_along_axis(margins, shortlist.classes, axis=1) + 1) * np.sqrt(known)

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
