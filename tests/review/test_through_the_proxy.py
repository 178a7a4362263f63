"""From a client's request to the store, a webhook, a label and `thinktap eval`."""

import json
import subprocess
import sys

from aiohttp import web

from tests.support.programs import eventually, fetch
from tests.support.redis_server import RedisServer
from tests.support.upstream import LOOP, chatting, serving

KEY = "sk-" + "a1B2c3D4" * 5


def test_a_loop_reaches_a_webhook_whose_link_opens_it_with_secrets_masked(proxied, stack):
    async def accept(request):
        return web.Response()

    receiver = stack.enter_context(serving(accept))
    proxy = proxied(
        chatting(f"The key is {KEY}. {LOOP}"),
        keep="flagged",
        admin_url="https://tap.example",
        webhooks=[{"url": receiver.url, "group_seconds": 0}],
    )
    headers, _ = proxy.chat(f"Use {KEY}.", stream=True)
    stored = proxy.exchange(headers["x-thinktap-id"])
    assert stored["prompt"] == f"Use {'*' * len(KEY)}."
    assert stored["choices"][0]["reasoning"] == f"The key is {'*' * len(KEY)}. {LOOP}"
    (group,) = eventually(lambda: receiver.requests)[0].json["groups"]
    linked = group["url"].replace("https://tap.example/", f"{proxy.admin_url}/api/v1/exchanges")
    assert json.loads(fetch(linked))["exchanges"] == [stored]


def test_eval_reads_exported_labels(proxied):
    proxy = proxied(chatting(LOOP))
    for label in (True, True, False):
        id = proxy.exchange(proxy.chat()[0]["x-thinktap-id"])["id"]
        body = json.dumps({"detector": "runaway", "label": label}).encode()
        fetch(f"{proxy.admin_url}/api/v1/exchanges/{id}/labels", body, method="PUT")
    command = [sys.executable, "-m", "thinktap", "eval", "--json", "--jobs", "1", "-"]
    records = fetch(f"{proxy.admin_url}/api/v1/labels")
    scores = json.loads(
        subprocess.run(command, input=records, capture_output=True, check=True).stdout
    )
    runaway = scores["detectors"]["runaway"]["all"]
    assert (runaway["recall"]["count"], runaway["false_positives"]["count"]) == (2, 1)


def test_replicas_share_redis_and_clients_are_served_while_it_hangs_or_is_away(
    proxied, stack, tmp_path
):
    redis = stack.enter_context(RedisServer(tmp_path))
    first, second = (proxied(chatting(LOOP), redis=redis.url) for _ in range(2))
    headers, expected = first.chat(stream=True)
    assert second.exchange(headers["x-thinktap-id"])["choices"][0]["reasoning"] == LOOP
    redis.pause()
    assert [first.chat(stream=True)[1] for _ in range(3)] == [expected] * 3
    redis.stop()
    assert first.chat(stream=True)[1] == expected
    eventually(lambda: first.metric("thinktap_monitor_errors_total", stage="store") >= 4)
    redis.start()
    assert second.exchange(first.chat()[0]["x-thinktap-id"])
