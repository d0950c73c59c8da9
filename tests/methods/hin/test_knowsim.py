"""KnowSim and the link features, against path instances that are listed one by one."""

from itertools import product

import numpy as np
import pytest
from scipy.sparse import csr_array

from echosql.methods.hin.learners.kernel import knowsim_paths
from echosql.methods.hin.learners.link import link_feature
from echosql.methods.hin.paths.features import Features, Form
from echosql.methods.hin.paths.knowsim import KnowSim
from echosql.methods.hin.paths.meta_paths import Network
from echosql.methods.hin.settings import KnowSimSettings

DOCUMENTS, WORDS, ENTITIES, DOMAINS = 7, 5, 9, ["a", "b", "c"]


class Random:
    def __init__(self, seed):
        random = np.random.default_rng(seed)
        shape = (DOCUMENTS, WORDS + ENTITIES)
        self.counts = random.integers(1, 4, shape) * (random.random(shape) < 0.35)
        self.counts[0] = 0
        self.domains = random.random((ENTITIES, len(DOMAINS))) < 0.2
        self.domains[np.arange(ENTITIES), random.integers(len(DOMAINS), size=ENTITIES)] = True
        self.triples = (random.random((ENTITIES, ENTITIES)) < 0.2) & ~np.eye(ENTITIES, dtype=bool)
        domains, triples = (csr_array(part.astype(float)) for part in (self.domains, self.triples))
        self.network = Network(np.ones(WORDS, bool), domains, DOMAINS, triples)
        self.sparse = csr_array(self.counts.astype(float))

    def nodes(self, kind):
        if kind == "W":
            return range(WORDS)
        return WORDS + np.flatnonzero(self.domains[:, DOMAINS.index(kind)])

    def linked(self, one, other):
        return self.triples[one - WORDS, other - WORDS] or self.triples[other - WORDS, one - WORDS]

    def instances(self, name):
        kinds = name.split("-")[1:-1]
        walks = {
            walk
            for way in (kinds, kinds[::-1])
            for walk in product(*map(self.nodes, way))
            if all(map(self.linked, walk, walk[1:]))
        }
        total = np.zeros((DOCUMENTS, DOCUMENTS))
        for walk, first, second in product(walks, range(DOCUMENTS), range(DOCUMENTS)):
            total[first, second] += self.counts[first, walk[0]] * self.counts[second, walk[-1]]
        return total

    def kernel(self, **given):
        settings = KnowSimSettings(**{"weighting": "counts", "path_weight": 1.0} | given)
        paths = knowsim_paths(self.network, self.sparse, settings)
        features = Features.of(paths, self.sparse, Form.of(settings))
        return paths, KnowSim(features, self.sparse)(self.sparse)


def share(above, below):
    return np.divide(above, below, out=np.zeros_like(above), where=below > 0)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("mirrored", "odd"), [(0, 0), (20, 0), (3, 20)])
def test_knowsim_is_the_share_of_path_instances(seed, mirrored, odd):
    network = Random(seed)
    paths, found = network.kernel(paths=mirrored, odd_paths=odd)
    assert (len(paths) > 1) == bool(mirrored)
    assert any(path.kind == "odd" for path in paths) == bool(odd)
    total = sum(path.weight * network.instances(path.name) for path in paths)
    assert found == pytest.approx(share(2 * total, np.add.outer(*[total.diagonal()] * 2)))


@pytest.mark.parametrize("seed", range(3))
def test_normalising_each_path_sums_cosines(seed):
    network = Random(seed)
    paths, found = network.kernel(normalise="path")
    wanted = 0
    for path in paths:
        total = network.instances(path.name)
        wanted += path.weight * share(total, np.sqrt(np.outer(*[total.diagonal()] * 2)))
    assert found == pytest.approx(wanted)


@pytest.mark.parametrize("seed", range(3))
def test_enumeration_misses_no_path_that_has_an_instance(seed):
    network = Random(seed)
    paths = network.network.mirrored_paths() + network.network.odd_paths(network.sparse)
    shapes = [(t,) for t in DOMAINS] + [(t, u, t) for t, u in product(DOMAINS, repeat=2)]
    shapes += [(t, u) for t, u in product(DOMAINS, repeat=2) if t <= u]
    names = {"-".join(["D", *shape, "D"]) for shape in shapes}
    assert {name for name in names if network.instances(name).any()} <= {p.name for p in paths}


@pytest.mark.parametrize("given", [{}, {"nibble": True}, {"weighting": "tfidf"}])
def test_only_odd_paths_make_the_kernel_indefinite(given):
    def least(odd):
        kernels = [Random(seed).kernel(odd_paths=odd, paths=2, **given)[1] for seed in range(6)]
        assert all(np.allclose(kernel, kernel.T) for kernel in kernels)
        return min(np.linalg.eigvalsh(kernel)[0] for kernel in kernels)

    assert least(0) > -1e-9
    assert least(20) < -0.01


def test_a_link_feature_counts_the_instances_to_every_document():
    network = Random(0)
    paths = network.network.mirrored_paths()
    links = [link_feature(path, network.counts.sum(axis=0)) for path in paths]
    features = Features.of(links, network.sparse, Form(damped=False, unit=False))
    wanted = [network.instances(paths[at].name).sum(axis=1) for at in features.path_ids]
    assert len(wanted) > 5
    assert features.values(network.sparse).toarray() == pytest.approx(np.log1p(wanted).T)


def test_the_neighbour_path_climbs_three_triples_and_shares_out_each_fork():
    heads, tails = [0, 1, 2, 3, 5, 5], [1, 2, 3, 4, 3, 4]
    triples = csr_array((np.ones(6), (heads, tails)), shape=(6, 6))
    network = Network(np.zeros(0, bool), csr_array(np.ones((6, 1))), ["a"], triples)
    steps = network.neighbour_path().matrix(6).toarray()
    assert steps[0] == pytest.approx([1, 1, 1, 1, 0, 0])
    assert steps[5] == pytest.approx([0, 0, 0, 0.5**0.5, 2 * 0.5**0.5, 1])
