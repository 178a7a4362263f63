"""The soak's traffic: streams in five dialects, from clients and an upstream that misbehave."""

import asyncio
import functools
import json
import random
import re
import socket
import struct
from collections import Counter

import upstream

MODEL_NAMES = 10_000
PATHS = {
    "openai-chat": "/v1/chat/completions",
    "openai-responses": "/v1/responses",
    "anthropic": "/v1/messages",
    "gemini": "/v1beta/models/MODEL:streamGenerateContent?alt=sse",
    "ollama": "/api/chat",
}
MANNERS = {"sound": 80, "leaves": 6, "slow": 4, "never reads": 2, "reset": 4, "stall": 4}
TEXTS = 20  # of which the first is a loop


@functools.cache
def events(dialect: str, text: int) -> list[bytes]:
    words = [word for _, word in upstream.tokens(text, 200)]
    parts = ["".join(words[at : at + 10]) for at in range(0, 200, 10)]
    if text == 0:
        parts = ["Wait, let me add the two totals again. " * 2] * 20

    def payload(part: str) -> dict:
        return {
            "openai-chat": {"choices": [{"index": 0, "delta": {"reasoning_content": part}}]},
            "openai-responses": {"type": "response.reasoning_text.delta", "delta": part},
            "anthropic": {
                "type": "content_block_delta",
                "index": 0,
                "delta": {"type": "thinking_delta", "thinking": part},
            },
            "gemini": {"candidates": [{"content": {"parts": [{"text": part, "thought": True}]}}]},
            "ollama": {"message": {"thinking": part}, "done": False},
        }[dialect]

    frame = b"%b\n" if dialect == "ollama" else b"data: %b\n\n"
    return [frame % upstream.compact(payload(part)) for part in parts]


async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """The upstream. The request's `x-soak` header says what to send, and how."""
    try:
        while True:
            head = await reader.readuntil(b"\r\n\r\n")
            await reader.readexactly(upstream.content_length(head))
            dialect, text, manner = re.search(r"x-soak: (.*)\r", head.decode())[1].split(",")
            kind = b"application/x-ndjson" if dialect == "ollama" else b"text/event-stream"
            writer.write(b"HTTP/1.1 200 OK\r\ncontent-type: %b\r\n" % kind)
            writer.write(b"transfer-encoding: chunked\r\n\r\n")
            framed = [upstream.framed(event) for event in events(dialect, int(text))]
            writer.writelines(framed[:10])
            await asyncio.sleep(0.3 if manner == "stall" else 0.002)
            if manner == "reset":
                linger = struct.pack("ii", 1, 0)
                raw = writer.get_extra_info("socket")
                raw.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
                return
            if manner == "leaves":
                await reader.read()
                return
            while manner == "never reads":  # until every buffer on the way is full
                writer.write(upstream.framed(b" " * 200_000 + b"\n\n"))
                await writer.drain()
                await asyncio.sleep(0.002)
            writer.writelines([*framed[10:], upstream.framed(b"")])
    except (OSError, RuntimeError, asyncio.IncompleteReadError):  # uvloop: the proxy has left
        pass
    finally:
        writer.transport.abort()


async def one_stream(port: int, number: int) -> str:
    """Returns "intact", "ended as scripted", or what went wrong."""
    rng = random.Random(number)
    dialect, text = rng.choice(list(PATHS)), rng.randrange(TEXTS)
    [manner] = rng.choices(list(MANNERS), list(MANNERS.values()))
    model = f"typo-{number // 2 % MODEL_NAMES}" if number % 2 else f"real-{number % 6}"
    asked = {"model": model, "stream": True, "messages": [{"role": "user", "content": "Add."}]}
    body = json.dumps(asked)
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    try:
        writer.write(
            f"POST {PATHS[dialect].replace('MODEL', model)} HTTP/1.1\r\nhost: proxy\r\n"
            f"x-soak: {dialect},{text},{manner}\r\nconnection: close\r\n"
            f"content-length: {len(body)}\r\n\r\n{body}".encode()
        )
        head = await reader.readuntil(b"\r\n\r\n")
        if manner in ("leaves", "never reads"):
            await asyncio.sleep(0.1 if manner == "never reads" else 0)
            return "ended as scripted"
        data = b""
        while part := await reader.read(1000 if manner == "slow" else 1 << 20):
            data += part
            if manner == "slow":
                await asyncio.sleep(0.01)
    finally:
        writer.transport.abort()
    if head[9:12] != b"200":  # a reset can overtake the head
        return "ended as scripted" if manner == "reset" else f"status {head[9:12].decode()}"
    got, _, ended = upstream.dechunk(data)
    sent = b"".join(events(dialect, text))
    if manner == "reset":
        return "ended as scripted" if sent.startswith(got) and not ended else "a break was hidden"
    return "intact" if ended and got == sent else "differs"


async def send(port: int, numbers: range, at_once: int = 50) -> Counter[str]:
    results: Counter[str] = Counter()
    waiting = iter(numbers)

    async def client() -> None:
        for number in waiting:
            results[await asyncio.wait_for(one_stream(port, number), 60)] += 1

    await asyncio.gather(*(client() for _ in range(at_once)))
    return results
