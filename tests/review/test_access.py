import pytest

from tests.support.exchanges import flagged

TOKEN = {"Authorization": "Bearer open-sesame"}


async def api_statuses(client, headers=None):
    """What every API route answers, so that a new route cannot be left unguarded."""
    routes = [r for r in client.app.router.routes() if r.resource.canonical.startswith("/api/")]
    paths = [(route.method, route.resource.canonical.replace("{id}", "a")) for route in routes]
    return {(await client.request(*path, headers=headers)).status for path in paths}


@pytest.fixture(autouse=True)
async def one_exchange(store):
    await store.put([flagged("a")])


async def test_off_loopback_with_no_token_no_text_is_served(serve):
    client = await serve(admin_host="0.0.0.0")
    assert await api_statuses(client) == await api_statuses(client, TOKEN) == {403}
    assert "THINKTAP_ADMIN_TOKEN" in await (await client.get("/api/v1/exchanges")).text()
    assert (await client.get("/healthz")).status == 200


@pytest.mark.parametrize("host", ["0.0.0.0", "127.0.0.1"])
async def test_a_token_that_is_set_is_always_needed(serve, host):
    client = await serve(admin_host=host, admin_token="open-sesame")
    for wrong in ("", "Bearer", "Bearer open-sesam", "Bearer öpen", "Basic open-sesame"):
        assert await api_statuses(client, {"Authorization": wrong}) == {401}
    for path in ("/", "/healthz"):
        assert (await client.get(path)).status == 200
    headers = TOKEN | {"Host": "thinktap.example"}
    assert (await client.get("/api/v1/exchanges/a", headers=headers)).status == 200


@pytest.mark.parametrize("host", ["other.example", "localhost.other.example:8641", "[broken"])
async def test_on_loopback_a_foreign_host_is_refused(client, host):
    assert await api_statuses(client, {"Host": host}) == {403}
    assert (await client.get("/", headers={"Host": host})).status == 403
    assert (await client.get("/healthz", headers={"Host": "other.example"})).status == 200


@pytest.mark.parametrize("host", ["localhost:9000", "LOCALHOST", "127.0.0.1", "[::1]:8641"])
async def test_on_loopback_every_loopback_name_works(client, host):
    assert (await client.get("/api/v1/exchanges/a", headers={"Host": host})).status == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
async def test_a_cross_site_write_is_refused(client, store, headers):
    before = await store.get("a")
    body = {"detector": "runaway", "label": True}
    assert (
        await client.put("/api/v1/exchanges/a/labels", json=body, headers=headers)
    ).status == 403
    assert (await client.delete("/api/v1/exchanges/a", headers=headers)).status == 403
    assert await store.get("a") == before


async def test_a_write_from_the_page_behind_a_reverse_proxy_is_not_cross_site(serve):
    client = await serve(admin_token="open-sesame", admin_url="http://thinktap.example/admin")
    headers = TOKEN | {"Origin": "http://thinktap.example"}
    assert (await client.delete("/api/v1/exchanges/a", headers=headers)).status == 204


async def test_a_link_from_an_alert_opens_the_page_under_a_strict_policy(client):
    response = await client.get("/?detector=runaway", headers={"Sec-Fetch-Site": "cross-site"})
    assert response.status == 200
    assert "default-src 'none'" in response.headers["Content-Security-Policy"]
    assert "unsafe" not in response.headers["Content-Security-Policy"]
