"""Finds classes' names as phrases in running text, with their count, place and spread."""

from collections.abc import Mapping
from copy import copy
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echosql.corpus import Corpus, blocks
from echosql.corpus.tokens import Words, word_keys
from echosql.kernels import mentions as kernels
from echosql.kernels.shortlist import pick
from echosql.learning.phrases import Matches, Phrases
from echosql.methods.echo.ranked.inputs import Batch, tokens_of
from echosql.methods.echo.ranked.source import Account, Column, Shortlist, Source
from echosql.methods.echo.ranked.state import Arrays, Saved
from echosql.runtime import arrays
from echosql.runtime.runner import zeros_per_thread
from echosql.types import Array, Block, Change

MOST_CLASSES = 32
"""A phrase that names more classes, such as "Other", says nothing."""
MOST_DOCUMENTS, MOST_TOKENS = 60_000, 2_000_000
"""How often a name is found, and right, is counted in a sample of this size."""


def spellings(corpus: Corpus, unknown: Words, numbers: Array) -> pa.Array:
    """Words by their numbers in a block: the model's terms, and after them the ``unknown``."""
    words = [corpus.terms.cast(pa.large_string()), arrays.arrow_strings(*unknown)]
    return arrays.whole(pa.chunked_array(words).take(arrays.arrow(numbers)))


class Mentions(Source):
    """Words match by their lemmas, where the model uses lemmas.

    A class's score is count^0.7 × (1.5 - first place) × words in the name ÷ classes of that name,
    less for a very short name. Training scales it by how often the class was right when found.
    """

    name = "phrases"
    columns = frozendict(
        phrase=Column(0.01, relative=True),
        phrase_found=Column(),
        phrase_count=Column(),  # From 0 for one mention towards 1.
        phrase_early=Column(),
        phrase_spread=Column(),  # From the first mention to the last, as a share of the text.
        phrase_free=Column(),  # The share of mentions that are not inside a longer name.
        phrase_links=Column(),  # Broader, narrower and related classes that are mentioned too.
        phrase_words=Column(),  # Of the name. This and the rest are logarithms.
        phrase_letters=Column(),
        phrase_specific=Column(),  # Less for a name of one word, the more names have that word.
        phrase_rarity=Column(),  # Less, the more documents mention the class.
        phrase_precision=Column(),  # Its odds of being right when found, over the usual odds.
    )
    prior = frozendict(
        phrase=(0.05, 0.6),
        phrase_count=(0.0, 0.7),
        phrase_specific=(0.0, 0.43),
        phrase_rarity=(2.0, 1.05),
        phrase_precision=(0.3, 0.3),
        phrase_links=(0.2, 0.3),
    )
    defaults = frozendict(short_name=6, smoothing=3, unfaithful=0.1)
    share, turn, needs_tokens = 8, 20, True

    def applies(self) -> bool:
        return len(self.inputs.class_texts.phrases.block.terms) > 0

    def fit(self) -> None:
        # The fewer classes have examples, the more of the shortlist must come from here.
        self.constants["offers"] = round(
            self.share + 48 * np.mean(self.corpus.class_sizes == 0) ** 2
        )
        self._prepare()
        _ = self._observed  # Now, while the documents are still in memory.

    def _prepare(self) -> None:
        """Index the names, and know nothing yet of how reliable each is."""
        texts, space = self.inputs.class_texts.phrases, self.inputs.space
        self._keys = self._word_keys(space.known)
        offsets, tokens = tokens_of(texts.block)
        keys = np.append(self._keys, self._word_keys(space.named))[tokens]
        self.phrases = Phrases(offsets, keys)
        pairs = self.phrases.numbers.astype(np.int64) << 32 | texts.classes
        pairs, names = np.unique(pairs, return_index=True)
        names = names[pairs >= 0]
        sharing = np.bincount(self.phrases.numbers[names])[self.phrases.numbers[names]]
        names, sharing = names[sharing <= MOST_CLASSES], sharing[sharing <= MOST_CLASSES]
        words, letters = (
            np.diff(offsets)[names],
            arrays.flat(pc.utf8_length(texts.spelled), np.int64),
        )
        # A script without spaces says more with a letter, and takes more bytes for it.
        letters = (letters + arrays.flat(pc.binary_length(texts.spelled), np.int64))[names] / 2
        factors = (
            words / sharing * np.minimum(letters / max(self.constants["short_name"], 1), 1) ** 2
        )
        factors *= self._faithful(tokens[offsets[names]])
        spans = arrays.offsets_of(np.bincount(self.phrases.numbers[names], None, self.phrases.size))
        _, word, uses = np.unique(keys, return_inverse=True, return_counts=True)
        specific = np.where(words > 1, 1, 1 / uses[word[offsets[names]]])
        logs = np.log([words, letters.clip(4, 16) / 4, specific])
        facts = np.stack([factors + 1e-6, *logs], axis=1, dtype=np.float32)
        self._named, self._names, self._links = (
            (spans, texts.classes[names], facts),
            names,
            self._linked(),
        )
        self._slots = zeros_per_thread(self.n_classes + 1, np.int32)
        self._use(np.zeros((self.n_classes, 2), np.float32))

    def _faithful(self, words: Array) -> Array:
        """A factor for each of some words of names: low if its lemma begins otherwise.

        Such a name, like Finnish "oleva" or an acronym, has often been taken for a form of a far
        commoner word.
        """
        if not self.inputs.lemmas:
            return np.ones(len(words))
        used, places = np.unique(words, return_inverse=True)
        spelled = arrays.utf8(spellings(self.corpus, self.inputs.class_texts.unknown, used))
        same = word_keys(spelled, 0, 3) == word_keys(self.inputs.lemmas.of(spelled), 0, 3)
        return np.where(same, 1, self.constants["unfaithful"])[places]

    @staticmethod
    def _word_keys(pieces: Array) -> Array:
        return pieces[:, 0, 0].astype(np.uint64)

    def _linked(self) -> tuple[Array, Array]:
        """Each class's broader, narrower and related classes, as offsets and numbers."""
        labels, ends = self.corpus.labels, []
        for table in (self.corpus.edges, self.corpus.related):
            places = (
                pc.index_in(arrays.whole(end).cast(labels.type), labels)
                for end in table.columns[:2]
            )
            found = np.array(
                [
                    arrays.flat(
                        pc.coalesce(it, arrays.arrow(np.array([-1], np.int32))[0]), np.int64
                    )
                    for it in places
                ]
            )
            ends.append(found[:, (found >= 0).all(axis=0)])
        first, second = np.hstack(ends)
        pairs = np.unique(np.append(first << 32 | second, second << 32 | first))
        return arrays.offsets_of(np.bincount(pairs >> 32, None, self.n_classes)), pairs.astype(
            np.int32
        )

    def _use(self, reliability: Array) -> None:
        """``reliability`` has each class's last two columns."""
        factors = np.exp((0.5 * reliability[:, :1] + 0.5 * reliability[:, 1:]).clip(-20, 20))
        self._of_class = np.hstack([factors, reliability]).astype(np.float32)

    def _match(self, block: Block, unknown: Array) -> Matches:
        offsets, tokens = tokens_of(block)
        keys = np.empty(len(tokens), np.uint64)
        kernels.word_keys(tokens, self._keys, unknown, keys)
        return self.phrases.find(offsets, keys)

    def _summarise(self, block: Block, unknown: Array) -> tuple[Array, Array, Array]:
        """Offsets by document, the classes mentioned, and their columns."""
        matches, spans = self._match(block, unknown), self._named[0]
        room = int((spans[matches.phrases + 1] - spans[matches.phrases]).sum())
        out = (
            np.empty(len(block) + 1, np.int64),
            np.empty(room, np.int32),
            np.empty((room, len(self.columns)), np.float32),
        )
        shared = self._named, self._of_class, self._links, self._slots.mine
        kernels.summarise(tokens_of(block)[0], matches[:], *shared, out)
        return out

    def _sample(self) -> Array:
        """One document of each of the first groups, labelled groups first."""
        inputs = self.inputs
        rows = np.append(inputs.groups.leaders, np.flatnonzero(~inputs.is_labelled))[
            :MOST_DOCUMENTS
        ]
        lengths = self.corpus.documents.lengths[rows]
        chosen: Array = np.sort(rows[np.cumsum(lengths) - lengths < MOST_TOKENS])
        return chosen

    @cached_property
    def _observed(self) -> tuple[Array, Array, Array]:
        """For each class found in each document of the sample: the document, the class, and whether
        it is right."""
        inputs, rows = self.inputs, self._sample()

        def observe(start: int) -> tuple[Array, Array, Array]:
            block = blocks.cut(documents, start, min(start + 2048, len(rows)))
            offsets, classes, _ = self._summarise(block, inputs.space.named)
            owners, classes = arrays.rows_of(offsets), classes[: offsets[-1]]
            own = arrays.rows_of(block.class_offsets).astype(np.int64) << 32 | block.classes
            right = np.isin(owners.astype(np.int64) << 32 | classes, own, assume_unique=True)
            return rows[start + owners], classes, right

        documents = inputs.with_tokens(rows)
        found = zip(*inputs.runner.map(observe, range(0, max(len(rows), 1), 2048)), strict=True)
        first, second, third = map(np.concatenate, found)
        return first, second, third

    def trained_on(self, usable: Array) -> Self:
        documents, classes, right = self._observed
        fitted, used, smoothing = copy(self), usable[documents], self.constants["smoothing"]
        judged = used & self.inputs.is_labelled[documents]
        found, tried, hits = (
            np.bincount(classes[it], None, self.n_classes) for it in (used, judged, judged & right)
        )
        usual = (hits.sum() + 1) / (tried.sum() + 5)
        # The usual precision counts as about ``smoothing`` mentions, or as one right mention.
        prior = max(smoothing, 0.5 / usual)
        odds = (hits + prior * usual) / (tried - hits + prior * (1 - usual)) * (1 - usual) / usual
        rarity = -np.log1p(found / (1 + 0.01 * len(np.unique(documents[used])) + smoothing))
        fitted._use(np.stack([rarity, np.log(odds)], axis=1))
        return fitted

    def save(self) -> Arrays:
        return {"reliability": self._of_class[:, 1:]}

    def load(self, saved: Saved) -> None:
        self._prepare()
        self._use(saved.by_class("reliability", self.n_classes, 2))

    def update(self, saved: Saved, change: Change) -> Arrays:
        return {}

    def offer(self, batch: Batch, n: int, earlier: Array) -> Array:
        listed = batch.notes[self.name] = self._summarise(batch.block, batch.unknown)
        offers, scratch = (
            np.empty((len(batch), n), np.int32),
            np.empty((2, len(listed[1]) + 1), np.int32),
        )
        kernels.best(listed, scratch, offers)
        return offers

    def fill(self, batch: Batch, shortlist: Shortlist, out: Array, row: int) -> None:
        pick(
            batch.notes[self.name], len(self.columns), shortlist.classes, self._slots.mine, out, row
        )

    def explain(self, batch: Batch, target: int, values: Mapping[str, float]) -> Account:
        block, (spans, classes, _) = batch.block, self._named
        tokens, spelled = tokens_of(block)[1], self.inputs.class_texts.phrases.spelled
        own = np.flatnonzero(classes == target)
        names = dict(
            zip(arrays.rows_of(spans)[own].tolist(), self._names[own].tolist(), strict=True)
        )
        rows: list[dict[str, object]] = []
        marked: list[str] = []
        for phrase, start, length in zip(
            *(it.tolist() for it in self._match(block, batch.unknown)[1:]), strict=True
        ):
            if phrase in names:
                found = spellings(
                    self.corpus, block.unknown, tokens[start : start + length]
                ).to_pylist()
                rows.append(
                    {
                        "name": spelled[names[phrase]].as_py(),
                        "as": " ".join(found),
                        "token": start + 1,
                    }
                )
                marked += found
        if not rows:
            return Account("")
        name, form, times = str(rows[0]["name"]), rows[0]["as"], len(rows)
        sentence = f'The text has its name "{name}"' + (
            f' (as "{form}")' if form != name.casefold() else ""
        )
        sentence += f" {times} times" if times > 1 else ""
        facts: dict[str, object] = {"mentions": times}
        return Account(
            sentence, facts, {"matches": rows[:20]}, dict.fromkeys(marked, 1 / len(set(marked)))
        )
