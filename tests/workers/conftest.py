import pytest

from tests.support.redis_server import RedisServer


@pytest.fixture
def redis_server(tmp_path):
    with RedisServer(tmp_path / "redis") as server:
        yield server


@pytest.fixture(params=["sqlite", "redis"])
def place(request, tmp_path):
    """The settings that name an empty queue and store, on each back end in turn."""
    if request.param == "redis":
        return {"redis": request.getfixturevalue("redis_server").url}
    return {"data_dir": str(tmp_path / "data")}


@pytest.fixture
async def closing():
    """`closing(thing)` returns it, and closes it after the test, the last one first."""
    things = []

    def add(thing):
        things.append(thing)
        return thing

    yield add
    for thing in reversed(things):
        await thing.close()
