"""How like a document is to what the vocabulary says of a class: definitions and scope notes."""

from collections.abc import Mapping

import numpy as np

from echosql.methods.echo.ranked.index import Index
from echosql.methods.echo.ranked.inputs import Batch
from echosql.methods.echo.ranked.source import Account, Column, Shortlist, Source
from echosql.methods.echo.ranked.vectors import Vectors
from echosql.runtime import arrays
from echosql.types import Array

BUDGET = 4000


class Descriptions(Source):
    """The cosine of tf-idf vectors, in which a word that many descriptions have counts less."""

    name = "descriptions"
    columns = frozendict(description=Column(gap=True), description_alone=Column())
    prior = frozendict(description=(5.9, 4.0), description_alone=(4.6, 4.0))
    share, turn = 12, 40

    def applies(self) -> bool:
        return len(self.inputs.class_texts.descriptions.block.terms) > 0

    def fit(self) -> None:
        texts, space = self.inputs.class_texts.descriptions, self.inputs.space
        offsets, features, weights = space.vectors(texts.block, space.named)
        owners = texts.classes[arrays.rows_of(offsets)].astype(np.int64)
        keys, places = np.unique(owners << 32 | features, return_inverse=True)
        owners, features = keys >> 32, keys.astype(np.int32)
        spread = np.log1p(len(np.unique(owners)) / np.bincount(features)[features])
        weights = np.bincount(places, weights) * spread
        weights /= np.sqrt(np.bincount(owners, weights**2))[owners]
        offsets = arrays.offsets_of(np.bincount(owners, minlength=self.n_classes))
        rows = Vectors(offsets, features, weights.astype(np.float32))
        self.index = Index(rows, space.size, BUDGET, self.inputs.runner)

    def offer(self, batch: Batch, n: int, earlier: Array) -> Array:
        return self.index.nearest(batch.vectors, n)

    def tail(self, batch: Batch, n: int) -> Array:
        return self.index.ranked(batch.vectors)[:, :n]

    def fill(self, batch: Batch, shortlist: Shortlist, out: Array, row: int) -> None:
        out[:, row] = self.index.rescore(batch.vectors, shortlist.classes)[0]
        out[:, row + 1] = out[:, row] / (1 + shortlist.sizes)

    def explain(self, batch: Batch, target: int, values: Mapping[str, float]) -> Account:
        if not (cosine := values.get("description")):
            return Account("")
        sentence = f"The text shares words with its description (similarity {cosine:.2f})"
        return Account(sentence, {"description": cosine})
