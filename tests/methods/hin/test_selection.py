import numpy as np
import pytest
from scipy.sparse import csr_array

from echosql.kernels.nibble import conductances, personalised_pagerank
from echosql.methods.hin.paths.meta_paths import MetaPath
from echosql.methods.hin.paths.selection import laplacian_scores, nibble, nibbled


def two_cliques():
    graph = np.kron(np.eye(2), np.ones((6, 6))) - np.eye(12)
    graph[5, 6] = graph[6, 5] = 0.5
    return graph


def rows(graph):
    sparse = csr_array(graph)
    return sparse.indptr.astype(np.int64), sparse.indices, sparse.data, graph.sum(axis=1)


def test_pushing_approaches_the_pagerank_of_the_lazy_walk():
    graph, start, teleport = two_cliques(), np.eye(12)[0], 0.15
    walk = (np.eye(12) + graph / graph.sum(axis=1)[:, None]) / 2
    exact = np.linalg.solve(np.eye(12) - (1 - teleport) * walk.T, teleport * start)
    found = personalised_pagerank(*rows(graph), start.copy(), teleport, 1e-10)
    assert found == pytest.approx(exact, abs=1e-8)


def test_the_sweep_gives_each_prefix_its_conductance():
    graph, order = two_cliques(), np.random.default_rng(0).permutation(12)
    wanted = [
        graph[np.ix_(order[:size], order[size:])].sum()
        / min(graph[order[:size]].sum(), graph[order[size:]].sum())
        for size in range(1, 12)
    ]
    assert conductances(*rows(graph), order, graph.sum()) == pytest.approx([*wanted, np.inf])


def test_nibble_stops_at_the_bottleneck():
    assert sorted(nibble(csr_array(two_cliques()), np.array([1]), 0.15, 1e-7)) == list(range(6))


def test_nibble_cuts_a_path_down_to_the_part_near_the_documents():
    path = MetaPath.mirrored("D-a-a-a-D", "mirrored", *np.nonzero(two_cliques()))
    counts = csr_array(np.eye(12)[:3])
    kept = nibbled(path, counts, 0.15, 1e-7)
    assert set(kept.sources) == set(kept.middles) == set(range(6))


def test_laplacian_scores_follow_the_definition():
    random = np.random.default_rng(0)
    table = random.normal(size=(20, 4))
    table[:, 0] += np.repeat([0, 9], 10)
    table[:, 3] = 1
    distances = np.linalg.norm(table[:, None] - table, axis=2)
    nearest = distances.argsort(axis=1)[:, 1:6]
    widths = np.median(np.take_along_axis(distances, nearest, axis=1), axis=1) + 1e-6
    graph = np.zeros((20, 20))
    for one, others in enumerate(nearest):
        for other in others:
            weight = np.exp(-(distances[one, other] ** 2) / (2 * widths[one] * widths[other]))
            graph[one, other] = graph[other, one] = weight
    degrees = np.diag(graph.sum(axis=1))
    centred = (table - np.average(table, axis=0, weights=degrees.diagonal())).T[:3]
    wanted = [f @ (degrees - graph) @ f / (f @ degrees @ f) for f in centred]
    found = laplacian_scores(table, 5)
    assert found == pytest.approx([*wanted, 1])
    assert found.argmin() == 0
