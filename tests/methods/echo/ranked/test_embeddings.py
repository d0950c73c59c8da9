"""Embeddings as evidence: the user's own, and an encoder's. Only the slow test loads a real one."""

import json
import zlib

import numpy as np
import pyarrow as pa
import pytest

import echosql
from echosql.corpus import encoder
from echosql.errors import InputError, ModelError, SettingError
from echosql.learning.dense import Codes, DenseIndex
from echosql.methods.echo.ranked import long_texts
from echosql.methods.echo.ranked.embedders import load_codes
from echosql.methods.echo.ranked.state import Saved
from tests import corpora, models

CENTRES = np.random.default_rng(7).standard_normal((6, 24))


def embedded(classes, seed=0, noise=0.7):
    """Texts of noise, with vectors near their classes' centres and all far from the origin."""
    random = np.random.default_rng(seed)
    words = random.integers(500, size=(len(classes), 8)).tolist()
    vectors = 3 + CENTRES[classes] + noise * random.standard_normal((len(classes), 24))
    return pa.table(
        {
            "id": [f"{seed}-{row}" for row in range(len(classes))],
            "text": [" ".join(map(corpora.word, row)) for row in words],
            "labels": [[f"c{it}"] for it in classes],
            "v": vectors.tolist(),
        }
    )


def train(folder, rows, **options):
    return echosql.train(rows, folder / "m.duckdb", lemmas="none", **options)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    rows = embedded([*range(5)] * 30 + [5])
    return train(tmp_path_factory.mktemp("vectors"), rows, vector_column="v")


def test_vectors_tell_classes_apart_whatever_the_batch(model):
    rows = embedded([*range(5)] * 30, 1)
    assert model.evaluate(rows)["p@1"] > 0.95
    whole, alone = (model.predict(some)["scores"][-1].as_py() for some in (rows, rows[-1:]))
    assert whole == pytest.approx(alone, abs=1e-5)
    assert "its vector" in str(model.explain(rows[:1]))


def test_one_example_a_class_is_enough(tmp_path):
    model = train(tmp_path, embedded([*range(6)]), vector_column="v")
    assert model.evaluate(embedded([*range(6)] * 20, 1))["p@1"] > 0.85


@pytest.mark.slow
def test_vectors_of_noise_and_their_copies_forecast_nothing(tmp_path):
    rows = embedded([*range(6)] * 30, noise=1000)
    copies = rows.set_column(0, "id", pa.array([f"copy {n}" for n in range(len(rows))]))
    model = train(tmp_path, pa.concat_tables([rows, copies]), vector_column="v")
    assert model.evaluate()["p@1"] < 0.28


def test_text_alone_is_still_classified(tmp_path):
    rows = embedded([*range(5)] * 30)
    texts = [f"{it['text']} {corpora.word(900 + at % 5)}" for at, it in enumerate(rows.to_pylist())]
    model = train(tmp_path, rows.set_column(1, "text", pa.array(texts)), vector_column="v")
    found = model.predict([f"{corpora.word(7)} {corpora.word(900 + n)}" for n in range(5)])
    assert found["predicted"].to_pylist() == [[f"c{n}"] for n in range(5)]


def test_a_vector_of_another_length_is_refused(model):
    with pytest.raises(InputError, match="length 2"):
        model.predict(pa.table({"text": ["a"], "v": [[1.0, 2.0]]}))


def test_an_export_uses_vectors_but_holds_none(model, tmp_path):
    model.export(tmp_path / "export.duckdb")
    exported = echosql.load(tmp_path / "export.duckdb")
    assert exported.evaluate(embedded([*range(5)] * 20, 1))["p@1"] > 0.95
    store = exported.classifier.store
    owners = store.select("SELECT DISTINCT owner FROM stored_arrays")[0].to_pylist()
    assert "vector_neighbours" not in owners
    assert (load_codes(Saved(store, "vector"), "sums").scales > 0).tolist() == [True] * 5 + [False]


@pytest.mark.slow
def test_a_new_class_is_learned_by_its_vectors(tmp_path):
    model = train(tmp_path, embedded([*range(5)] * 20), vector_column="v")
    assert not model.learn(embedded([5] * 4, 1))["refitted"]
    assert model.evaluate(embedded([5] * 20, 2))["p@1"] > 0.8


def test_the_index_finds_most_of_the_nearest():
    random = np.random.default_rng(0)
    points = encoder.unit(random.standard_normal((8000, 6)) @ random.standard_normal((6, 32)))
    every = np.arange(8000, dtype=np.int32)
    index = DenseIndex(Codes.of(points), every, every, 0)
    rows, cosines = index.nearest(Codes.of(points[:50]), 10, every[:50])
    exact = points[:50] @ points.T
    assert (rows != every[:50, None]).all()
    np.testing.assert_allclose(cosines, -np.sort(-exact)[:, 1:11], atol=0.01)


MEANINGS = {"dog": 0, "puppy": 0, "hound": 0, "boat": 1, "ship": 1, "yacht": 1}


class Synonyms(encoder.Encoder):
    """Stands in for the library's network alone: a passage is the sum of its words' vectors."""

    read = []  # noqa: RUF012

    def __init__(self, folder, fingerprint):
        encoder._check_safe(folder)
        self.length, self._passage = 24, encoder.PASSAGE

    def _encode(self, passages, tokens, threads):
        self.read.extend(passages)

        def vector(word):
            noise = np.random.default_rng(zlib.crc32(word.encode())).standard_normal(24) / 5
            return noise + (CENTRES[MEANINGS[word]] if word in MEANINGS else 0)

        return np.array([sum(map(vector, it.split()[:tokens])) for it in passages], np.float32)


def make_folder(path, weights="one", kind="sentence_transformers.models.Transformer"):
    path.mkdir()
    (path / "modules.json").write_text(json.dumps([{"type": kind, "path": ""}]))
    (path / "model.safetensors").write_text(weights)
    return path


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(encoder, "_loaded", Synonyms)
    monkeypatch.setattr(encoder, "find_spec", lambda name: True)
    monkeypatch.setattr(Synonyms, "read", [])
    return make_folder(tmp_path / "encoder")


def pets(n):
    texts = [f"{('dog', 'boat')[at % 2]} {corpora.word(at)}" for at in range(n)]
    return pa.table({"id": list(range(n)), "text": texts, "labels": ["c0", "c1"] * (n // 2)})


def test_names_alone_classify_by_meaning_and_to_the_end_of_a_text(tmp_path, folder):
    model = train(tmp_path, None, names={"c0": "dog", "c1": "boat"}, encoder=folder)
    late = " ".join(map(corpora.word, range(200))) + " yacht" * 30
    found = model.predict(["a puppy", "the ship", late, ""])["ranking"].to_pylist()
    assert [some[:1] for some in found] == [["c0"], ["c1"], ["c1"], []]


@pytest.mark.parametrize(
    ("n", "n_late", "n_short", "tokens"),
    [
        pytest.param(120, 0, 0, 32, id="the start tells"),
        pytest.param(120, 120, 0, 64, id="the end tells"),
        pytest.param(120, 24, 0, 64, id="the end tells in a fifth"),
        pytest.param(40, 0, 0, 256, id="too few to try"),
        pytest.param(120, 0, 1200, 512, id="long texts are rare"),
    ],
)
@pytest.mark.slow
def test_a_large_corpus_is_cut_short_only_if_that_does_as_well(
    tmp_path, folder, monkeypatch, n, n_late, n_short, tokens
):
    monkeypatch.setattr(long_texts, "AFFORDABLE", 1000)
    random, texts = np.random.default_rng(0), []
    for at in range(n + n_short):
        words = list(map(corpora.word, random.integers(3000, size=40 if at < n else 15).tolist()))
        words.insert(len(words) if at < n_late else 0, ("dog", "boat")[at % 2])
        texts.append(" ".join(words))
    model = train(tmp_path, (texts, ["c0", "c1"] * (len(texts) // 2)), encoder=folder)
    assert encoder.Identity.stored(model.classifier.store).tokens == tokens


@pytest.mark.slow
def test_no_change_encodes_a_text_twice_and_a_forgotten_vector_goes(tmp_path, folder):
    model = train(tmp_path, pets(40), encoder=folder)
    Synonyms.read.clear()
    assert not model.learn(pa.table({"id": [99], "text": ["hound"], "labels": ["c0"]}))["refitted"]
    secret = load_codes(Saved(model.classifier.store, "encoded"), "vectors").values[40].tobytes()
    without = echosql.load(model.path)  # Neither change needs the encoder.
    without.relabel({"c0": "c7"})
    without.forget(99)
    assert Synonyms.read == ["hound"]
    assert secret not in model.path.read_bytes()
    assert echosql.load(model.path, encoder=folder).predict(["puppy"])["predicted"][0].as_py() == [
        "c7"
    ]


@pytest.mark.slow
def test_an_encoder_serves_beside_fields_and_vectors(tmp_path, folder):
    rows = pets(40).append_column("v", embedded([0, 1] * 20)["v"]).append_column("f", [["a"] * 40])
    model = train(tmp_path, rows, encoder=folder, vector_column="v", field_column="f")
    assert model.predict(["hound", "yacht"])["predicted"].to_pylist() == [["c0"], ["c1"]]


@pytest.mark.slow
def test_a_folder_is_opened_only_when_given_and_only_if_it_is_the_same(tmp_path, folder):
    path = train(tmp_path, pets(10), encoder=folder).path
    with pytest.raises(ModelError, match="--encoder FOLDER"):
        echosql.load(path).predict(["dog"])
    with pytest.raises(ModelError, match="--encoder FOLDER"):
        echosql.load(path).learn(pa.table({"text": ["hound"] * 5, "labels": ["c0"] * 5}))
    with pytest.raises(ModelError, match="differ"):
        echosql.load(path, encoder=make_folder(tmp_path / "other", "two")).predict(["dog"])
    moved = echosql.load(path, encoder=make_folder(tmp_path / "moved"))
    assert moved.predict(["ship"])["predicted"][0].as_py() == ["c1"]


@pytest.mark.parametrize(
    ("name", "message"),
    [("some/model", "hf download some/model --revision a{40}"), ("x/y; rm", "damaged")],
)
@pytest.mark.slow
def test_a_models_own_word_downloads_nothing(tmp_path, folder, monkeypatch, name, message):
    def snapshot(name, revision, *, download):
        assert not download
        raise FileNotFoundError

    monkeypatch.setattr(encoder, "_snapshot", snapshot)
    fact = json.dumps(encoder.Identity(name, "a" * 40, "", 64)._asdict())
    path, copy = train(tmp_path, pets(10), encoder=folder).path, tmp_path / "copy.duckdb"
    models.altered(path, copy, f"UPDATE stored_facts SET value = '{fact}' WHERE name = 'encoder'")
    with pytest.raises(ModelError, match=message):
        echosql.load(copy).predict(["dog"])


def test_pickles_and_foreign_modules_are_refused(tmp_path, folder):
    with pytest.raises(SettingError, match="module from elsewhere"):
        train(tmp_path, pets(4), encoder=make_folder(tmp_path / "foreign", kind="custom.Module"))
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(SettingError, match="safetensors"):
        train(tmp_path, pets(4), encoder=folder)


@pytest.mark.parametrize(
    ("device", "native", "half"),
    [("cuda", True, True), ("cuda", False, False), ("mps", True, False)],
)
@pytest.mark.slow
def test_a_gpu_gets_bfloat16_only_if_it_need_not_emulate_it(monkeypatch, device, native, half):
    torch = pytest.importorskip("torch")

    def supported(including_emulation=True):
        return native or including_emulation

    monkeypatch.setattr(torch.cuda, "is_bf16_supported", supported)
    assert encoder._precision(device) == (torch.bfloat16 if half else torch.float32)


@pytest.mark.slow
def test_a_real_encoder(tmp_path):
    pytest.importorskip("sentence_transformers")
    names = {"c0": "animals", "c1": "money", "c2": "weather"}
    texts = ["my puppy barks", "the loan is overdue", "heavy rain and wind are expected " * 40]
    path = train(tmp_path, None, names=names, encoder="all-MiniLM-L6-v2").path
    model = echosql.load(path)
    together = model.predict(texts)
    assert [some[0] for some in together["ranking"].to_pylist()] == list(names)
    alone = model.predict(texts[:1])["scores"][0].as_py()
    assert alone[0] == pytest.approx(together["scores"][0].as_py()[0], abs=0.02)
    recorded = encoder.Identity.stored(model.classifier.store)
    assert recorded.name == "sentence-transformers/all-MiniLM-L6-v2"
    by_folder = echosql.load(path, encoder=encoder._cached(recorded))
    assert by_folder.predict(texts).equals(together)
    with pytest.raises(ModelError, match="hf download"):
        encoder.find(None, recorded._replace(revision="0" * 40))
