"""The client and the scripted upstream of each mode."""

import asyncio
import contextlib
import json
import zlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

import aiohttp
import grpc
from aiohttp import web

from benchmarks.faults.history import ANSWER, THOUGHT, History
from tests.grpc.support import wire
from tests.support.upstream import LOOP, chat_events
from thinktap.config.limits import MIB
from thinktap.v1 import chat_pb2, monitor_pb2

TGIS = "/fmaas.GenerationService/GenerateStream"
ROOMY = [("grpc.max_receive_message_length", -1), ("grpc.use_local_subchannel_pool", 1)]


@dataclass
class Run:
    """The scripted upstream of one mode, and its agents. An agent says if it got its bytes."""

    history: History
    agents: int
    url: str = ""
    target: str = ""
    arrived: int = 0
    everyone: asyncio.Event = field(default_factory=asyncio.Event)

    async def together(self) -> None:
        self.arrived += 1
        if self.arrived >= self.agents:
            self.everyone.set()
        await self.everyone.wait()

    async def serve_http(self, request: web.Request) -> web.StreamResponse:
        if request.method == "GET":
            return await self.serve_socket(request)
        size = checksum = 0
        tail = b""
        async for part in request.content.iter_any():
            size, checksum = size + len(part), zlib.crc32(part, checksum)
            tail = (tail + part[-400:])[-400:]
        headers = {"x-size": str(size), "x-checksum": str(checksum)}
        await self.together()
        if "x-logprobs" in request.headers:
            response = web.StreamResponse(headers=headers | {"content-type": "application/json"})
            await response.prepare(request)
            for at in range(0, len(self.history.logprobs), MIB):
                await response.write(self.history.logprobs[at : at + MIB])
            return response
        if b'"stream":true' not in tail and "content-encoding" not in request.headers:
            choice = {"message": {"content": ANSWER}, "finish_reason": "stop"}
            return web.json_response({"choices": [choice]}, headers=headers)
        loops = "x-loop" in request.headers and b"final answer now" not in tail
        response = web.StreamResponse(headers=headers | {"content-type": "text/event-stream"})
        await response.prepare(request)
        with contextlib.suppress(ConnectionError):
            for event in chat_events(LOOP if loops else THOUGHT, ANSWER, step=100):
                await response.write(event)
                await asyncio.sleep(0.02)
        return response

    async def serve_socket(self, request: web.Request) -> web.StreamResponse:
        socket = web.WebSocketResponse(max_msg_size=0, decode_text=False)
        await socket.prepare(request)
        checksum = zlib.crc32((await socket.receive()).data)
        await self.together()
        await socket.send_json({"type": "response.created", "response": {"id": "r"}})
        await socket.send_json({"type": "response.reasoning_text.delta", "delta": THOUGHT})
        await socket.send_json({"type": "response.output_text.delta", "delta": ANSWER})
        done = {"type": "response.completed", "response": {"status": "completed"}}
        await socket.send_json(done | {"checksum": checksum})
        await socket.close()
        return socket

    async def serve_grpc(self, _: object, context: grpc.aio.ServicerContext) -> None:
        checksum = zlib.crc32(await context.read())
        await self.together()
        loops = "x-loop" in dict(context.invocation_metadata())
        text = f"<think>{LOOP if loops else THOUGHT}</think>{ANSWER}"
        for at in range(0, len(text), 100):
            await context.write(wire(f4=text[at : at + 100]))
            await asyncio.sleep(0.02)
        await context.write(wire(f7=2, f99=checksum))

    async def post(self, body: bytes, headers: dict[str, str]) -> tuple[dict[str, str], bytes]:
        async def parts():
            for at in range(0, len(body), MIB):
                yield memoryview(body)[at : at + MIB]

        headers = {"content-length": str(len(body)), "content-type": "application/json", **headers}
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(600)) as session,
            session.post(f"{self.url}/v1/chat/completions", data=parts(), headers=headers) as got,
        ):
            return {k.lower(): v for k, v in got.headers.items()}, await got.read()

    async def relayed(self, loop: dict[str, str], form: str = "streamed", **more: str) -> bool:
        body = getattr(self.history, form)
        headers, reply = await self.post(body, loop | more)
        wanted = b"".join(chat_events(LOOP if loop else THOUGHT, ANSWER, step=100))
        return (headers.get("x-checksum"), reply) == (str(zlib.crc32(body)), wanted)

    async def acted_on(self, loop: dict[str, str], form: str = "streamed") -> bool:
        """The request may be changed, and a loop may be cut; the reply must end properly."""
        body = getattr(self.history, form)
        headers, reply = await self.post(body, loop)
        ended = reply.endswith(b"[DONE]\n\n") if form == "streamed" else json.loads(reply)
        answered = ANSWER.encode() in reply or (loop and b'"length"' in reply)
        return bool(ended and answered and int(headers["x-size"]) >= len(body) - 1)

    async def with_logprobs(self, _: dict[str, str]) -> bool:
        body = b'{"model": "m", "logprobs": true, "messages": [{"role": "user", "content": "Go"}]}'
        return (await self.post(body, {"x-logprobs": "1"}))[1] == self.history.logprobs

    async def over_socket(self, _: dict[str, str]) -> bool:
        async with (
            aiohttp.ClientSession() as session,
            session.ws_connect(f"{self.url}/v1/responses") as socket,
        ):
            await socket.send_frame(self.history.create, aiohttp.WSMsgType.TEXT)
            events = [json.loads(message.data) async for message in socket]
        return len(events) == 4 and events[-1]["checksum"] == zlib.crc32(self.history.create)

    async def call(self, method: str, message: bytes, metadata: dict[str, str]) -> list[bytes]:
        async with grpc.aio.insecure_channel(self.target, ROOMY) as channel:
            return [
                m async for m in channel.unary_stream(method)(message, metadata=[*metadata.items()])
            ]

    async def over_grpc(self, loop: dict[str, str]) -> bool:
        try:
            messages = await self.call(TGIS, self.history.tgis, loop)
        except grpc.aio.AioRpcError as error:
            return bool(loop) and error.code() is grpc.StatusCode.ABORTED
        return messages[-1] == wire(f7=2, f99=zlib.crc32(self.history.tgis))

    async def scanned(self, _: dict[str, str]) -> bool:
        (reply,) = await self.call("/thinktap.v1.Monitor/Scan", self.history.scan, {})
        return monitor_pb2.ScanResponse.FromString(reply).report.outcome == "ok"

    async def generated(self, _: dict[str, str]) -> bool:
        messages = await self.call("/thinktap.v1.Chat/Generate", self.history.generate, {})
        return "".join(chat_pb2.GenerateResponse.FromString(m).answer for m in messages) == ANSWER


@dataclass
class Mode:
    agent: Callable[[Run, dict[str, str]], Awaitable[bool]]
    form: str  # of the history, which is made before the clock starts
    route: str = ""  # more keys, in TOML


CUT = 'on_runaway = "cut"'
MODES = {
    "observe": Mode(Run.relayed, "streamed"),
    "gzip": Mode(
        lambda run, loop: run.relayed(loop, "gzipped", **{"content-encoding": "gzip"}), "gzipped"
    ),
    "logprobs": Mode(Run.with_logprobs, "logprobs"),
    "cut": Mode(Run.acted_on, "streamed", CUT),
    "cut-whole": Mode(lambda run, loop: run.acted_on(loop, "whole"), "whole", CUT),
    "rescue": Mode(Run.acted_on, "streamed", 'on_runaway = "rescue"\nresume = "prefill"'),
    "refuse": Mode(Run.relayed, "streamed", 'on_tool_loop = "refuse"'),
    "ask-logprobs": Mode(Run.acted_on, "streamed", "ask_logprobs = true"),
    "websocket": Mode(Run.over_socket, "create"),
    "grpc": Mode(Run.over_grpc, "tgis"),
    "grpc-cut": Mode(Run.over_grpc, "tgis", CUT),
    "grpc-scan": Mode(Run.scanned, "scan"),
    "grpc-chat": Mode(Run.generated, "generate"),
}
