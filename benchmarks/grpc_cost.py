"""The CPU that one message costs in the gRPC relay, as a ratio to a bare grpc.aio byte relay.

    python -m benchmarks.grpc_cost [--streams 20] [--messages 500] [--rounds 3]

A scripted TGIS server streams a word a message, 50 a second on each stream, through each relay
in turn. Each relay is a process of its own, and only its CPU is counted. thinktap runs all of
its detectors, and each call is checked to have ended with a verdict.
"""

import argparse
import asyncio
import contextlib
import os
import re
import statistics
import sys
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import grpc
import uvloop

from tests.grpc.support import varied_text, wire
from tests.support.programs import free_port, running
from tests.support.proxy import proxy_process

METHOD = "/fmaas.GenerationService/GenerateStream"
MESSAGE_SECONDS = 0.02


async def serve(handler: Any, port: int) -> tuple[grpc.aio.Server, int]:
    service, _, name = METHOD[1:].partition("/")
    methods = {name: grpc.unary_stream_rpc_method_handler(handler)}
    server = grpc.aio.server(handlers=[grpc.method_handlers_generic_handler(service, methods)])
    port = server.add_insecure_port(f"127.0.0.1:{port}")
    await server.start()
    return server, port


async def bare_relay(port: int, upstream: str) -> None:
    onward = grpc.aio.insecure_channel(upstream).unary_stream(METHOD)

    async def relay(request: bytes, context: Any) -> None:
        async for message in onward(request):
            await context.write(message)

    server, _ = await serve(relay, port)
    await server.wait_for_termination()


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


async def cost(port: int, pid: int, streams: int, messages: int) -> float:
    """Microseconds of that process's CPU, a message."""
    async with grpc.aio.insecure_channel(f"127.0.0.1:{port}") as channel:
        await channel.channel_ready()

        async def stream(number: int) -> None:
            await asyncio.sleep(MESSAGE_SECONDS * number / streams)
            call = channel.unary_stream(METHOD)(wire(f1="m", f3=wire(f2="Who did what?")))
            assert len([message async for message in call]) == messages

        before = cpu_seconds(pid)
        await asyncio.gather(*map(stream, range(streams)))
        await asyncio.sleep(0.3)  # for the verdicts
        return (cpu_seconds(pid) - before) / (streams * messages) * 1e6


async def compare(streams: int, messages: int, rounds: int) -> None:
    words = ["<think>", *varied_text(messages).split()[: messages - 3], "</think>", "Many."]
    replies = [wire(f2=count, f4=f"{word} ") for count, word in enumerate(words, 1)]

    async def generate(request: bytes, context: Any) -> AsyncIterator[bytes]:
        for reply in replies:
            await asyncio.sleep(MESSAGE_SECONDS)
            yield reply

    server, port = await serve(generate, 0)
    upstream, bare_port = f"127.0.0.1:{port}", free_port()
    with contextlib.ExitStack() as stack:
        command = [sys.executable, "-m", __spec__.name, "--bare", bare_port, upstream]
        bare = stack.enter_context(running(command))
        proxy = stack.enter_context(proxy_process("--grpc-port", 0, "--grpc-upstream", upstream))
        (proxy_port,) = re.findall(r"gRPC on port (\d+)", proxy.log.read_text())
        relays = (bare_port, bare.pid), (int(proxy_port), proxy.process.pid)
        costs = [[await cost(*relay, streams, messages) for relay in relays] for _ in range(rounds)]
        proxy.await_metric(
            "thinktap_checks_total", streams * rounds, detector="runaway", result="clear"
        )
    await server.stop(0)
    for plain, ours in costs:
        print(f"bare {plain:4.0f} µs, thinktap {ours:4.0f} µs a message: {ours / plain:.2f} times")
    print(f"median ratio {statistics.median(ours / plain for plain, ours in costs):.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--streams", type=int, default=20)
    parser.add_argument("--messages", type=int, default=500)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--bare", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.bare:
        uvloop.run(bare_relay(int(arguments.bare[0]), arguments.bare[1]))
    else:
        uvloop.run(compare(arguments.streams, arguments.messages, arguments.rounds))


if __name__ == "__main__":
    main()
