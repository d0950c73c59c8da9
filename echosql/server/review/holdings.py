"""The documents that a served model holds: in its file, and in corrections made since."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np
import pyarrow as pa

from echosql.api import pile
from echosql.corrections.journal import Correction
from echosql.formats.cells import truths
from echosql.server.version import Document, Version
from echosql.types import Documents

SEVERAL_SHARE = 0.1


class Stored:
    """What the app looks up in one model file. Get it by ``version.derived(Stored)``."""

    def __init__(self, version: Version) -> None:
        self.corpus = corpus = version.classifier.corpus
        self.rows: dict[str, int] = {id: row for row, id in enumerate(corpus.ids.to_pylist())}
        self.keys = pile.stored_keys(version.classifier)
        self.labelled = pile.is_labelled(corpus)
        self.labelled_keys = np.sort(self.keys[self.labelled])
        self.n_several = int((np.diff(corpus.labelled[0]) > 1).sum())
        """The documents that have more than one label."""
        self.n_random = int(truths(corpus.random).sum())
        log = corpus.corrections
        self.corrected: list[str] = log["id"].to_pylist()
        """The id of each correction's document, oldest first."""
        was = zip(self.corrected, log["was"].to_pylist(), strict=True)
        self.checked = {id for id, before in was if before == "labelled"}
        """Documents whose labels a person has looked at again."""
        self._pending_keys: dict[datetime, int] = {}

    def key_of(self, correction: Correction) -> int:
        """The ``pile.keys_of`` of a journalled correction's document."""
        if correction.id in self.rows:
            return int(self.keys[self.rows[correction.id]])
        if correction.time not in self._pending_keys:
            block = self.corpus.block_of_texts([correction.text])
            ids = pa.array([correction.id], pa.string())
            self._pending_keys[correction.time] = int(pile.keys_of(block, self.corpus, ids)[0])
        return self._pending_keys[correction.time]


class Holdings:
    """One version's documents by id. It is cheap to make."""

    def __init__(self, version: Version) -> None:
        self.version, self.stored = version, version.derived(Stored)
        self.corpus = self.stored.corpus
        self.pending = {one.id: one for one in version.pending if one.id is not None}
        """Each document's latest correction that the file lacks."""
        self.pending_keys = set(map(self.stored.key_of, version.pending))

    def __contains__(self, id: object) -> bool:
        return id in self.stored.rows or id in self.pending

    def labels(self, id: str) -> list[str]:
        if id in self.pending:
            return self.pending[id].labels
        (offsets, classes), row = self.corpus.labelled, self.stored.rows[id]
        numbers = classes[offsets[row] : offsets[row + 1]].tolist()
        return [self.corpus.labels[number].as_py() for number in numbers]

    def document(self, id: str) -> Documents:
        """As a batch of one. Where its text is not known, its terms stand in for it."""
        if id not in self.stored.rows:
            one = self.pending[id]
            batch = self.version.batch([Document(one.text, one.fields, vector=one.vector)])
            return batch.set_column(0, "id", pa.array([id]))
        batch = pile.stored_documents(self.corpus, np.array([self.stored.rows[id]]))
        if batch["text"].null_count:
            terms = self.version.classifier.excerpts(batch["id"], 1_000_000)
            batch = batch.set_column(2, "text", terms)
        return batch

    def excerpts(self, ids: Sequence[str], most: int) -> dict[str, str]:
        """The start of each document's text by its id, with an ellipsis where more follows."""
        held = [id for id in ids if id in self.stored.rows]
        texts = self.version.classifier.excerpts(pa.array(held, self.corpus.ids.type), most + 1)
        found = dict(zip(held, texts.to_pylist(), strict=True))
        whole = {id: found[id] if id in found else self.pending[id].text or "" for id in ids}
        return {id: it if len(it) <= most else it[:most].rstrip() + "…" for id, it in whole.items()}

    @property
    def n_labelled(self) -> int:
        stored, count = self.stored, len(self.stored.labelled_keys)
        keys = np.fromiter(self.pending_keys, np.uint64)
        return count + int((~pile.among(keys, stored.labelled_keys)).sum())

    @property
    def n_random(self) -> int:
        """The labelled documents that were drawn at random."""
        return self.stored.n_random + sum(bool(one.random) for one in self.version.pending)

    @property
    def usually_several(self) -> bool:
        """Whether a second label is common enough that a tick should not replace the first."""
        n = self.stored.n_several + sum(len(one.labels) > 1 for one in self.version.pending)
        return n > SEVERAL_SHARE * self.n_labelled

    @property
    def new_classes(self) -> list[str]:
        """Those that only journalled corrections have."""
        labels: list[str] = self.version.classifier.labels[len(self.corpus.labels) :].to_pylist()
        return labels

    def corrected(self) -> list[str | None]:
        """The id of each correction's document, oldest first."""
        return [*self.stored.corrected, *(one.id for one in self.version.pending)]

    def is_checked(self, id: str) -> bool:
        """Whether a person has confirmed or changed the labels that a document had."""
        return id in self.stored.checked or id in self.pending

    def n_corrections(self, id: str) -> int:
        return self.corrected().count(id)
