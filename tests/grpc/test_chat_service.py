"""thinktap.v1.Chat"""

import asyncio
import threading

import grpc
import pytest
from aiohttp import web

from tests.grpc.support import LOOP_UNIT, PROMPT, SOUND, drain, grpc_proxy, id_of
from tests.support.model_servers import LOOPING_PROMPT
from tests.support.programs import PATIENCE, free_port
from tests.support.upstream import chat_event, chat_events, chatting, replying, serving
from thinktap.v1.chat_pb2 import GenerateRequest
from thinktap.v1.chat_pb2_grpc import ChatStub


def generate(proxy, prompt=PROMPT, metadata=(), **fields):
    fields = {"model": "m", "messages": [{"role": "user", "content": prompt}], **fields}
    return ChatStub(proxy.channel).Generate(GenerateRequest(**fields), metadata=metadata)


def said(events):
    return "".join(e.reasoning for e in events), "".join(e.answer for e in events)


@pytest.fixture
def before(stack):
    def start(handler, **keys):
        upstream = stack.enter_context(serving(handler))
        proxy = stack.enter_context(grpc_proxy(upstream.url, **keys))
        proxy.requests = upstream.requests
        return proxy

    return start


def looping(stopped):
    async def handler(request):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        try:
            while True:
                await response.write(chat_event({"reasoning_content": LOOP_UNIT}))
                await asyncio.sleep(0.002)
        finally:
            stopped.set()

    return handler


def test_a_reply_comes_as_typed_events_and_the_request_as_openai_has_it(before):
    call = {"index": 0, "id": "c2", "function": {"name": "save", "arguments": "{}"}}
    events = chat_events(SOUND, "It is 42.")[:-2]
    events += [chat_event({"tool_calls": [call]}, "tool_calls", usage={"completion_tokens": 30})]
    proxy = before(replying(events))
    history = [
        {"role": "assistant", "tool_calls": [{"id": "c1", "name": "look"}]},
        {"role": "tool", "content": "12, 30", "tool_call_id": "c1"},
    ]
    stream = generate(
        proxy,
        messages=history,
        temperature=0,
        tools=[{"name": "save"}],
        extra_json='{"reasoning_effort": "low"}',
        metadata=[("authorization", "Bearer k"), ("trace-bin", b"\xff")],
    )
    *events, last = stream
    assert said(events) == (SOUND, "It is 42.")
    assert (events[-1].tool_call.name, last.done.finish_reason) == ("save", "tool_calls")
    assert (last.done.usage.output_tokens, last.done.report.checks["runaway"]) == (30, "clear")
    assert proxy.exchange(id_of(stream))["route"] == "default"
    (request,) = proxy.requests
    assert request.target == "/v1/chat/completions"
    assert ("authorization", "Bearer k") in [(n.lower(), v) for n, v in request.headers]
    body = request.json
    assert (body["temperature"], body["reasoning_effort"], body["stream"]) == (0, "low", True)
    assert "max_tokens" not in body
    assert body["tools"][0]["function"]["name"] == "save"
    assert body["messages"][0]["tool_calls"][0]["id"] == body["messages"][1]["tool_call_id"]


def test_think_tags_become_reasoning(before):
    proxy = before(chatting(answer=f"<think>{SOUND}</think>42"))
    assert said(list(generate(proxy))) == (SOUND, "42")


def test_a_lone_closing_tag_says_that_the_answer_so_far_was_reasoning(before):
    events = list(generate(before(chatting(answer=f"{SOUND}\n</think>42"))))
    mark = [event.answer_was_reasoning for event in events].index(True)
    assert (said(events[:mark])[1].strip(), said(events[mark:])[1]) == (SOUND, "42")


def test_a_finding_comes_in_mid_stream_and_cancelling_stops_the_model(before):
    stopped = threading.Event()
    proxy = before(looping(stopped))
    stream = generate(proxy)
    assert next(e.finding for e in stream if e.HasField("finding")).kind == "verbatim_loop"
    stream.cancel()
    assert stopped.wait(PATIENCE)
    assert proxy.exchange(id_of(stream))["outcome"] == "cancelled"


def test_the_routes_cut_applies(before):
    stopped = threading.Event()
    *events, last = generate(before(looping(stopped), on_runaway="cut"))
    assert (last.done.finish_reason, last.done.report.outcome) == ("length", "cut")
    assert any(event.finding.conclusive for event in events)
    assert stopped.wait(PATIENCE)


def test_the_routes_rescue_applies(before):
    async def handler(request):
        resumed = (await request.json())["messages"][-1]["role"] == "assistant"
        return await (chatting(answer="42") if resumed else looping(threading.Event()))(request)

    *events, last = generate(before(handler, on_runaway="rescue", resume="prefill"))
    assert (said(events)[1].strip(), last.done.finish_reason) == ("42", "stop")
    assert (last.done.report.outcome, last.done.report.checks["runaway"]) == ("rescued", "flagged")


def test_an_upstreams_refusal_keeps_its_meaning_and_words(before):
    call = generate(before(replying([b'{"error": "bad key"}'], "application/json", 401)))
    assert call.code() is grpc.StatusCode.UNAUTHENTICATED
    assert "bad key" in call.details()


@pytest.mark.parametrize(
    ("parts", "content_type", "words"),
    [
        ([chat_event({"content": "a"}), b'data: {"error": "x"}\n\n'], "text/event-stream", "error"),
        ([b"<html>"], "text/html", "not in OpenAI's chat form"),
    ],
)
def test_a_broken_reply_is_an_error(before, parts, content_type, words):
    call = generate(before(replying(parts, content_type)))
    drain(call)
    assert call.code() is grpc.StatusCode.INTERNAL
    assert words in call.details()


def test_a_route_is_picked_by_name_and_bad_requests_say_what_to_mend(stack):
    upstream = stack.enter_context(serving(chatting(answer="42")))
    routes = [
        {"name": "zai", "prefix": "/zai", "upstream": f"{upstream.url}/api/paas/v4"},
        {"name": "down", "prefix": "/down", "upstream": f"http://127.0.0.1:{free_port()}"},
    ]
    proxy = stack.enter_context(grpc_proxy(routes=routes))
    assert said(list(generate(proxy, route="zai"))) == ("", "42")
    assert upstream.requests[0].target == "/api/paas/v4/chat/completions"
    assert generate(proxy, route="down").code() is grpc.StatusCode.UNAVAILABLE
    for fields, words in [
        ({}, "set route to one of: down, zai"),
        ({"route": "zai", "messages": []}, "messages is empty"),
        ({"route": "zai", "extra_json": "[1]"}, "extra_json is not a JSON object"),
        ({"route": "zai", "extra_json": '{"n": 2}'}, "one call a reply"),
    ]:
        call = generate(proxy, **fields)
        assert call.code() is grpc.StatusCode.INVALID_ARGUMENT
        assert words in call.details()


def test_with_no_http_route_it_says_how_to_add_one(stack):
    assert "--upstream URL" in generate(stack.enter_context(grpc_proxy())).details()


def test_a_real_models_loop_is_flagged(stack, ollama):
    proxy = stack.enter_context(grpc_proxy(ollama.url))
    *events, last = generate(proxy, LOOPING_PROMPT, model="gpt2", temperature=0, max_tokens=250)
    assert (last.done.finish_reason, last.done.usage.output_tokens) == ("length", 250)
    assert "verbatim_loop" in [event.finding.kind for event in events]
