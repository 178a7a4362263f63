"""Scripted upstreams, for faults, pacing and known truth."""

import asyncio
import contextlib
import json
from dataclasses import dataclass, field

from aiohttp import web

from tests.support.loops import background_loop


@dataclass
class Received:
    method: str
    target: str
    headers: list  # of (name, value), as sent
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Upstream:
    url: str
    requests: list = field(default_factory=list)


@contextlib.contextmanager
def serving(handler, *, tls=None):
    """Serve an aiohttp handler on loopback. It is cancelled when its client leaves."""
    requests = []

    async def recording(request):
        headers = [(n.decode(), v.decode("latin-1")) for n, v in request.raw_headers]
        requests.append(Received(request.method, request.raw_path, headers, await request.read()))
        return await handler(request)

    async def start():
        app = web.Application(client_max_size=1 << 30)
        app.router.add_route("*", "/{path:.*}", recording)
        runner = web.AppRunner(
            app, handler_cancellation=True, auto_decompress=False, shutdown_timeout=0.1
        )
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls, backlog=1024).start()
        return runner

    with background_loop() as run:
        runner = run(start())
        try:
            yield Upstream(
                f"http{'s' if tls else ''}://127.0.0.1:{runner.addresses[0][1]}", requests
            )
        finally:
            run(runner.cleanup())


@contextlib.contextmanager
def serving_raw(handler):
    """Serve `handler(reader, writer)`, which speaks HTTP by hand."""

    async def closing(reader, writer):
        with contextlib.closing(writer):
            await handler(reader, writer)

    async def stop(server):
        server.close()

    with background_loop() as run:
        server = run(asyncio.start_server(closing, "127.0.0.1", 0))
        try:
            yield Upstream(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}")
        finally:
            run(stop(server))


def replying(parts, content_type="text/event-stream", status=200, headers=None):
    """A handler that sends these byte strings, one write each."""

    async def handler(request):
        response = web.StreamResponse(
            status=status, headers={"Content-Type": content_type, **(headers or {})}
        )
        await response.prepare(request)
        for part in parts:
            await response.write(part)
            await asyncio.sleep(0)
        await response.write_eof()
        return response

    return handler


def chat_event(delta=None, finish_reason=None, **more):
    choice = {"index": 0, "delta": delta or {}, "finish_reason": finish_reason}
    chunk = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    return b"data: %b\n\n" % json.dumps({**chunk, "choices": [choice], **more}).encode()


def chat_events(reasoning="", answer="", finish_reason="stop", step=20):
    """A whole OpenAI chat stream, an event an item."""
    events = [chat_event({"role": "assistant"})]
    for name, text in (("reasoning_content", reasoning), ("content", answer)):
        events += [chat_event({name: text[at : at + step]}) for at in range(0, len(text), step)]
    return [*events, chat_event(finish_reason=finish_reason), b"data: [DONE]\n\n"]


def chatting(reasoning="", answer="", finish_reason="stop"):
    """A handler that gives this reply in OpenAI's chat form, streamed or whole as asked."""

    async def handler(request):
        if (await request.json()).get("stream"):
            return await replying(chat_events(reasoning, answer, finish_reason))(request)
        message = {"role": "assistant", "reasoning_content": reasoning, "content": answer}
        return web.json_response(
            {
                "id": "chatcmpl-1",
                "object": "chat.completion",
                "created": 1,
                "model": "m",
                "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
                "usage": {"prompt_tokens": 9, "completion_tokens": 90, "total_tokens": 99},
            }
        )

    return handler


LOOP = "Wait, I should add the two totals again before I trust the sum. " * 80
