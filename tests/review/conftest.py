import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from thinktap.config import Config
from thinktap.review import add_routes
from thinktap.store import open_store


@pytest.fixture
async def store(tmp_path):
    store = open_store(Config(data_dir=str(tmp_path / "data")))
    yield store
    await store.close()


@pytest.fixture
async def serve(store):
    """Serves the page and the API on loopback, whatever `admin_host` says; gives a client."""
    clients = []

    async def healthy(request):
        return web.Response(text="ok")

    async def start(**settings):
        app = web.Application()
        add_routes(app, store, Config(**settings))
        app.router.add_get("/healthz", healthy)
        clients.append(TestClient(TestServer(app)))
        await clients[-1].start_server()
        return clients[-1]

    yield start
    for client in clients:
        await client.close()


@pytest.fixture
async def client(serve):
    return await serve()
