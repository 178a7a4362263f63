"""Refusing the next request of an agent in a tool loop."""

import anthropic
import openai
import pytest

from tests.support.proxy import running_proxy
from tests.support.upstream import chatting, serving

ASKED = {"role": "user", "content": "Mend the build."}


def history(rounds, result=lambda n: "No such file: build.cfg"):
    messages = [ASKED]
    for n in range(rounds):
        function = {"name": "read_file", "arguments": '{"path": "build.cfg"}'}
        call = {"id": f"c{n}", "type": "function", "function": function}
        messages.append({"role": "assistant", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": f"c{n}", "content": result(n)})
    return messages


@pytest.fixture
def proxy(stack):
    upstream = stack.enter_context(serving(chatting(answer="Done.")))
    route = {"upstream": upstream.url, "on_tool_loop": "refuse"}
    proxy = stack.enter_context(running_proxy(routes=[route]))
    proxy.upstream = upstream
    return proxy


def test_the_refusal_names_the_loop_and_is_not_retried(proxy):
    client = openai.OpenAI(base_url=f"{proxy.url}/v1", api_key="key")
    with pytest.raises(openai.BadRequestError, match=r"tool_loop.*read_file") as refused:
        client.chat.completions.create(model="m", messages=history(12))
    assert refused.value.code == "tool_loop"
    assert proxy.upstream.requests == []
    proxy.await_metric("thinktap_actions_total", action="refuse", result="done")
    (choice,) = proxy.exchange(refused.value.response.headers["x-thinktap-id"])["choices"]
    assert [finding["kind"] for finding in choice["findings"]] == ["tool_loop"]


def test_another_dialect_s_sdk_shows_the_refusal(proxy):
    messages = [ASKED]
    for n in range(12):
        use = {"type": "tool_use", "id": f"c{n}", "name": "read_file", "input": {"path": "a"}}
        result = {"type": "tool_result", "tool_use_id": f"c{n}", "content": "No such file"}
        messages += [{"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]
    client = anthropic.Anthropic(base_url=proxy.url, api_key="key")
    with pytest.raises(anthropic.BadRequestError, match="read_file"):
        client.messages.create(model="m", max_tokens=99, messages=messages)


@pytest.mark.parametrize(
    ("messages", "headers"),
    [
        (history(3), {}),
        (history(12, lambda n: "abcdefghijkl"[n] * 20), {}),
        ([*history(12), {"role": "user", "content": "Try another file."}], {}),
        (history(12), {"x-thinktap-action": "observe"}),
    ],
    ids=["a few tries", "new results", "a person has stepped in", "observed on request"],
)
def test_any_other_request_passes(proxy, messages, headers):
    assert b"Done." in proxy.chat(messages=messages, headers=headers)[1]


def test_cutting_alone_refuses_nothing(proxied):
    proxy = proxied(chatting(answer="Done."), on_runaway="cut")
    assert b"Done." in proxy.chat(messages=history(12))[1]
