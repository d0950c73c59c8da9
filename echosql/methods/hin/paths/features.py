"""Turns a document's counts of words and entities into counts of walks along meta-paths.

A walk between two documents is cut at its middle node. Each document's half is a feature, so the
number of walks between two documents is the inner product of their features.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from echosql.methods.hin import tables
from echosql.methods.hin.paths.meta_paths import MetaPath, least_documents
from echosql.methods.hin.settings import KnowSimSettings, NetworkSettings, PathSettings
from echosql.runtime import arrays
from echosql.store.steps import Store, as_table
from echosql.types import Array

ANY_DOCUMENT = -1
"""The middle of a link feature, which counts whole walks to any training document."""
BLOCK = 4096


def damped(counts: csr_array) -> csr_array:
    """1 + ln(count), continued below 1 by its tangent for real-valued features."""
    values = counts.data.astype(np.float64)
    return tables.with_values(counts, np.minimum(values, 1) + np.log(values.clip(1)))


def idf(counts: csr_array) -> Array:
    """ln((1 + N) / (1 + df)) + 1 for each node."""
    rarity: Array = np.log((1 + counts.shape[0]) / (1 + tables.frequencies(counts))) + 1
    return rarity


@dataclass(frozen=True)
class Form:
    """How walks are counted."""

    damped: bool
    """Whether a count n enters as 1 + ln n."""
    unit: bool
    """Whether each path's features are scaled to unit length, which makes its kernel a cosine."""

    @staticmethod
    def of(settings: NetworkSettings) -> Form:
        if not isinstance(settings, PathSettings):
            return Form(damped=True, unit=True)
        tfidf = settings.weighting == "tfidf"
        if isinstance(settings, KnowSimSettings):
            return Form(tfidf, settings.normalise == "path")
        return Form(tfidf, tfidf)


@dataclass(frozen=True)
class Features:
    """A feature is a meta-path and one of its middle nodes."""

    form: Form
    names: list[str]
    """This and the next four fields have a value for each path."""
    kinds: list[str]
    weights: Array
    laplacian_scores: Array
    """NaN for a path that was not chosen by its score."""
    n_documents: Array
    path_ids: Array
    """Each feature's path."""
    middles: Array
    """Each feature's middle node, or ``ANY_DOCUMENT``."""
    forth: csr_array
    """nodes × features: the worth of the step from a node to a middle node."""
    back: csr_array
    """The same for the second half of a walk. It differs from ``forth`` only on odd paths."""

    @staticmethod
    def of(paths: list[MetaPath], counts: csr_array, form: Form) -> Features:
        """A feature for each middle node that enough documents reach, of documents × nodes."""
        steps = arrays.offsets_of(np.array([len(path.sources) for path in paths]))
        each = ((path.sources, path.middles, path.forth, path.back) for path in paths)
        sources, middles, forth, back = map(np.concatenate, zip(*each, strict=True))
        keys = (arrays.rows_of(steps).astype(np.int64) << 32) | (middles - ANY_DOCUMENT)
        keys, columns = np.unique(keys, return_inverse=True)
        path_ids, middles = keys >> 32, (keys & 0xFFFFFFFF) + ANY_DOCUMENT
        shape = (counts.shape[1], len(keys))
        # The model holds 32-bit weights, and must score as it did in training.
        forth, back = (
            tables.entries(sources, columns, worth.astype(np.float32), shape).astype(np.float64)
            for worth in (forth, back)
        )
        reach, touched = np.zeros(len(keys), np.int64), np.zeros(len(paths), np.int64)
        in_path = tables.sparse(np.arange(len(keys) + 1), path_ids, np.ones(len(keys)), len(paths))
        for start in range(0, counts.shape[0], BLOCK):
            reached = counts[start : start + BLOCK] @ back
            reach += tables.frequencies(reached)
            touched += tables.frequencies(reached @ in_path)
        kept = np.flatnonzero(reach >= least_documents(counts))
        return Features(
            form,
            [path.name for path in paths],
            [path.kind for path in paths],
            np.array([path.weight for path in paths]),
            np.array([path.laplacian_score for path in paths], np.float64),
            touched,
            path_ids[kept],
            middles[kept],
            forth[:, kept],
            back[:, kept],
        )

    def __len__(self) -> int:
        return len(self.path_ids)

    @cached_property
    def is_link(self) -> Array:
        """Whether each feature is a link feature."""
        links: Array = self.middles == ANY_DOCUMENT
        return links

    def inputs(self, counts: csr_array) -> csr_array:
        """The counts as they enter the walks."""
        return damped(counts) if self.form.damped else counts

    def halves(self, counts: csr_array) -> tuple[csr_array, csr_array]:
        """documents × features, forth and back: a path's count matrix is forth · backᵀ."""
        inputs = self.inputs(counts)
        forth = inputs @ self.forth
        back = inputs @ self.back if "odd" in self.kinds else forth
        if self.form.unit:
            squares = np.bincount(self._cells(back), back.data**2, self._n_cells(back))
            scales = tables.inverse(np.sqrt(squares))
            for half in (forth,) if back is forth else (forth, back):
                half.data *= np.where(self.is_link[half.indices], 1, scales[self._cells(half)])
        links = self.is_link[forth.indices]
        forth.data[links] = np.log1p(forth.data[links])
        return forth, back

    def _n_cells(self, half: csr_array) -> int:
        return int(half.shape[0] * len(self.names))

    def _cells(self, half: csr_array) -> Array:
        """For each entry, its document and its path, as one number."""
        rows = arrays.rows_of(half.indptr).astype(np.int64)
        cells: Array = rows * len(self.names) + self.path_ids[half.indices]
        return cells

    def values(self, counts: csr_array) -> csr_array:
        """The features of documents × nodes, as documents × features."""
        return self.halves(counts)[0]

    def save(self, store: Store) -> None:
        paths = as_table(
            path_id=np.arange(len(self.names)),
            meta_path=arrays.strings(self.names),
            kind=arrays.strings(self.kinds),
            weight=self.weights,
            laplacian_score=self.laplacian_scores,
            n_documents=self.n_documents,
        )
        store.execute(
            "INSERT INTO stored_meta_paths BY NAME "
            "SELECT * REPLACE (nullif(laplacian_score, 'nan') AS laplacian_score) FROM paths",
            paths=paths,
        )
        forth, worths = self.forth.tocsc(), {}
        if "odd" in self.kinds:
            worths["back"] = arrays.arrow_lists(forth.indptr, self.back.tocsc().data)
        store.insert(
            "stored_features",
            feature_id=np.arange(len(self)),
            path_id=self.path_ids,
            middle=self.middles,
            sources=arrays.arrow_lists(forth.indptr, forth.indices),
            forth=arrays.arrow_lists(forth.indptr, forth.data),
            **worths,
        )

    @staticmethod
    def load(store: Store, n_nodes: int, form: Form) -> Features:
        paths = tables.numbered(store, "stored_meta_paths", "path_id")
        rows = tables.numbered(store, "stored_features", "feature_id")
        middles = arrays.flat(rows["middle"], np.int64)
        arrays.within(middles - ANY_DOCUMENT, n_nodes - ANY_DOCUMENT, "the features' nodes")
        forth = back = tables.read_sparse(rows["sources"], rows["forth"], n_nodes).T.tocsr()
        if "odd" in paths["kind"].to_pylist():
            back = tables.read_sparse(rows["sources"], rows["back"], n_nodes).T.tocsr()
        tables.require((forth.data >= 0).all() and len(paths), "the meta-paths")
        return Features(
            form,
            paths["meta_path"].to_pylist(),
            paths["kind"].to_pylist(),
            tables.finite(paths["weight"]),
            np.array(paths["laplacian_score"].to_pylist(), np.float64),
            arrays.flat(paths["n_documents"], np.int64),
            arrays.within(arrays.flat(rows["path_id"], np.int64), len(paths), "the meta-paths"),
            middles,
            forth,
            back,
        )
