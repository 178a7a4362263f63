"""A worker that is behind sheds checks, long before its account of memory is full."""

import asyncio
import contextlib
import time
from types import SimpleNamespace

import pytest

from tests.support.programs import free_port
from tests.support.proxy import running_proxy
from tests.taps.exports import export_of, genai, over_http, span
from thinktap.config import Route
from thinktap.watching import pacer

ROUTE = Route(upstream="http://model.invalid")


@pytest.fixture
def worker(monkeypatch):
    """`worker.wait(count, seconds)` leaves that many taps with work, through so much CPU time."""
    clock, stuck, port = SimpleNamespace(now=0.0), [], free_port()
    monkeypatch.setattr(pacer, "work_time", lambda: clock.now)

    async def open_tap(blocked=False):
        tap = proxy.service.monitor.open(ROUTE, "openai-chat", {})
        stuck.append((tap, gate := asyncio.get_running_loop().create_future()))
        tap.feed([gate] * blocked, 10)
        tap.begin()
        return tap

    async def feed(tap):
        tap.feed([], 10)

    async def catch_up():
        while stuck:
            tap, gate = stuck.pop()
            gate.set_result(None)
            tap.close()
            await tap.settled()

    def wait(count, seconds):
        taps = [proxy.run(open_tap(blocked=True)) for _ in range(count)]
        clock.now += seconds
        return taps

    with contextlib.ExitStack() as stack:
        proxy = stack.enter_context(running_proxy(otlp_port=port, keep="none"))
        stack.callback(lambda: proxy.run(catch_up()))
        yield SimpleNamespace(
            wait=wait,
            open=lambda: proxy.run(open_tap()),
            feed=lambda tap: proxy.run(feed(tap)),
            catch_up=lambda: proxy.run(catch_up()),
            export=lambda: over_http(port, export_of(span(genai("Hm.", "4"))))[0],
        )


def test_new_exchanges_are_shed_and_exports_put_off_until_it_has_caught_up(worker):
    waiting = worker.wait(pacer.BEHIND_COUNT, 2 * pacer.BEHIND_SECONDS)
    assert (worker.open().skipped, worker.export()) == ("overloaded", 503)
    worker.feed(waiting[0])
    assert not any(tap.skipped for tap in waiting)
    worker.catch_up()
    assert (worker.open().skipped, worker.export()) == (None, 200)


@pytest.mark.parametrize(("count", "seconds"), [(pacer.BEHIND_COUNT - 1, 60), (100, 0.4)])
def test_neither_a_few_slow_exchanges_nor_a_burst_sheds_any(worker, count, seconds):
    first, *_ = worker.wait(count, seconds)
    worker.feed(first)
    assert (first.skipped, worker.open().skipped) == (None, None)


def test_only_a_stream_that_is_far_behind_and_still_coming_is_given_up(worker):
    coming, ended, *_ = worker.wait(pacer.BEHIND_COUNT, 2 * pacer.GIVE_UP_SECONDS)
    worker.feed(coming)
    assert (coming.skipped, ended.skipped) == ("overloaded", None)


@pytest.mark.parametrize(
    ("run_on", "counts"), [("the loop", True), ("the reading thread", True), ("another", False)]
)
async def test_only_the_cpu_time_of_the_threads_that_watch_makes_work_late(run_on, counts):
    def spend():
        end = time.thread_time() + 0.1
        while time.thread_time() < end:
            pass

    before = pacer.work_time()
    if run_on == "another":
        await asyncio.to_thread(spend)
    else:
        await pacer.off_loop(0 if run_on == "the loop" else pacer.LARGE_BYTES + 1, spend)
    assert (pacer.work_time() - before >= 0.1) == counts
