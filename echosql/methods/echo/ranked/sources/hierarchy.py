"""Lets a candidate draw on the ranker's first belief in its relatives."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echosql.kernels.ranker import relate
from echosql.methods.echo.ranked.inputs import Batch
from echosql.methods.echo.ranked.source import Account, Column, Shortlist, Source
from echosql.runtime import arrays
from echosql.runtime.runner import zeros_per_thread
from echosql.types import Array


class Relatives(Source):
    """A class with several parents goes with the one that sorts first.

    A branch is what shares an ancestor at most ``reach`` steps up, and below the top.
    """

    name = "hierarchy"
    columns = frozendict.fromkeys(("siblings", "cousins", "branch", "parent", "children"), Column())
    defaults = frozendict(reach=4)
    uses_beliefs = True

    def applies(self) -> bool:
        return super().applies() and len(self.corpus.edges) > 0

    def fit(self) -> None:
        edges = self.corpus.edges.sort_by([("parent", "descending")])
        ends = [arrays.whole(edges[end]).cast(pa.string()) for end in ("parent", "child")]
        nodes = pc.unique(pa.concat_arrays([self.corpus.labels.cast(pa.string()), *ends]))
        parents, children = (arrays.flat(pc.index_in(end, nodes), np.int32) for end in ends)
        up = np.full(len(nodes) + 1, -1, np.int32)
        up[children] = parents
        branch = own = np.append(np.arange(self.n_classes), -1)
        for _ in range(self.count("reach", 100)):
            branch = np.where(up[up[branch]] >= 0, up[branch], branch)
        parent, grandparent = up[own], up[up[own]]
        gives, takes = (
            (parent, grandparent, branch, own, parent),
            (parent, grandparent, branch, parent, own),
        )
        self.relatives = np.ascontiguousarray(np.array([gives, takes]).T + 1, np.uint32)
        """(classes and the padding, columns, 2): the node that a class gives its belief to, and
        the one that it takes from. Nodes count from 1, and 0 is none."""
        self._sums = zeros_per_thread(len(nodes) + 1, np.float32)

    def fill(self, batch: Batch, shortlist: Shortlist, out: Array, row: int) -> None:
        """Nothing is known yet of the other candidates."""

    def reconsider(self, beliefs: Array, classes: Array, out: Array, row: int) -> None:
        relate(beliefs, classes, self.relatives, self._sums.mine, out, row)

    def explain(self, batch: Batch, target: int, values: Mapping[str, float]) -> Account:
        likely = [name for name, root in values.items() if root > 0.3]
        if not likely:
            return Account("No class near it in the hierarchy suits the text")
        return Account(f"The text also suits its {' and '.join(likely[:2])} in the hierarchy")
