"""Servers on copies of the shared model: in this process, or on a loopback port of their own."""

import shutil
from contextlib import ExitStack

import pytest
from starlette.testclient import TestClient

from echosql.runtime.budget import Budget
from echosql.server import running
from echosql.server.guards import Access
from tests.server.process import TOKEN, Server

PROJECT = "/v1/projects/model"


class Client(TestClient):
    """Speaks to the project ``model``."""

    def suggest(self, text, **form):
        response = self.post(f"{PROJECT}/suggest", data={"text": text, **form})
        assert response.status_code == 200, response.text
        return response.json()["results"]

    def best(self, text):
        return self.suggest(text)[0]["uri"]

    def call(self, route, content, **options):
        options.setdefault("auth", ("anyone", TOKEN))
        return self.post(f"{PROJECT}/{route}", json=content, **options)

    def learn(self, text, *labels, **options):
        subjects = [{"uri": label} for label in labels]
        return self.call("learn", [{"text": text, "subjects": subjects}], **options)


def open_client(stack, paths, **access):
    service = stack.enter_context(running.in_service(paths, Budget(1), Access(TOKEN, **access)))
    client = stack.enter_context(Client(running.make_app(service), "http://localhost:5000"))
    client.project, client.stop = service.projects[paths[0].stem], stack.close
    return client


@pytest.fixture
def path(trained, tmp_path):
    """A model for a test to change, alone in its folder."""
    (tmp_path / "served").mkdir()
    return shutil.copy(trained().path, tmp_path / "served" / "model.duckdb")


@pytest.fixture(scope="session")
def reader(trained):
    """A server without ``--learn``."""
    with ExitStack() as stack:
        yield open_client(stack, [trained().path])


@pytest.fixture
def serve():
    """``serve(path, **access)`` gives a client. Its journal is not folded in unless it is asked."""
    with ExitStack() as stacks:

        def start(*paths, **access):
            client = open_client(stacks.enter_context(ExitStack()), paths, **access)
            stacks.callback(setattr, client.project, "learn", False)
            client.project._is_due = lambda: False
            return client

        yield start


@pytest.fixture
def learner(serve, path):
    return serve(path, learn=True)


@pytest.fixture
def spawn():
    """``spawn(*arguments)`` runs ``echosql serve`` until the test ends."""
    with ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(Server(*arguments, **options))
