"""Small seeded corpora, and models trained on them, for the tests to share."""

import shutil
from functools import cache

import pytest

import echosql
from echosql.methods import DEFAULT
from tests import corpora


@pytest.fixture(scope="session")
def documents():
    """240 documents of 12 classes, one label each: ``id``, ``text`` and ``labels``."""
    return corpora.topics(240)


@pytest.fixture(scope="session")
def unseen():
    """60 more documents of the same classes."""
    return corpora.topics(60, seed=1)


@pytest.fixture(scope="session")
def trained(tmp_path_factory, documents):
    """``trained(method)`` is a model of ``documents``, with names and hierarchy. Read only."""

    @cache
    def train(method=DEFAULT):
        path = tmp_path_factory.mktemp("trained") / "model.duckdb"
        return echosql.train(documents, path, **corpora.options(method))

    return train


@pytest.fixture
def copy_of(trained, tmp_path):
    """``copy_of(method)`` is a copy of ``trained(method)``, for a test to change."""

    def copy(method=DEFAULT, name="model.duckdb"):
        return echosql.load(shutil.copy(trained(method).path, tmp_path / name))

    return copy
