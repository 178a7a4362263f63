"""Signals and workers, on the real command."""

import asyncio
import os
import re
import signal
import socket
import threading
import urllib.error
from pathlib import Path

import pytest
from aiohttp import web

from tests.support.programs import PATIENCE, eventually, fetch
from tests.support.proxy import proxy_process
from tests.support.upstream import LOOP, chat_events, chatting, replying, serving
from tests.support.wire import chat_request, connect, read_until


@pytest.fixture
def held(stack):
    """An upstream that sends "begun", and the rest once `.release` is set."""
    release = threading.Event()

    async def handler(request):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        await response.write(b": begun\n\n")
        while not release.is_set():
            await asyncio.sleep(0.01)
        await response.write_eof(b"".join(chat_events(LOOP)))
        return response

    upstream = stack.enter_context(serving(handler))
    upstream.release = release
    return upstream


def workers_of(proxy):
    pid = proxy.process.pid
    return {int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()}


def refuses(proxy):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", proxy.port)) != 0


@pytest.mark.parametrize("workers", [1, 2])
def test_sigterm_stops_new_requests_and_lets_open_streams_end(stack, held, workers):
    proxy = stack.enter_context(proxy_process("--upstream", held.url, "--workers", workers))
    assert fetch(f"{proxy.admin_url}/readyz") == b"ok\n"
    streams = [stack.enter_context(connect(proxy, chat_request())) for _ in range(4)]
    for stream in streams:
        read_until(stream, b"begun")
    proxy.process.terminate()
    eventually(lambda: refuses(proxy))
    if workers == 1:
        with pytest.raises(urllib.error.HTTPError, match="503"):
            fetch(f"{proxy.admin_url}/readyz")
        assert fetch(f"{proxy.admin_url}/healthz") == b"ok\n"
    held.release.set()
    for stream in streams:
        read_until(stream, b"[DONE]\n\n\r\n0\r\n\r\n")
    assert proxy.process.wait(PATIENCE) == 0
    assert proxy.log.read_text().count("kind=verbatim_loop") == 4


def test_ctrl_c_during_a_drain_ends_it(stack, held):
    proxy = stack.enter_context(proxy_process("--upstream", held.url))
    read_until(stack.enter_context(connect(proxy, chat_request())), b"begun")
    proxy.process.send_signal(signal.SIGINT)
    eventually(lambda: refuses(proxy))
    proxy.process.send_signal(signal.SIGINT)
    assert proxy.process.wait(PATIENCE) == 0
    assert "Traceback" not in proxy.log.read_text()


@pytest.mark.parametrize("workers", [1, 2])
def test_sighup_reloads_without_breaking_a_stream_and_a_bad_file_changes_nothing(
    stack, held, tmp_path, workers
):
    other, file = stack.enter_context(serving(replying([b"other"]))), tmp_path / "thinktap.toml"
    file.write_text(f'upstream = "{held.url}"')
    proxy = stack.enter_context(proxy_process("--config", file, "--workers", workers))
    stream = stack.enter_context(connect(proxy, chat_request()))
    read_until(stream, b"begun")
    for text, logged in [
        (f'upstream = "{other.url}"\nlog_level = "debug"', "restart is needed to change log_level"),
        ('on_runaway = "stop"', 'stays in force: .* on_runaway is "stop"; use observe'),
    ]:
        file.write_text(text)
        proxy.process.send_signal(signal.SIGHUP)
        eventually(lambda: len(re.findall(logged, proxy.log.read_text())) == workers)  # noqa: B023
        eventually(lambda: proxy.log.read_text().count("was reloaded") == workers)
        assert {fetch(proxy.url) for _ in range(8)} == {b"other"}
    held.release.set()
    read_until(stream, b"[DONE]")


def test_workers_share_one_metrics_page_and_one_store_and_a_dead_one_is_replaced(stack):
    upstream = stack.enter_context(serving(chatting(LOOP)))
    proxy = stack.enter_context(proxy_process("--upstream", upstream.url, "--workers", 2))
    first, second = workers_of(proxy)
    for busy in (first, second):  # with one stopped, the other must take the request
        os.kill(busy, signal.SIGSTOP)
        proxy.chat(stream=True)
        os.kill(busy, signal.SIGCONT)
    proxy.await_metric("thinktap_findings_total", 2)
    assert len(proxy.exchanges(2)) == 2
    os.kill(first, signal.SIGKILL)
    eventually(lambda: len(workers_of(proxy) - {first}) == 2)
    os.kill(second, signal.SIGKILL)
    eventually(lambda: len(workers_of(proxy) - {first, second}) == 2)
    proxy.chat(stream=True)
    proxy.await_metric("thinktap_findings_total", 3)
    assert (len(proxy.exchanges(3)), proxy.metric("thinktap_active_streams")) == (3, 0)


def test_workers_leave_when_their_supervisor_is_killed(stack, held):
    proxy = stack.enter_context(proxy_process("--upstream", held.url, "--workers", 2))
    proxy.process.kill()
    eventually(lambda: refuses(proxy))


def test_the_store_opens_whole_after_kill_9(stack, tmp_path):
    upstream = stack.enter_context(serving(chatting(LOOP)))
    flags = ("--upstream", upstream.url, "--data-dir", tmp_path)
    with proxy_process(*flags) as proxy:
        ids = [proxy.exchange(proxy.chat()[0]["x-thinktap-id"])["id"] for _ in range(3)]
        for _ in range(20):
            proxy.chat()
        proxy.process.kill()
    with proxy_process(*flags) as proxy:
        stored = proxy.exchanges()
    assert set(ids) <= {exchange["id"] for exchange in stored}
    assert {exchange["choices"][0]["reasoning"] for exchange in stored} == {LOOP}
