"""Invariants of scoring, on a network large enough for tiles and for the shortcuts of selection."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from echosql.corpus import blocks
from echosql.methods.echo import connections, distributions, network, tiles
from echosql.runtime.runner import Runner
from tests.methods.echo.cases import block_of, rows, texts, train

N_CLASSES, VOCABULARY = 900, 3000

words = st.lists(st.integers(0, VOCABULARY + 50).map("w{}".format), max_size=25)
seeded = settings(max_examples=25, derandomize=True, deadline=None, database=None)


def corpus():
    random = np.random.default_rng(0)
    labels = [{f"c{c}" for c in random.integers(N_CLASSES, size=2)} for _ in range(1200)]
    return list(zip(texts(1200, 0, VOCABULARY), labels, strict=True))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return train(corpus(), tmp_path_factory.mktemp("network") / "model.duckdb", pm=7, p=1.2)


@pytest.fixture(scope="module", params=["tiles", "postings"])
def net(request, model):
    tiled = model.classifier.method.network
    assert tiled.dense is not None
    return tiled if request.param == "tiles" else replace(tiled, dense=None)


def ask(model, documents):
    block = block_of(model, documents)
    return network.query(block, network.saturation(block, 20.0))


def everything(net, query):
    classes = np.arange(len(net.p), dtype=np.int32)
    return net.echo(query, 0, (np.array([0, len(classes)]), classes)).wanted


@seeded
@given(words, st.sampled_from([1, 5, 40, 300]), st.booleans())
def test_the_best_are_those_of_scoring_every_class(model, net, document, k, calibrated):
    query, calibration = ask(model, [document]), model.classifier.method.calibration
    echoes = scores = everything(net, query)[:, 2]
    if calibrated:
        asked = np.array([0, len(echoes)]), np.arange(len(echoes), dtype=np.int32), echoes
        f = distributions.calibrate(calibration, *asked)[:, 3]
        assert ((f >= 0) & (f <= 1)).all()
        scores = echoes * f
    order = np.lexsort((net.label_order, -echoes, -scores))[: min(k, np.count_nonzero(echoes))]
    found = net.echo(query, k, calibration=calibration if calibrated else network.UNCALIBRATED)
    assert found.classes[0].tolist() == [*order, *[-1] * (k - len(order))]
    assert found.values[0, : len(order), 3].tolist() == scores[order].tolist()


@pytest.mark.parametrize(("cn", "cl"), [(2, 0.2), (0.1, 1), (30, 0.01)])
def test_ceilings_on_f_change_no_ranking(model, net, monkeypatch, cn, cl):
    method, block = model.classifier.method, model.classifier.corpus.documents
    query, found = network.left_out(block, 7, 20), []
    own = method.distributions.by_document()(np.arange(len(block), dtype=np.int32))
    for long in (0, 10**9):
        monkeypatch.setattr(distributions, "LONG", long)
        calibration = method.distributions.calibration(cn, cl)
        assert (calibration.ceilings < 0.5).any() == (not long)
        found.append(net.echo(query, 5, calibration=calibration, entries=own))
    assert np.array_equal(found[0].classes, found[1].classes)
    assert np.array_equal(found[0].values, found[1].values)


@seeded
@given(words)
def test_bottom_up_hands_out_all_the_activation(model, net, document):
    query = ask(model, [document])
    top_down, bottom_up = everything(net, query).T[:2]
    known = query.terms < len(net.term_totals)
    assert bottom_up.sum() == pytest.approx(query.activations[known].sum(), rel=1e-6)
    assert ((top_down >= 0) & (top_down <= 1 + 1e-6)).all()


@seeded
@given(words)
def test_order_and_repeating_the_whole_text_change_nothing(model, net, document):
    once, twice = (everything(net, ask(model, [text])) for text in (document, document[::-1] * 2))
    np.testing.assert_allclose(once, twice, rtol=2e-6)


@pytest.mark.parametrize(("group", "sums"), [(512, 2**23), (7, 2**10), (16, 2**13)])
def test_a_document_scores_alone_as_in_any_batch(model, net, monkeypatch, group, sums):
    documents, calibration = texts(60, 1, VOCABULARY), model.classifier.method.calibration
    alone = [net.echo(ask(model, [words]), 9, calibration=calibration) for words in documents]
    monkeypatch.setattr(tiles, "GROUP", group)
    monkeypatch.setattr(tiles, "SUMS_AT_ONCE", sums)
    together = net.echo(ask(model, documents), 9, calibration=calibration)
    assert np.array_equal(together.classes, np.concatenate([one.classes for one in alone]))
    assert np.array_equal(together.values, np.concatenate([one.values for one in alone]))


def test_tiles_and_postings_leave_out_alike(model, monkeypatch):
    monkeypatch.setattr(tiles, "SUMS_AT_ONCE", 2**16)
    tiled, block = (
        model.classifier.method.network,
        blocks.cut(model.classifier.corpus.documents, 0, 200),
    )
    asked = network.left_out(block, 7, 20), 5, (block.class_offsets, block.classes)
    found, expected = tiled.echo(*asked), replace(tiled, dense=None).echo(*asked)
    np.testing.assert_allclose(found.values[..., 2], expected.values[..., 2], rtol=2e-6)
    np.testing.assert_allclose(found.wanted, expected.wanted, rtol=2e-6)


def test_tiles_keep_within_their_room(model, monkeypatch):
    net = model.classifier.method.network
    monkeypatch.setattr(tiles, "MOST_CELLS", 5 * len(net.p))
    dense = np.flatnonzero(net.tiled().dense.rows >= 0)
    assert set(dense) == set(np.argsort(np.diff(net.connections.offsets))[-5:])


@pytest.mark.slow
def test_threads_and_block_sizes_change_no_table(model, tmp_path, monkeypatch):
    monkeypatch.setattr(connections, "ROWS_AT_ONCE", 4000)
    monkeypatch.setattr(connections, "ROWS_MOVED", 9000)
    monkeypatch.setattr("echosql.runtime.budget.Budget.runner", Runner(3, block_size=37))
    other = train(corpus(), tmp_path / "model.duckdb", pm=7, p=1.2, threads=3)
    for query in ("FROM weights ORDER BY ALL", "FROM stored_distributions"):
        assert rows(other, query) == rows(model, query)
    unseen = [" ".join(words) for words in texts(100, 2, VOCABULARY)]
    assert other.predict(unseen).equals(model.predict(unseen))
