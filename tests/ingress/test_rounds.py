"""Work that nobody waits for is gathered into rounds, and nothing that is measured shows it."""

import asyncio
import json
import threading
import time
from urllib.request import urlopen

import pytest
from aiohttp import web

from tests.support.programs import PATIENCE
from tests.support.upstream import LOOP, chat_event, chatting, replying
from thinktap.watching import pacer
from thinktap.watching.pacer import PacedCalls, PacedWork, Pacer, step_of


class Noting(PacedWork):
    def __init__(self, pacer, done, name):
        super().__init__(pacer)
        self._queue(step_of(lambda: done.append(name)))


@pytest.fixture
def rare_rounds(monkeypatch):
    monkeypatch.setattr(pacer, "ROUND_SECONDS", 3600)


async def worked_off(paced):
    while paced.unsettled:
        await asyncio.sleep(0)


async def test_only_the_first_and_the_awaited_go_ahead_of_the_round(rare_rounds):
    paced, done = Pacer(), []
    *_, awaited, _ = [Noting(paced, done, name) for name in ("first", "a", "awaited", "b")]
    await asyncio.sleep(0.01)
    await awaited.settled()
    assert done == ["first", "awaited"]
    await paced.begin_round()[0].settled()
    await asyncio.sleep(0.01)
    assert done[2:] == ["a", "b"]


async def test_a_full_round_waits_no_longer(rare_rounds):
    paced, done = Pacer(), []
    for number in range(1 + pacer.ROUND_COUNT):  # the first is a round of its own
        Noting(paced, done, number)
    Noting(paced, done, "next round")
    await worked_off(paced)
    assert done == [*range(1 + pacer.ROUND_COUNT)]


async def test_calls_keep_up_with_the_many_that_add_them(monkeypatch):
    monkeypatch.setattr(pacer, "perf_counter", lambda: 0)  # no turn ever runs out
    paced, made, waiting = Pacer(), [], []
    calls = PacedCalls(paced, on_error=pytest.fail)

    class Adding(PacedWork):
        def __init__(self, number):
            super().__init__(paced)
            self._queue(step_of(lambda: calls.add(lambda: made.append(number))))
            self._queue(step_of(lambda: waiting.append(number + 1 - len(made))))

    adding = [Adding(number) for number in range(20 * pacer.ROUND_COUNT)]
    paced.begin_round()
    await worked_off(paced)
    assert made == [*range(len(adding))]
    assert max(waiting) <= pacer.ROUND_COUNT


@pytest.mark.parametrize(("waited", "place"), [(0, 0), (2 * pacer.OVERTAKING_SECONDS, 3)])
async def test_a_client_goes_before_a_round_until_that_is_late(waited, place, monkeypatch):
    paced, done = Pacer(), []
    monkeypatch.setattr(pacer, "work_time", lambda: 0)
    for name in "abc":
        Noting(paced, done, name)
    paced.begin_round()
    monkeypatch.setattr(pacer, "work_time", lambda: waited)
    await Noting(paced, done, "client").settled_within(60)
    assert done.index("client") == place


def test_the_admin_port_and_the_findings_header_wait_for_no_round(rare_rounds, proxied):
    proxy = proxied(chatting(LOOP, "", "length"), limits={"findings_header_ms": 60_000})
    for count in range(1, 4):
        headers, _ = proxy.chat(stream=count == 2)
        assert ("x-thinktap-findings" in headers) == (count != 2)
        proxy.await_metric("thinktap_exchanges_total", count)


def test_a_request_that_waits_is_still_read_if_its_response_cannot_be(rare_rounds, proxied):
    proxy = proxied(replying([b"?"], headers={"Content-Encoding": "unheard-of"}))
    for _ in range(2):
        exchange = proxy.exchange(proxy.chat(stream=True)[0]["x-thinktap-id"])
        assert exchange["model"] == "m" and exchange["choices"][0]["skipped"]


def test_the_first_token_is_timed_by_its_arrival_however_late_it_is_read(rare_rounds, proxied):
    deltas = [{"role": "assistant"}] * 12 + [{"content": "4"}] * 12
    wanted, seen = threading.Semaphore(0), []

    async def one_at_a_time(request):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        for delta in deltas:
            await asyncio.to_thread(wanted.acquire, timeout=PATIENCE)
            await response.write(chat_event(delta))
        return response

    proxy = proxied(one_at_a_time)
    body = json.dumps({"messages": [{"role": "user", "content": "2 + 2?"}], "stream": True})
    with urlopen(f"{proxy.url}/v1/chat/completions", body.encode(), PATIENCE) as reply:
        for delta in deltas:
            time.sleep(0.002)
            seen.append(time.time())
            wanted.release()
            assert reply.read(len(chat_event(delta))) == chat_event(delta)
        reply.read()
    exchange = proxy.exchange(reply.headers["x-thinktap-id"])
    assert seen[11] < exchange["started"] + exchange["first_token"] < seen[15]
