"""The most similar training documents, and the classes that they vote for."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from echosql.kernels import evidence as kernels
from echosql.kernels.neighbours import vote
from echosql.methods.echo.explain import MOST_SIMILAR
from echosql.methods.echo.ranked.index import MOST, Index
from echosql.methods.echo.ranked.inputs import Batch
from echosql.methods.echo.ranked.source import Account, Column, Shortlist, Source
from echosql.methods.echo.ranked.state import Arrays, Saved
from echosql.runtime.budget import Size
from echosql.runtime.runner import PerThread
from echosql.types import Array, Change


class Neighbours(Source):
    """A neighbour's vote is the square of its cosine over that of the nearest."""

    name = "neighbours"
    columns = frozendict(
        nearest=Column(0.1, relative=True),  # The cosine with the class's nearest member.
        votes=Column(3e-3, relative=True),
        most_covered=Column(0.5),  # The greatest share of a member that the text meets.
        neighbours=Column(1),
        near_votes=Column(0.25),  # Votes cubed.
        shared_votes=Column(0.25),  # Votes divided among each neighbour's classes.
        covered_votes=Column(0.02),
        covering_votes=Column(0.02),  # By the share of the text that each member meets.
        vote_share=Column(0.02),
    )
    prior = frozendict(shared_votes=(0.16, 1.6), covering_votes=(0.0, 0.5))
    typical = ("nearest", "covering_votes", "covered_votes")
    defaults = frozendict(neighbours=48)
    share, turn, needs_documents = 28, 60, True

    @classmethod
    def memory(cls, size: Size) -> int:
        """The documents' vectors and their index."""
        return 16 * min(5 * size.entries // 2, max(20_000_000, 48 * size.documents))

    def fit(self) -> None:
        inputs, n = self.inputs, self.n_classes + 1
        self.vectors = inputs.vectors
        self.labelled, self.k = self.corpus.labelled, max(self.count("neighbours", MOST), 1)
        self._trust = None
        if (inputs.weights != 1).any():
            self._trust = (inputs.weights / inputs.weights.max()) ** 0.25
        room = (min(inputs.settings.shortlist, n) + 1) * kernels.VOTES
        self._scratch = PerThread(
            lambda: (
                (np.zeros(n, np.float32), np.empty(n, np.int32), np.empty(n, np.int32)),
                (np.zeros(n, np.int32), np.zeros(room, np.float32)),
            )
        )

    @cached_property
    def index(self) -> Index:
        inputs = self.inputs
        # A search walks more postings in a larger corpus, where their lists are longer.
        budget = min(3000 + inputs.n_labelled // 80, 5000)
        return Index(self.vectors, inputs.space.size, budget, inputs.runner)

    def ready(self) -> None:
        _ = self.index

    def update(self, saved: Saved, change: Change) -> Arrays:
        return {}

    def offer(self, batch: Batch, n: int, earlier: Array) -> Array:
        leaving: tuple[Array, ...] = ()
        if batch.held_out:
            groups = self.inputs.groups.numbers
            leaving = groups, groups[batch.held_out.numbers]
        rows = self.index.nearest(batch.vectors, self.k, *leaving)
        similarities, covers = self.index.rescore(batch.vectors, rows)
        trusted = similarities if self._trust is None else similarities * self._trust[rows]
        batch.notes[self.name] = rows, trusted, covers, similarities
        offers = np.empty((len(batch), n), np.int32)
        vote(rows, trusted, self.labelled, self._scratch.mine[0], offers)
        return offers

    def fill(self, batch: Batch, shortlist: Shortlist, out: Array, row: int) -> None:
        found, scratch = batch.notes[self.name][:3], self._scratch.mine[1]
        kernels.neighbourhood(shortlist.classes, found, self.labelled, *scratch, out, row)

    def explain(self, batch: Batch, target: int, values: Mapping[str, float]) -> Account:
        (offsets, classes), (rows, _, _, cosines) = self.labelled, batch.notes[self.name]
        order = [at for at in np.argsort(-cosines[0], kind="stable") if rows[0, at] >= 0]
        own = [target in classes[offsets[row] : offsets[row + 1]] for row in rows[0, order]]
        similar: list[dict[str, object]] = [
            {"id": self.corpus.ids[int(rows[0, at])].as_py(), "similarity": float(cosines[0, at])}
            for at in np.array(order, int)[own][:MOST_SIMILAR]
        ]
        sentence = ""
        if n := min(len(own), 10):
            count = sum(own[:n])
            sentence = f"It labels {count or 'none'} of the {n} most similar training documents" + (
                ", the nearest among them" if own[0] and 1 < count < n else ""
            )
        return Account(sentence, tables={"similar_documents": similar})
