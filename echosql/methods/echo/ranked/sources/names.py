"""How much of a class's name is among a document's words, in any order, whole or in pieces."""

from collections.abc import Mapping

import numpy as np

from echosql.kernels import evidence as kernels
from echosql.methods.echo.ranked.index import Index
from echosql.methods.echo.ranked.inputs import Batch
from echosql.methods.echo.ranked.source import Account, Column, Shortlist, Source
from echosql.methods.echo.ranked.state import Arrays, Saved
from echosql.runtime import arrays
from echosql.runtime.runner import zeros_per_thread
from echosql.types import Array, Change

BUDGET = 2000
"""The postings that a search among names walks."""


class Names(Source):
    """Each word of a name has a share, by its idf. A column sums the shares of the words met."""

    name = "names"
    columns = frozendict(
        name_early=Column(gap=True),
        name_match=Column(),  # A whole word counts 1, both its ends 0.8, and one end 0.5.
        name_exact=Column(),
        name_stem=Column(),
        name_tail=Column(),
        name_head=Column(),  # Met in the first line.
        name_often=Column(),
        name_late=Column(),
        name_adjacent=Column(),
        name_whole=Column(),
        name_rarity=Column(),  # These four describe the name that matched best.
        name_rarest=Column(),
        name_words=Column(),
        name_synonym=Column(),
        name_alone=Column(),  # The match of a class without examples.
    )
    prior = frozendict(
        name_stem=(3.4, 1.75),
        name_head=(2.9, 1.25),
        name_match=(1.4, 0.0),
        name_early=(2.3, 0.0),
        name_early_gap=(0.0, 1.5),
        name_adjacent=(0.0, 0.6),
    )
    share, turn = 12, 30

    def applies(self) -> bool:
        return len(self.inputs.class_texts.names.block.terms) > 0

    def fit(self) -> None:
        names, space = self.inputs.class_texts.names, self.inputs.space
        block, self.classes = names.block, np.append(names.classes, -1).astype(np.int32)
        self.index = Index(
            space.vectors(block, space.named), space.size, BUDGET, self.inputs.runner
        )
        pieces = np.concatenate([space.known, space.named.reshape(-1, *space.known.shape[1:])])[
            block.terms
        ]
        owners, rarities = arrays.rows_of(block.offsets), pieces[:, 0, 1].view(np.float32)
        totals, rarest = np.bincount(owners, rarities, len(block)), np.zeros(len(block))
        np.maximum.at(rarest, owners, rarities.astype(np.float64))
        facts = [np.log1p(totals), rarest / 4, np.log1p(np.diff(block.offsets)), names.places > 0]
        self._names = (
            arrays.offsets_of(np.bincount(names.classes, minlength=self.n_classes)),
            block.offsets,
            np.ascontiguousarray(pieces[:, :, 0]),
            (rarities / totals[owners]).astype(np.float32),
            np.stack(facts, axis=1).astype(np.float32),
        )
        self._known = space.known
        self._positions = zeros_per_thread(space.size + 1, np.int32)

    def update(self, saved: Saved, change: Change) -> Arrays:
        return {}

    def offer(self, batch: Batch, n: int, earlier: Array) -> Array:
        return self.classes.take(self.index.nearest(batch.vectors, n))

    def tail(self, batch: Batch, n: int) -> Array:
        return self.classes.take(self.index.ranked(batch.vectors)[:, : 4 * n])

    def fill(self, batch: Batch, shortlist: Shortlist, out: Array, row: int) -> None:
        block, positions = batch.block, self._positions.mine
        words = block.offsets, block.terms, block.counts, block.heads
        kernels.match_names(
            shortlist[:2], words, self._known, batch.unknown, self._names, positions, out, row
        )

    def explain(self, batch: Batch, target: int, values: Mapping[str, float]) -> Account:
        if not values:
            return Account("")
        match, exact = values["name_match"], values["name_exact"]
        amount = (
            "All the words" if exact > 0.999 else "Some words" if exact else "Parts of the words"
        )
        sentence = (
            f"{amount} of its name are in the text" if match else "Its name is not in the text"
        )
        return Account(sentence, {"name_match": match})
