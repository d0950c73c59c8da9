"""Weighs meta-paths by Laplacian score, and prunes them by PageRank-Nibble."""

from dataclasses import replace

import numpy as np
from scipy.sparse import block_array, csr_array
from sklearn.neighbors import NearestNeighbors

from echosql.kernels import nibble as kernels
from echosql.methods.hin import tables
from echosql.methods.hin.paths.features import idf
from echosql.methods.hin.paths.meta_paths import MetaPath, incidence
from echosql.methods.hin.settings import PathSettings
from echosql.types import Array

NEIGHBOURS = 50
MOST_DOCUMENTS = 3_000


def laplacian_scores(table: Array, neighbours: int) -> Array:
    """For each column f, f̃ᵀLf̃ / f̃ᵀDf̃ on the graph of the rows' nearest neighbours.

    Low is good: like rows then agree on the column. A constant column scores 1.
    """
    size = len(table)
    if neighbours < 1:
        return np.ones(table.shape[1])
    distances, nearest = NearestNeighbors(n_neighbors=neighbours).fit(table).kneighbors()
    widths = np.median(distances, axis=1) + 1e-6
    closeness = np.exp(-(distances**2) / (2 * widths[:, None] * widths[nearest]))
    rows = np.repeat(np.arange(size), neighbours)
    graph = tables.entries(rows, nearest.ravel(), closeness.ravel(), (size, size))
    graph = graph.maximum(graph.T)
    degrees = graph.sum(axis=1)
    centred = table - degrees @ table / degrees.sum()
    spread = degrees @ centred**2
    agreement = (centred * (graph @ centred)).sum(axis=0)
    scores: Array = 1 - agreement * tables.inverse(np.where(spread > 1e-12, spread, 0))
    return scores


def best_paths(paths: list[MetaPath], counts: csr_array, wanted: int, seed: int) -> list[MetaPath]:
    """The paths of lowest Laplacian score L, each with the weight 1 - L."""
    if not paths or not wanted:
        return []
    rows = np.sort(np.random.default_rng(seed).permutation(counts.shape[0])[:MOST_DOCUMENTS])
    # Where every document is every other's neighbour, no path scores better than chance.
    neighbours = min(NEIGHBOURS, len(rows) // 3)
    scores = laplacian_scores(incidence(paths, counts[rows]).toarray(), neighbours)
    return [
        replace(paths[at], weight=1 - scores[at], laplacian_score=scores[at])
        for at in np.argsort(scores, kind="stable")[:wanted]
        if scores[at] < 1
    ]


def nibble(graph: csr_array, seeds: Array, teleport: float, epsilon: float) -> Array:
    """PageRank-Nibble: the nodes of a compact subgraph round the ``seeds``.

    Nodes are sorted by personalised PageRank over degree, and cut where conductance is least.
    """
    degrees = graph.sum(axis=1)
    residual = np.zeros(len(degrees))
    residual[seeds] = degrees[seeds] / (degrees[seeds].sum() or 1)
    rows = (graph.indptr.astype(np.int64), graph.indices.astype(np.int32), graph.data, degrees)
    rank = kernels.personalised_pagerank(*rows, residual, teleport, epsilon)
    reached = np.flatnonzero(rank)
    order: Array = reached[np.argsort(-rank[reached] / degrees[reached], kind="stable")]
    if not len(order):
        return order
    return order[: kernels.conductances(*rows, order, degrees.sum()).argmin() + 1]


def nibbled(path: MetaPath, counts: csr_array, teleport: float, epsilon: float) -> MetaPath:
    """The path within the compact subgraph that Nibble finds round the documents."""
    n_documents, n_nodes = counts.shape
    starts = np.zeros(n_nodes)
    starts[path.sources] = 1
    mentions = csr_array(counts.multiply(starts))
    links = path.only(path.sources != path.middles).matrix(n_nodes)
    graph = block_array([[None, mentions], [mentions.T, links.maximum(links.T)]], format="csr")
    graph.eliminate_zeros()
    kept = np.zeros(n_documents + n_nodes, bool)
    kept[nibble(graph, np.arange(n_documents), teleport, epsilon)] = True
    return path.only(kept[n_documents + path.sources] & kept[n_documents + path.middles])


def as_set(paths: list[MetaPath], counts: csr_array, settings: PathSettings) -> list[MetaPath]:
    """The paths, pruned by Nibble and weighted by idf if the settings ask for that."""
    if settings.nibble:
        limits = settings.nibble_teleport, settings.nibble_epsilon
        paths = [path if path.kind == "words" else nibbled(path, counts, *limits) for path in paths]
    return with_idf(paths, counts) if settings.weighting == "tfidf" else paths


def with_idf(paths: list[MetaPath], counts: csr_array) -> list[MetaPath]:
    """The paths with each step weighted by the rarity of the node that it starts from."""
    rarity = idf(counts)
    return [path.scaled(rarity[path.sources]) for path in paths]
