import pytest

from tests.support.redis_server import RedisServer
from thinktap.config import Config
from thinktap.store import open_store


@pytest.fixture
def redis_server(tmp_path):
    with RedisServer(tmp_path / "redis") as server:
        yield server


@pytest.fixture
async def opened():
    """Opens stores, and closes them after the test."""
    stores = []

    def open_one(**settings):
        stores.append(open_store(Config(**settings)))
        return stores[-1]

    yield open_one
    for store in stores:
        await store.close()


@pytest.fixture(params=["sqlite", "redis"])
def place(request, tmp_path):
    """The settings that name an empty store, on each back end in turn."""
    if request.param == "redis":
        return {"redis": request.getfixturevalue("redis_server").url}
    return {"data_dir": str(tmp_path / "data")}


@pytest.fixture
def store(place, opened):
    return opened(**place)
