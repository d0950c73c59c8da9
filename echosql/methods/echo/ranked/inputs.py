"""What sources share: views of the corpus, and of each batch of documents to be scored."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np

from echosql.corpus import Corpus, blocks
from echosql.learning.folds import Groups
from echosql.learning.lemmas import Lemmas
from echosql.methods.echo.distributions import Distributions
from echosql.methods.echo.ranked.class_texts import ClassTexts
from echosql.methods.echo.ranked.settings import RankedSettings
from echosql.methods.echo.ranked.vectors import CONSTANTS, Space, Vectors
from echosql.runtime import allocators, arrays
from echosql.runtime.runner import Runner
from echosql.store.steps import Store
from echosql.types import Array, Block

TEXTS_AT_ONCE = 1024
MANY_ENTRIES = 3_000_000
FEW_ENTRIES = 2_000_000
"""A corpus with so few terms in all its documents is tokenised whole, and once."""
LEAST_SAMPLE, MOST_SAMPLE, SAMPLED = 10_000, 36_000, 5
"""The ranker learns from one group in SAMPLED, within these bounds."""
FEW_CLASSES, THEIR_LEAST_SAMPLE = 400, 4000
"""Among few classes it gains nothing from more, and each fold that it spans costs a training."""


def is_thorough(n_classes: int, settings: RankedSettings) -> bool:
    """Whether the ranker gets more candidates, documents and epochs. They pay among many classes,
    and their time is slight beside an encoder's."""
    return bool(settings.encoder) and n_classes > FEW_CLASSES


def sample_size(n_documents: int, n_classes: int, settings: RankedSettings) -> int:
    """How many documents the ranker learns from, with a shortlist of the usual width."""
    least = THEIR_LEAST_SAMPLE if n_classes <= FEW_CLASSES else LEAST_SAMPLE
    least = MOST_SAMPLE if is_thorough(n_classes, settings) else least
    return min(max(least, n_documents // SAMPLED), MOST_SAMPLE, n_documents)


class Inputs:
    """A corpus with its settings, and what several sources derive from it, each made once."""

    def __init__(
        self,
        corpus: Corpus,
        settings: RankedSettings,
        runner: Runner,
        constants: Mapping[str, float] = CONSTANTS,
        lemmas: Lemmas | None = None,
    ) -> None:
        """``constants`` are those of the vectors. While fitting, ``open_settings`` may be tuned."""
        self.corpus, self.settings, self.runner = corpus, settings, runner
        self.constants, self.lemmas = constants, lemmas
        self.open_settings: frozenset[str] = frozenset()
        self.fitting = False
        """Whether held-out documents are scored for the ranker, and not for a forecast."""
        self.previous: Store | None = None
        """The model that a refit replaces."""
        self._made: dict[str, Any] = {}
        self._lock = threading.RLock()

    def once[T](self, name: str, make: Callable[[], T]) -> T:
        """Something that several sources share, made by the first to ask for it."""
        with self._lock:
            if name not in self._made:
                self._made[name] = make()
            return cast(T, self._made[name])

    def make_room(self) -> None:
        """Between the stages of fitting a large corpus, give back the memory of the last."""
        if self.fitting and self.corpus.size.entries > MANY_ENTRIES:
            self.corpus.store.evict()
            allocators.trim()

    @cached_property
    def n_labelled(self) -> int:
        return self.corpus.store.count("labelled_documents")

    @cached_property
    def is_labelled(self) -> Array:
        """Whether each stored document has a label."""
        return np.diff(self.corpus.labelled[0]) > 0

    @cached_property
    def weights(self) -> Array:
        """float32: how much each stored document counts."""
        return self.corpus.weights

    @cached_property
    def groups(self) -> Groups:
        return Groups.of(self.corpus.documents, self.settings.seed)

    @cached_property
    def sample(self) -> Array:
        """The documents that the ranker learns from: one of each of the first few groups."""
        leaders = self.groups.leaders
        return leaders[: sample_size(len(leaders), self.corpus.size.classes, self.settings)]

    @cached_property
    def class_texts(self) -> ClassTexts:
        return ClassTexts.of(self.corpus)

    @cached_property
    def space(self) -> Space:
        """The features of the tf-idf vectors."""
        corpus, unknown = self.corpus, self.class_texts.unknown
        words = arrays.utf8(corpus.terms), corpus.term_documents, corpus.n_documents
        constants = (
            self.constants if corpus.has_text else {**self.constants, "pairs": 0, "piece": 0}
        )
        return Space(*words, unknown, self.settings, constants, self.lemmas)

    @cached_property
    def vectors(self) -> Vectors:
        """A tf-idf vector for each stored document; empty for one without a label."""
        size, space, runner = self.corpus.size, self.space, self.runner

        def weigh(part: Block) -> Vectors:
            return space.vectors(part).only(np.diff(part.class_offsets) > 0)

        parts = runner.map(weigh, blocks.pieces(self.corpus.parts(runner), runner.block_size))
        return Vectors.join(parts, min(4 * size.entries, size.documents * space.most))

    @cached_property
    def distributions(self) -> Distributions:
        """Each class's members and the non-members that echo it most, once the echo is fitted."""
        found = Distributions.load(self.corpus)
        arrays.within(found.documents, self.corpus.size.documents, "the distributions' documents")
        return found

    def with_tokens(self, rows: Array) -> Block:
        """Stored documents with their tokens. One without text has its terms, each once."""
        places, kept = self.once("tokens", self._tokenised_sample)
        found = places[rows]
        return blocks.take(kept, found) if (found >= 0).all() else self._tokenised(rows)

    def _tokenised_sample(self) -> tuple[Array, Block]:
        """The documents that each fold and source asks for, and every document's place there."""
        size, rows = self.corpus.size, self.sample
        rows = np.arange(size.documents) if size.entries <= FEW_ENTRIES else rows
        places = np.full(size.documents, -1, np.int32)
        places[rows] = np.arange(len(rows))
        return places, self._tokenised(rows)

    def _tokenised(self, rows: Array) -> Block:
        block = self.corpus.take(rows)
        if not (self.corpus.has_text and len(rows)):
            return block
        texts, _ = self.corpus.texts(rows), (self.corpus.tokeniser, self.corpus.vocabulary)
        pieces = (texts[at : at + TEXTS_AT_ONCE] for at in range(0, len(rows), TEXTS_AT_ONCE))
        parts = [tokens_of(it) for it in self.runner.map(self.corpus.block_of_texts, pieces)]
        offsets = arrays.offsets_of(np.concatenate([np.diff(spans) for spans, _ in parts]))
        tokens = np.concatenate([some for _, some in parts])
        if texts.null_count:
            missing = arrays.flat(texts.is_null(), bool).astype(np.int64)
            both = (
                np.append(offsets, offsets[-1] + block.offsets[1:]),
                np.append(tokens, block.terms),
            )
            offsets, tokens = blocks.take_lists(np.arange(len(rows)) + len(rows) * missing, *both)
        return replace(block, tokens=(offsets, tokens.clip(0, len(self.corpus.terms) - 1)))


def tokens_of(block: Block) -> tuple[Array, Array]:
    """Offsets and every token in order or, where those are not known, the distinct terms."""
    return block.tokens or (block.offsets, block.terms)


class HeldOut(NamedTuple):
    """Stored documents that are being scored as if they were new, each without its group."""

    numbers: Array
    stored: Block
    """The documents as the model holds them."""
    own: tuple[Array, ...]
    """The classes of each one's group, as offsets, classes and times."""
    shrinks: Array
    """For each class of the model: whether it may be shown smaller by the documents that leave.
    Where it may not, its size would give the answer away."""


class Batch:
    """A few documents on their way through the sources."""

    def __init__(self, inputs: Inputs, block: Block, held_out: HeldOut | None = None) -> None:
        self.block = _unrepeated(block) if inputs.corpus.has_text else block
        self.held_out, self._space = held_out, inputs.space
        self.notes: dict[str, tuple[Array, ...]] = {}
        """What each source found while offering, kept for it to fill and explain with."""

    def __len__(self) -> int:
        return len(self.block)

    @cached_property
    def unknown(self) -> Array:
        """The features of the words that are not among the model's terms; see ``Space.pieces``."""
        return self._space.pieces(self.block.unknown)

    @cached_property
    def vectors(self) -> Vectors:
        return self._space.vectors(self.block, self.unknown)


def _unrepeated(block: Block) -> Block:
    """The documents, with one that repeats itself cut down to about one saying of it.

    In any natural text a good quarter of the terms occur once. Where they all occur r times, the
    counts are divided by r.
    """
    sizes = block.offsets[1:] - block.offsets[:-1]
    suspects = (block.lengths >= 1.9 * sizes + 0.1).nonzero()[0]
    spans = [slice(*block.offsets[row : row + 2]) for row in suspects]
    single = [
        4 * np.count_nonzero(block.counts[span] < 2) >= span.stop - span.start for span in spans
    ]
    if all(single):
        return block
    counts, lengths, heads = block.counts.copy(), block.lengths.copy(), block.heads.copy()
    offsets, tokens = tokens_of(block)
    kept = np.ones(len(tokens), bool)
    for row, span, natural in zip(suspects, spans, single, strict=True):
        if not natural:
            repeats = np.sort(counts[span])[sizes[row] // 4]
            counts[span] = np.maximum(counts[span] / repeats, 1)
            lengths[row], heads[row] = counts[span].sum(), heads[row] % sizes[row]
            last_new = np.unique(tokens[offsets[row] : offsets[row + 1]], return_index=True)[
                1
            ].max()
            kept[offsets[row] + max(last_new + 1, int(lengths[row])) : offsets[row + 1]] = False
    cut = arrays.offsets_of(kept)[offsets], tokens[kept]
    return replace(block, counts=counts, lengths=lengths, heads=heads, tokens=cut)
