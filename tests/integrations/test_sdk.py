"""The plug-in in LiteLLM's SDK. Each case is a process that makes one call and exits."""

import json
import os
import socket
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.integrations.provider import ANSWER, asking, kinds, left_in, prompt
from tests.support.programs import free_port
from tests.support.upstream import LOOP

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"


@dataclass
class Run:
    result: object
    log: str
    exchanges: list  # newest first


@pytest.fixture(scope="module")
def program(web):
    with subprocess.Popen(
        [sys.executable, "-m", "tests.integrations.sdk_program"],
        cwd=Path(__file__).parents[2],
        env=os.environ | web.env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        yield process


@pytest.fixture
def run(program, provider, tmp_path):
    def run(case, script="loop", model="openai/m", **env):
        arguments = {
            "model": model,
            "messages": asking(prompt(script)),
            "api_base": provider.url + ("" if model.startswith("anthropic/") else "/v1"),
            "api_key": "key-of-the-user",
            "extra_headers": {"traceparent": f"00-{TRACE}-00f067aa0ba902b7-01"},
        }
        usual = {"ADMIN_PORT": free_port(), "DATA_DIR": tmp_path, "KEEP": "all"}
        env = {f"THINKTAP_{name}": str(value) for name, value in (usual | env).items()}
        log = tmp_path / "log"
        order = {"case": case, "env": env, "arguments": arguments, "log": str(log)}
        print(json.dumps(order), file=program.stdin, flush=True)
        result = json.loads(program.stdout.readline())
        assert program.stdout.readline() == "0\n", log.read_text()
        return Run(result, log.read_text(), left_in(tmp_path))

    return run


@pytest.mark.parametrize(
    ("case", "model", "dialect"),
    [
        ("whole", "openai/m", "openai-chat"),
        ("streamed", "openai/m", "openai-chat"),
        ("async_whole", "openai/m", "openai-chat"),
        ("async_streamed", "hosted_vllm/m", "openai-chat"),
        ("messages_streamed", "anthropic/claude-sonnet-4-5", "anthropic"),
        ("responses_streamed", "openai/gpt-5", "openai-responses"),
    ],
)
def test_a_call_is_watched_once_and_flushed_at_exit(run, case, model, dialect):
    ran = run(case, model=model)
    (exchange,) = ran.exchanges
    (choice,) = exchange["choices"]
    assert ran.result == choice["reasoning"] == LOOP
    assert (choice["answer"], kinds(exchange)) == (ANSWER, ["verbatim_loop"])
    assert (exchange["outcome"], exchange["dialect"]) == ("ok", dialect)
    assert (exchange["usage"]["output_tokens"], exchange["trace_id"]) == (90, TRACE)
    assert exchange["prompt"].startswith("script-loop")
    assert "key-of-the-user" not in json.dumps(exchange) + ran.log
    assert "monitor error" not in ran.log


@pytest.mark.parametrize("case", ["closed", "dropped", "left_open", "async_timed_out"])
def test_a_stream_that_is_given_up_is_judged_as_far_as_it_came(run, case):
    ran = run(case, "stall")
    (exchange,) = ran.exchanges
    assert (ran.result, exchange["outcome"]) == (None, "cancelled")
    assert kinds(exchange) == ["verbatim_loop"]


def test_a_whole_call_that_is_cancelled_is_counted(run):
    ran = run("async_cancelled", "mute")
    assert (ran.result, [e["outcome"] for e in ran.exchanges]) == (None, ["cancelled"])


@pytest.mark.parametrize("case", ["whole", "async_streamed"])
def test_a_refused_call_raises_as_before_and_is_one_error(run, case):
    ran = run(case, 400)
    (exchange,) = ran.exchanges
    assert (ran.result, exchange["outcome"], exchange["status"]) == (
        "BadRequestError",
        "error",
        400,
    )


def test_a_fallback_is_an_exchange_of_its_own(run):
    ran = run("async_fallback", model="hosted_vllm/m")
    assert ran.result == LOOP
    assert [(e["model"], e["outcome"]) for e in ran.exchanges] == [("b", "ok"), ("a", "error")]


def test_a_forked_process_watches_its_own_calls(run):
    ran = run("forked")
    assert (ran.result, [*map(kinds, ran.exchanges)]) == (0, [["verbatim_loop"]])


def test_a_reply_that_litellm_redacts_is_skipped_and_not_clear(run):
    (exchange,) = run("redacted").exchanges
    assert exchange["choices"][0]["skipped"]["runaway"] == "redacted"


def test_with_a_busy_admin_port_calls_are_still_watched(run):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ran = run("streamed", ADMIN_PORT=taken.getsockname()[1])
    assert "has no admin port" in ran.log
    assert "change THINKTAP_ADMIN_PORT" in ran.log
    assert (ran.result, kinds(ran.exchanges[0])) == (LOOP, ["verbatim_loop"])


def test_with_a_bad_setting_calls_go_on_unwatched(run):
    ran = run("async_streamed", KEEP="some")
    assert 'NOT watched, and go on as before: THINKTAP_KEEP is "some"; use flagged' in ran.log
    assert (ran.result, ran.exchanges) == (LOOP, [])


def test_a_fault_of_the_plugins_fails_no_call_and_clears_no_check(run):
    ran = run("with_a_fault")
    assert ran.result == LOOP
    assert ran.log.count("ZeroDivisionError") == 1
    assert ran.exchanges[0]["choices"][0]["skipped"]["runaway"] == "monitor_error"
