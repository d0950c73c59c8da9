import pytest

from tests.methods.hin import fruit


@pytest.fixture(scope="session")
def kb(tmp_path_factory):
    return fruit.write(tmp_path_factory.mktemp("kb") / "fruit")


@pytest.fixture(scope="session")
def model(tmp_path_factory, kb):
    """A ``hin`` model of ``fruit.DOCUMENTS``. Never change it."""
    return fruit.train(tmp_path_factory.mktemp("fruit"), kb)
