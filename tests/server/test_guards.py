"""Who is admitted, and how much at once."""

import logging

import pytest

from echosql.errors import SettingError
from echosql.server import guards
from echosql.server.version import Version
from tests.server.conftest import PROJECT
from tests.server.process import TOKEN

CHANGES = {"learn": [], "correct": {"documents": []}, "undo": {}}


@pytest.mark.parametrize("route", CHANGES)
def test_without_learn_a_change_is_forbidden_whatever_it_sends(reader, route):
    for auth in (None, ("", "wrong"), ("", TOKEN)):
        assert reader.call(route, CHANGES[route], auth=auth).status_code == 403
    assert reader.post(f"{PROJECT}/{route}", content="{").status_code == 403


def test_changes_and_training_text_need_the_token(learner):
    for route, content in (CHANGES | {"explain": {"text": "a"}}).items():
        for sent in ("", "Bearer", "Bearer wrong", "Basic !", f"Other {TOKEN}", b"Bearer \xe4"):
            response = learner.call(route, content, auth=None, headers={"authorization": sent})
            assert response.status_code == 401
        assert learner.call(route, content, auth=(TOKEN, "")).status_code == 401
    assert learner.call("learn", []).status_code == 204
    bearer = {"authorization": f"Bearer {TOKEN}"}
    assert learner.call("learn", [], auth=None, headers=bearer).status_code == 204


@pytest.mark.parametrize(
    "headers, status",
    [
        ({"host": "127.0.0.1:5000"}, 200),
        ({"host": "[::1]:5000"}, 200),
        ({"origin": "http://localhost:5000"}, 200),
        ({"host": "other.example"}, 403),
        ({"host": "localhost.other.example"}, 403),
        ({"host": "192.0.2.1"}, 403),
        ({"host": "other.example", "origin": "http://other.example"}, 403),
        ({"origin": "http://other.example"}, 403),
        ({"origin": "http://localhost:8080"}, 403),
        ({"origin": "null"}, 403),
    ],
)
def test_other_sites_are_refused(reader, headers, status):
    response = reader.get("/v1/projects", headers=headers)
    assert response.status_code == status
    assert "access-control-allow-origin" not in response.headers


def test_a_proxy_and_an_application_can_be_admitted(serve, trained):
    client = serve(trained().path, origins=["https://Library.example:443/subjects/"])
    site = "https://library.example"
    assert client.get("/v1/", headers={"host": "library.example"}).status_code == 200
    for route in ("/v1/", "/v1/nothing"):
        answer = client.get(route, headers={"origin": site})
        assert answer.headers["access-control-allow-origin"] == site
    asking = {
        "access-control-request-method": "POST",
        "access-control-request-headers": "authorization",
    }
    assert client.options(f"{PROJECT}/learn", headers=asking | {"origin": site}).status_code == 200
    assert client.get("/v1/", headers={"origin": "http://other.example"}).status_code == 403
    with pytest.raises(SettingError, match="https://"):
        guards.Access(TOKEN, origins=["library.example"])


def test_a_server_for_the_network_answers_to_addresses_but_not_to_other_names(serve, trained):
    client = serve(trained().path, host="0.0.0.0")
    assert client.get("/v1/", headers={"host": "192.0.2.1:5000"}).status_code == 200
    assert client.get("/v1/", headers={"host": "other.example"}).status_code == 403


def test_large_bodies_and_overload_are_refused(reader, monkeypatch):
    url, form = f"{PROJECT}/suggest", {"text": "a" * 200}
    for limit, status in (("MOST_BODY", 413), ("MOST_HELD", 503)):
        with monkeypatch.context() as patch:
            patch.setattr(guards, limit, 100)
            assert reader.post(url, data=form).status_code == status
            assert reader.post(url, content=iter([b"a" * 60] * 2)).status_code == status
            assert all(reader.post(url, data={"text": "a" * 60}).is_success for _ in range(3))
    monkeypatch.setattr(guards, "MOST_REQUESTS", 0)
    assert reader.post(url, data=form).headers["retry-after"] == "1"


def test_a_fault_is_logged_without_the_document(reader, monkeypatch, caplog):
    def fail(self, documents, *rest):
        raise KeyError(documents[0].text)

    monkeypatch.setattr(Version, "predict", fail)
    secret = "".join(reversed("terces"))
    with caplog.at_level(logging.INFO, "echosql"):
        response = reader.post(f"{PROJECT}/suggest", data={"text": secret})
    assert response.status_code == response.json()["status"] == 500
    assert "KeyError" in caplog.text and secret not in caplog.text + response.text
