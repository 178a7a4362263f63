"""Each official SDK gets the same through the proxy as direct, and the proxy understands it."""

import inspect
import json

import anthropic
import boto3
import ollama
import openai
import pytest
import trustme
from aiohttp import web
from botocore.config import Config
from google import genai

from tests.dialects import samples
from tests.dialects.samples import ANSWER, BODIES, CALL, THOUGHT, WHOLES
from tests.dialects.support import comparable
from tests.support.proxy import running_proxy
from tests.support.upstream import replying, serving

ASKED = {"model": "m", "messages": [{"role": "user", "content": "Sum?"}]}
SSE = "text/event-stream"
STREAMS = {
    "/chat/completions": (BODIES["chat"][1], SSE),
    "/responses": (samples.named(*samples.RESPONSES_EVENTS), SSE),
    "/messages": (samples.named(*samples.ANTHROPIC_EVENTS), SSE),
    ":streamGenerateContent": (BODIES["gemini-sse"][1], SSE),
    "/converse-stream": (BODIES["converse"][1], "application/vnd.amazon.eventstream"),
    "/api/chat": (BODIES["ollama"][1], "application/x-ndjson"),
}
WHOLE_REPLIES = {
    "/chat/completions": "openai-chat",
    "/responses": "openai-responses",
    "/messages": "anthropic",
    ":generateContent": "gemini",
    "/converse": "bedrock-converse",
    "/api/chat": "ollama",
}


async def provider(request):
    """Every API on one server, each giving the sample reply."""
    if request.headers.get("upgrade"):
        return await responses_socket(request)
    body = await request.json()
    if body.get("model") == "busy":
        error = {"type": "error", "error": {"type": "rate_limit_error", "message": "Slow down."}}
        return web.json_response(error, status=429, headers={"Retry-After": "7"})
    streams = body.get("stream") or "stream" in request.path
    ending = next(filter(request.path.endswith, STREAMS if streams else WHOLE_REPLIES))
    if not streams:
        response = web.json_response(WHOLES[WHOLE_REPLIES[ending]][1])
        response.enable_compression()
        return response
    data, content_type = STREAMS[ending]
    parts = [data[at : at + 97] for at in range(0, len(data), 97)]
    return await replying(parts, content_type)(request)


async def responses_socket(request):
    socket = web.WebSocketResponse()
    await socket.prepare(request)
    async for message in socket:
        lane = {"stream_id": json.loads(message.data)["stream_id"]}
        for event in samples.RESPONSES_EVENTS:
            await socket.send_json(event | lane)
    return socket


@pytest.fixture(scope="module")
def upstream():
    with serving(provider) as upstream:
        yield upstream


@pytest.fixture
def proxy(upstream):
    with running_proxy(upstream.url) as proxy:
        yield proxy


def openai_client(url, kind=openai.OpenAI):
    return kind(base_url=f"{url}/v1", api_key="k", max_retries=0)


def anthropic_client(url, kind=anthropic.Anthropic):
    return kind(base_url=url, api_key="k", max_retries=0)


def gemini_client(url):
    return genai.Client(api_key="k", http_options={"base_url": url})


def openai_chat_whole(url):
    with openai_client(url) as client:
        return client.chat.completions.create(**ASKED)


def openai_chat_streamed(url):
    with openai_client(url) as client:
        return list(client.chat.completions.create(**ASKED, stream=True))


async def openai_chat_whole_async(url):
    async with openai_client(url, openai.AsyncOpenAI) as client:
        return await client.chat.completions.create(**ASKED)


async def openai_chat_streamed_async(url):
    async with openai_client(url, openai.AsyncOpenAI) as client:
        return [chunk async for chunk in await client.chat.completions.create(**ASKED, stream=True)]


def openai_responses_whole(url):
    with openai_client(url) as client:
        return client.responses.create(model="m", input="Sum?")


def openai_responses_streamed(url):
    with openai_client(url) as client:
        return list(client.responses.create(model="m", input="Sum?", stream=True))


def anthropic_whole(url):
    with anthropic_client(url) as client:
        return client.messages.create(**ASKED, max_tokens=50)


def anthropic_streamed(url):
    with anthropic_client(url) as client, client.messages.stream(**ASKED, max_tokens=50) as stream:
        return stream.get_final_message().to_dict()


async def anthropic_streamed_async(url):
    async with anthropic_client(url, anthropic.AsyncAnthropic) as client:
        stream = await client.messages.create(**ASKED, max_tokens=50, stream=True)
        return [event async for event in stream]


def gemini_whole(url):
    with gemini_client(url) as client:
        response = client.models.generate_content(model="m", contents="Sum?")
        return response.candidates, response.usage_metadata


def gemini_streamed(url):
    with gemini_client(url) as client:
        chunks = client.models.generate_content_stream(model="m", contents="Sum?")
        return [(chunk.candidates, chunk.usage_metadata) for chunk in chunks]


def ollama_whole(url):
    return ollama.Client(url).chat(**ASKED)


def ollama_streamed(url):
    return list(ollama.Client(url).chat(**ASKED, stream=True))


def assert_understood(exchange):
    assert (exchange["model"], exchange["prompt"], exchange["outcome"]) == ("m", "Sum?", "ok")
    (choice,) = exchange["choices"]
    assert comparable(choice)[:3] == ("".join(THOUGHT), "".join(ANSWER), [CALL])


@pytest.mark.parametrize(
    "call",
    [
        openai_chat_whole,
        openai_chat_streamed,
        openai_chat_whole_async,
        openai_chat_streamed_async,
        openai_responses_whole,
        openai_responses_streamed,
        anthropic_whole,
        anthropic_streamed,
        anthropic_streamed_async,
        gemini_whole,
        gemini_streamed,
        ollama_whole,
        ollama_streamed,
    ],
)
async def test_an_sdk_gets_the_same_through_the_proxy_as_direct(call, upstream, proxy):
    results = [call(url) for url in (upstream.url, proxy.url)]
    direct, proxied = [
        await result if inspect.isawaitable(result) else result for result in results
    ]
    assert proxied == direct
    assert THOUGHT[1] in repr(proxied)
    sent_direct, sent_proxied = upstream.requests[-2:]
    assert (sent_proxied.target, sent_proxied.body) == (sent_direct.target, sent_direct.body)
    assert_understood(*proxy.exchanges())


@pytest.mark.parametrize("compression", [None, "deflate"])
def test_many_responses_on_one_websocket_are_the_same_as_direct(upstream, proxy, compression):
    def converse(url):
        with (
            openai_client(url).with_options(websocket_base_url=f"ws{url[4:]}/v1") as client,
            client.responses.connect(
                websocket_connection_options={"compression": compression}
            ) as socket,
        ):
            for lane in "aba":
                socket.send(
                    {"type": "response.create", "model": "m", "input": "Sum?", "stream_id": lane}
                )
            return [socket.recv() for _ in samples.RESPONSES_EVENTS * 3]

    assert converse(proxy.url) == converse(upstream.url)
    assert ("permessage-deflate" in str(upstream.requests[-2].headers)) == bool(compression)
    proxy.await_metric("thinktap_exchanges_total", 3, dialect="openai-responses")
    for exchange in proxy.exchanges(3):
        assert_understood(exchange)


@pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])
def test_boto3_with_an_api_key_gets_the_reply_as_sent(upstream, stream, tmp_path, monkeypatch):
    """boto3 sends an API key only over TLS, so here the proxy serves it."""
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "k")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    authority, ca_file, chain = trustme.CA(), tmp_path / "ca.pem", tmp_path / "chain.pem"
    authority.cert_pem.write_to_path(ca_file)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(chain)
    session = boto3.Session("unused", "unused", region_name="us-east-1")
    asked = {"modelId": "m", "messages": [{"role": "user", "content": [{"text": "Sum?"}]}]}
    with running_proxy(upstream.url, tls_cert=str(chain)) as proxy:
        options = {"verify": str(ca_file), "config": Config(signature_version="bearer")}
        client = session.client("bedrock-runtime", endpoint_url=proxy.url, **options)
        if stream:
            events = list(client.converse_stream(**asked)["stream"])
            assert events == [dict([event]) for event in samples.CONVERSE_EVENTS]
        else:
            assert client.converse(**asked)["output"] == samples.CONVERSE_WHOLE["output"]
        assert ("Authorization", "Bearer k") in upstream.requests[-1].headers
        assert_understood(*proxy.exchanges())


def test_an_sdk_raises_the_upstreams_own_error(proxy):
    busy = ASKED | {"model": "busy", "max_tokens": 50}
    with openai_client(proxy.url) as client, pytest.raises(openai.RateLimitError, match="Slow"):
        client.chat.completions.create(**busy)
    with anthropic_client(proxy.url) as client, pytest.raises(anthropic.RateLimitError) as raised:
        client.messages.create(**busy)
    assert raised.value.response.headers["retry-after"] == "7"
