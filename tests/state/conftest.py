import uuid

import pytest

from state import valkey


@pytest.fixture(scope="session")
def single(tmp_path_factory):
    with valkey.Valkey(tmp_path_factory.mktemp("valkey")) as server:
        yield [server]


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with valkey.cluster(tmp_path_factory.mktemp("cluster")) as nodes:
        yield nodes


@pytest.fixture(params=["sqlite", "single", "cluster"])
def namespace(request, monkeypatch):
    """A fresh namespace in each kind of store, which `open_store` then opens."""
    if request.param != "sqlite":
        monkeypatch.setenv("OGR_STORE", request.getfixturevalue(request.param)[0].url)
    return uuid.uuid4().hex
