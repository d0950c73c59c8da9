"""Annif's API, with the statuses and documents that Annif 1.5 gives."""

import asyncio
import shutil

import pytest

import echosql
from echosql.errors import InputError, ModelError, SettingError
from echosql.server.version import Document, Version
from tests import corpora
from tests.server.conftest import PROJECT


def is_problem(response, status):
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json().keys() == {"type", "title", "status", "detail"}
    return response.json()["status"] == status


def test_projects_and_vocabularies_are_described(reader):
    assert reader.get("/v1/").json()["version"] == echosql.__version__
    (project,) = reader.get("/v1/projects").json()["projects"]
    assert project == reader.get(PROJECT).json()
    assert (project["project_id"], project["backend"]) == ("model", {"backend_id": "ranked"})
    assert project["vocab"]["size"] == corpora.CLASSES and project["is_trained"]
    assert reader.get("/v1/vocabs").json() == {"vocabs": [project["vocab"]]}


@pytest.mark.parametrize(
    "method", ["ranked", "classic", pytest.param("hin", marks=pytest.mark.slow)]
)
def test_every_route_gives_what_predict_gives(serve, trained, unseen, method):
    client, texts = serve(trained(method).path), [*unseen["text"].to_pylist()[:20], "", "zzz ä"]
    rows = trained(method).predict(texts, 10).to_pylist()
    documents = [{"text": text, "document_id": str(n)} for n, text in enumerate(texts)]
    batch = client.call("suggest-batch", {"documents": documents}).json()
    native = client.call("predict", {"documents": [{"text": it} for it in texts], "k": 10}).json()
    assert native["results"] == rows
    for n, row in enumerate(rows):
        expected = [
            {"uri": label, "label": name, "notation": None, "score": pytest.approx(score)}
            for label, name, score in zip(row["ranking"], row["names"], row["scores"], strict=True)
        ]
        assert client.suggest(texts[n]) == expected
        assert batch[n] == {"results": expected, "document_id": str(n)}


def test_texts_that_arrive_together_are_scored_together(reader, unseen, monkeypatch):
    documents = [Document(text) for text in unseen["text"].to_pylist()[:4]]
    expected, sizes, predict = reader.project.version.predict(documents, 3), [], Version.predict

    def counting(self, some, *rest):
        sizes.append(len(some))
        return predict(self, some, *rest)

    async def ask():
        service = reader.app.state.service
        return await asyncio.gather(*(service.predict("model", [it], 3, "") for it in documents))

    monkeypatch.setattr(Version, "predict", counting)
    assert asyncio.run(ask()) == [[one] for one in expected] and sizes == [4]


def test_waiting_batches_are_scored_as_one_and_a_bad_one_fails_alone(reader, unseen, monkeypatch):
    documents = [Document(text) for text in unseen["text"].to_pylist()[:6]]
    expected, sizes, predict = reader.project.version.predict(documents, 3), [], Version.predict
    bad = Document("bad")

    def counting(self, some, *rest):
        sizes.append(len(some))
        if bad in some:
            raise InputError("bad")
        return predict(self, some, *rest)

    async def ask(*batches):
        asked = (reader.app.state.service.predict("model", it, 3, "") for it in batches)
        return await asyncio.gather(*asked, return_exceptions=True)

    monkeypatch.setattr(Version, "predict", counting)
    assert asyncio.run(ask(documents[:2], documents[2:])) == [expected[:2], expected[2:]]
    assert sizes == [6]
    good, refused = asyncio.run(ask(documents[:2], [bad, documents[2]]))
    assert good == expected[:2] and isinstance(refused, InputError)


def test_limit_and_threshold_cut_the_results(reader, unseen):
    text = unseen["text"][0].as_py()
    results = reader.suggest(text, limit=2**31 - 1)
    assert len(results) > 3
    assert reader.suggest(text, limit=0) == []
    assert reader.suggest(text, limit=2) == results[:2]
    assert reader.suggest(text, threshold=repr(results[2]["score"])) == results[:3]
    batch = reader.call("suggest-batch?limit=1", {"documents": [{"text": text}]}).json()
    assert batch == [{"results": results[:1], "document_id": None}]
    assert reader.call("suggest-batch", {"documents": []}).json() == []


def test_names_come_in_the_language_asked_for(serve, tmp_path):
    names = tmp_path / "subjects.csv"
    names.write_text("uri,notation,label_en,label_fi\nx:cat,1.1,cats,kissat\nx:dog,,dogs,koirat\n")
    source = ["purr meow", "bark woof"] * 2, ["x:cat", "x:dog"] * 2
    client = serve(
        echosql.train(
            source, tmp_path / "model.duckdb", names=names, language="en", lemmas="none"
        ).path
    )
    project = client.get(PROJECT).json()
    assert (project["vocab_language"], project["vocab"]["languages"]) == ("en", ["en", "fi"])
    best = [client.suggest("meow", language=code)[0] for code in ("", "fi", "en-GB")]
    assert [one["label"] for one in best] == ["cats", "kissat", "cats"]
    assert best[0]["notation"] == "1.1"
    assert is_problem(client.post(f"{PROJECT}/suggest", data={"text": "", "language": "sv"}), 400)


@pytest.mark.slow
def test_metadata_are_the_fields(serve, tmp_path):
    rows = [
        {"text": f"annual report {n}", "desk": desk, "label": label}
        for n in range(40)
        for desk, label in (("north", "a"), ("south", "b"))
    ]
    model = echosql.train(rows, tmp_path / "model.duckdb", field_column="desk", lemmas="none")
    client = serve(model.path)
    assert client.get(PROJECT).json()["metadata_fields"] == ["desk"]
    for desk in ("north", "south"):
        (row,) = model.predict([{"text": "annual report", "desk": desk}]).to_pylist()
        results = client.suggest("annual report", metadata_desk=desk, metadata_other="x")
        assert [one["score"] for one in results] == pytest.approx(row["scores"])
        documents = [{"text": "annual report", "metadata": {"desk": desk}}]
        assert (
            client.call("suggest-batch", {"documents": documents}).json()[0]["results"] == results
        )


@pytest.mark.parametrize(
    "route, request_, status",
    [
        ("/v1/projects/other/suggest", {"data": {"text": "a"}}, 404),
        ("/v1/projects/other/learn", {"json": []}, 404),
        ("/v1/nothing", {}, 404),
        ("/v1/projects", {}, 405),
        ("suggest", {}, 400),
        ("suggest", {"data": {"limit": "1"}}, 400),
        ("suggest", {"data": {"text": "a", "limit": "-1"}}, 400),
        ("suggest", {"data": {"text": "a", "threshold": "nan"}}, 400),
        ("suggest", {"data": {"text": "a", "threshold": "1.5"}}, 400),
        ("suggest", {"data": {"text": "a", "language": "xx"}}, 400),
        ("suggest", {"data": {"text": b"\xe4"}}, 400),
        ("suggest", {"json": {"text": "a"}}, 415),
        ("suggest-batch", {"data": {"text": "a"}}, 415),
        ("suggest-batch", {"json": {"documents": [{"text": "a"}] * 33}}, 400),
        ("suggest-batch", {"json": {"documents": [{"text": 1}]}}, 400),
        ("suggest-batch?limit=x", {"json": {"documents": []}}, 400),
        ("predict", {"json": {"documents": [], "limit": 1}}, 400),
        ("/v1/detect-language", {"json": {"text": "dog", "languages": ["xx"]}}, 400),
        ("/v1/detect-language", {"json": {"text": "dog", "languages": []}}, 400),
    ],
)
def test_bad_requests_get_problem_documents(reader, route, request_, status):
    if request_.get("data", {}).get("text") == b"\xe4":
        form = {"content-type": "application/x-www-form-urlencoded"}
        request_ = {"content": b"text=%E4", "headers": form}
    url = route if route.startswith("/") else f"{PROJECT}/{route}"
    assert is_problem(reader.post(url, **request_), status)


@pytest.mark.parametrize(
    "body", [b"{", b"\xff", b'{"documents":[{"text":"\\ud800"}]}', b"[" * 10**5]
)
def test_broken_json_is_a_bad_request(reader, body):
    headers = {"content-type": "application/json"}
    assert is_problem(reader.post(f"{PROJECT}/suggest-batch", content=body, headers=headers), 400)


def test_language_is_detected(reader):
    asked = {"text": "the quick brown xqzv", "languages": ["en"]}
    assert reader.post("/v1/detect-language", json=asked).json()["results"] == [
        {"language": "en", "score": 0.75},
        {"language": None, "score": 0.25},
    ]


def test_the_docs_load_nothing_from_other_hosts(reader):
    page = reader.get("/docs")
    assert "/v1/projects/{project_id}/suggest-batch" in page.text
    assert "//" not in page.text and "<script" not in page.text
    assert reader.get("/v1/ui/").status_code == reader.get("/v1/openapi.json").status_code == 200


@pytest.mark.slow
def test_models_that_cannot_be_served_are_refused(serve, path, tmp_path):
    with pytest.raises(SettingError, match="project id 'model'"):
        serve(path, shutil.copy(path, tmp_path / "model.duckdb"))
    echosql.load(path).export(tmp_path / "small.duckdb")
    assert serve(tmp_path / "small.duckdb").get("/v1/projects/small").status_code == 200
    with pytest.raises(ModelError, match="exported"):
        serve(tmp_path / "small.duckdb", learn=True)
    path.chmod(0o444)
    with pytest.raises(ModelError, match="read-only"):
        serve(path, learn=True)
