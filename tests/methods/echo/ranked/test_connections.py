"""The kernel that sums and prunes the connections, against the SQL that sums them all."""

from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest

from echosql.methods.echo import connections
from echosql.methods.echo.ranked import tuned_network
from echosql.runtime import arrays
from echosql.runtime.runner import Runner
from tests.methods.echo.cases import awkward, train


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    path = tmp_path_factory.mktemp("connections") / "model.duckdb"
    return train(awkward(0, n=300, classes=60), path).classifier.corpus


@pytest.mark.parametrize(("strongest", "entries_a_part"), [(10**6, 10**6), (9, 10**6), (9, 500)])
def test_each_term_keeps_its_strongest_sums(corpus, monkeypatch, strongest, entries_a_part):
    monkeypatch.setattr(tuned_network, "ENTRIES_A_PART", entries_a_part)
    settings = SimpleNamespace(pm=7, head_boost=0, strongest=strongest)
    documents, shape = corpus.documents, (len(corpus.terms), len(corpus.labels))
    shares = tuned_network.memberships(documents, settings)
    rows = pa.concat_tables(connections.summed(documents, shares, Runner(1))).to_pydict()
    whole, kept = np.zeros(shape), np.zeros(shape, np.float32)
    whole[rows["term_id"], rows["class_id"]] = rows["mass"]

    net = tuned_network.connect(documents, shape[0], corpus.label_order, settings, Runner(2))
    terms, classes = arrays.rows_of(net.connections.offsets), net.connections.owners
    kept[terms, classes] = net.connections.weights
    assert (np.diff(terms * shape[1] + classes) > 0).all()
    assert net.term_totals.tolist() == whole.sum(axis=1).tolist()
    assert net.class_totals.tolist() == whole.sum(axis=0).tolist()
    masses = whole.astype(np.float32)
    assert (kept == masses * (masses * net.scales >= net.floors[:, None])).all()
    sizes, had = np.count_nonzero(kept, axis=1), np.count_nonzero(whole, axis=1)
    assert (sizes == had)[had <= strongest].all()
    assert ((sizes > 0) & (sizes <= strongest))[had > strongest].all()
