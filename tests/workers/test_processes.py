"""Real proxies, workers and Redis, each a process that is killed, stopped or hung."""

import importlib.util
import itertools
import json
import os
import re
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.collector import collecting
from tests.support.programs import eventually
from tests.support.proxy import proxy_process, running_proxy
from tests.support.upstream import replying, serving
from tests.workers.support import config_file, echoing, settled, with_fake_models, worker_process
from thinktap.cli import main

QUICK = "keep = 'all'\n[queue]\nsample = 1\nclaim_seconds = 1\nattempts = 20\n"
TRACE = "ab" * 16


@pytest.fixture
def upstream(stack):
    return stack.enter_context(serving(echoing)).url


def ask(proxy, prompt, **more):
    headers, body = proxy.chat(prompt, **more)
    assert json.loads(body)["choices"][0]["message"]["content"] == "It is done."
    return headers["x-thinktap-id"]


def local_worker(proxy, number=0):
    pattern = r"the local worker is process (\d+)"
    return int(eventually(lambda: re.findall(pattern, proxy.log.read_text())[number:])[0])


def stalled(folder):
    return int(eventually(lambda: list(folder.glob("stalled-*")))[0].name.partition("-")[2])


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_a_local_workers_results_reach_the_proxys_metrics_spans_and_webhooks(
    stack, upstream, tmp_path
):
    hook, collector = stack.enter_context(serving(replying([]))), stack.enter_context(collecting())
    file = config_file(tmp_path, f"{QUICK}[[webhooks]]\nurl = '{hook.url}'\ngroup_seconds = 0")
    flags = ["--upstream", upstream, "--deep", "--workers", 2, "--config", file]
    with proxy_process(*flags, env=with_fake_models(tmp_path) | collector.env) as proxy:
        id = ask(proxy, "SUBTLE", headers={"traceparent": f"00-{TRACE}-{'cd' * 8}-01"})
        assert settled(proxy, id)["findings"][0]["tier"] == "model"
        for _ in range(7):
            ask(proxy, "Nothing to see.")
        proxy.await_metric("thinktap_queue_jobs_total", 8, state="done")
        proxy.await_metric("thinktap_findings_total", 1, tier="model")
        assert id in eventually(lambda: hook.requests)[0].body.decode()
        eventually(lambda: sum(span.trace_id.hex() == TRACE for span in collector.spans) == 2)
        spans = {s.name: s for s in collector.spans if s.trace_id.hex() == TRACE}
        child = spans.pop("thinktap.check model")
        assert [child.parent_span_id] == [span.span_id for span in spans.values()]
        worker = local_worker(proxy)
        proxy.process.terminate()
        assert proxy.process.wait() == 0
        assert has_ended(worker)


def test_a_local_job_outlives_its_worker_and_then_its_proxy(upstream, tmp_path):
    flags = ["--upstream", upstream, "--deep", "--config", config_file(tmp_path, QUICK)]
    flags += ["--data-dir", tmp_path / "data"]
    with proxy_process(*flags, env=with_fake_models(tmp_path)) as proxy:
        id = ask(proxy, "SUBTLE, and it will STALL")
        os.kill(stalled(tmp_path), signal.SIGKILL)
        second = local_worker(proxy, 1)
        eventually((tmp_path / f"stalled-{second}").exists)
        assert proxy.exchange(id)["choices"][0]["checks"]["rationalization"] == "pending"
        proxy.process.kill()
        eventually(lambda: has_ended(second))
    (tmp_path / "go").touch()
    with proxy_process(*flags, env=with_fake_models(tmp_path)) as proxy:
        assert settled(proxy, id)["checks"]["rationalization"] == "flagged"


def test_a_local_worker_that_cannot_start_says_why_and_leaves_nothing_pending(upstream, tmp_path):
    (tmp_path / "broken").touch()
    file = config_file(tmp_path, QUICK.replace("attempts = 20", "attempts = 1"))
    flags = ["--upstream", upstream, "--deep", "--config", file]
    with proxy_process(*flags, env=with_fake_models(tmp_path)) as proxy:
        assert settled(proxy, ask(proxy, "SUBTLE"))["skipped"]["rationalization"] == "set_aside"
        eventually(lambda: "the weights are missing" in proxy.log.read_text())


def test_every_job_gets_one_result_though_a_worker_is_killed_and_redis_restarts(
    stack, upstream, redis_server, tmp_path
):
    flags = ["--redis", redis_server.url, "--config", config_file(tmp_path, QUICK), "--deep"]
    env = with_fake_models(tmp_path)

    def start_worker(name):
        return stack.enter_context(worker_process(tmp_path / name, *flags, env=env))

    def total(processes, name, **labels):
        return sum(process.metric(f"thinktap_{name}_total", **labels) for process in processes)

    doomed = start_worker("doomed")
    proxies = [stack.enter_context(proxy_process("--upstream", upstream, *flags)) for _ in "ab"]
    ids, enough = [ask(proxies[0], "SUBTLE, and it will STALL")], threading.Event()
    assert stalled(tmp_path) == doomed.process.pid
    workers = [start_worker("first"), start_worker("second")]

    def traffic():
        for proxy in itertools.cycle(proxies):
            if enough.wait(0.03):
                return
            ids.append(ask(proxy, "SUBTLE"))

    def more_traffic():
        count = len(ids)
        eventually(lambda: client.done() or len(ids) > count + 20)

    with ThreadPoolExecutor(1) as pool:
        client = pool.submit(traffic)
        try:
            more_traffic()
            doomed.process.kill()
            (tmp_path / "go").touch()
            more_traffic()
            redis_server.stop()
            more_traffic()
            redis_server.start()
            backlog = len(ids)
            eventually(
                lambda: client.done() or total(workers, "queue_jobs", state="done") > backlog
            )
        finally:
            enough.set()
        client.result()

    eventually(lambda: total(workers, "queue_jobs", state="done") >= len(ids))
    for id, proxy in zip(ids, itertools.cycle(reversed(proxies))):
        assert [found["tier"] for found in settled(proxy, id)["findings"]] == ["model"]
    assert total(proxies, "queue_jobs", state="queued") == len(ids)
    assert total(workers, "queue_jobs", state="done") == len(ids)
    assert total(workers, "findings", tier="model") == len(ids)
    assert total(proxies + workers, "queue_dropped") == 0

    workers[0].process.terminate()
    assert workers[0].process.wait() == 0


def test_requests_are_answered_while_redis_hangs_and_their_jobs_are_queued_once(
    upstream, redis_server
):
    keys = {"redis": redis_server.url, "deep": True, "queue": {"sample": 1}}
    with running_proxy(upstream, **keys) as proxy:
        ask(proxy, "Before.")
        proxy.await_metric("thinktap_queue_depth", 1)
        with redis_server.paused():
            for _ in range(5):
                ask(proxy, "Meanwhile.")
            eventually(lambda: proxy.metric("thinktap_monitor_errors_total", stage="queue"))
        proxy.await_metric("thinktap_queue_jobs_total", 6, state="queued")
        proxy.await_metric("thinktap_queue_depth", 6)


@pytest.mark.parametrize(
    ("arguments", "toml", "mend"),
    [
        (["worker"], "", "give --redis URL"),
        (["worker", "--redis", "redis://127.0.0.1:1", "--no-deep"], "", "give --deep"),
        (["worker", "--redis", "redis://127.0.0.1:1"], "", "thinktap[models]"),
        (["serve", "--upstream", "http://127.0.0.1:1", "--deep"], "", "thinktap[models]"),
        (
            ["serve", "--upstream", "http://127.0.0.1:1"],
            "[judge]\nmodel='a/b'",
            "thinktap[litellm]",
        ),
    ],
)
def test_what_cannot_start_says_how_to_mend_it(
    arguments, toml, mend, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert main([*arguments, "--config", str(config_file(tmp_path, toml))]) == 2
    assert mend in capsys.readouterr().err
