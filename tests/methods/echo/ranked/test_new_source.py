"""A source of evidence takes this one file, and nothing else knows of it."""

import numpy as np
import pytest

import echosql
from echosql.methods.echo.ranked.source import KINDS, Account, Column, Source
from echosql.runtime import arrays
from tests import corpora


@pytest.fixture
def source(monkeypatch):
    monkeypatch.setitem(KINDS, "lengths", None)  # So that it is gone again afterwards.

    class Lengths(Source):
        """How near a document's length is to the mean length of a class's documents."""

        name = "lengths"
        columns = frozendict(nearness=Column(gap=True))
        prior = frozendict(nearness=(3.0, 3.0))

        def trained_on(self, usable):
            documents, fitted = self.corpus.documents, Lengths(self.inputs)
            rows = arrays.rows_of(documents.class_offsets)
            sums = np.bincount(documents.classes, (documents.lengths * usable)[rows])
            fitted.means = sums / np.bincount(documents.classes, usable[rows]).clip(1)
            return fitted

        def save(self):
            return {"means": self.means}

        def load(self, saved):
            self.means = saved.by_class("means", self.n_classes)

        def fill(self, batch, shortlist, out, row):
            out[:, row] = -np.abs(self.means[shortlist.classes] - batch.block.lengths[:, None]) / 4

        def explain(self, batch, target, values):
            return Account(f"Its documents have about {self.means[target]:.0f} words", dict(values))


def documents(label, length, n):
    """Texts that only their length tells apart."""
    numbers = np.random.default_rng(length).integers(100, size=(n, length)).tolist()
    return [{"text": " ".join(map(corpora.word, row)), "label": label} for row in numbers]


def test_it_is_trained_saved_loaded_updated_explained_and_exported(source, tmp_path):
    rows = documents("c1", 10, 40) + documents("c2", 20, 40)
    echosql.train(rows, tmp_path / "model", lemmas="none").close()
    model = echosql.load(tmp_path / "model")
    texts = [documents("", length, 1)[0]["text"] for length in (11, 19)]
    assert model.predict(texts)["predicted"].to_pylist() == [["c1"], ["c2"]]
    assert (
        "For: its documents have about 20 words."
        in model.explain(texts[1])["classes"][0]["reasons"]
    )

    assert not model.learn(documents("c2", 41, 2))["refitted"]
    assert (
        "For: its documents have about 21 words."
        in model.explain(texts[1])["classes"][0]["reasons"]
    )
    model.export(tmp_path / "small")
    exported = echosql.load(tmp_path / "small")
    assert exported.explain(texts[1])["classes"][0]["facts"]["nearness"] == -0.5

    del KINDS["lengths"]
    with pytest.raises(echosql.ModelError, match="'lengths', which this echosql lacks"):
        echosql.load(tmp_path / "model").predict(texts)
