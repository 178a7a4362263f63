"""The light stream, in a process of its own: `python -m benchmarks.faults.light PORT`."""

import asyncio
import json
import sys
import time

import aiohttp
import uvloop
from aiohttp import web

from tests.support.upstream import chat_event

EVENT_SECONDS = 0.005


async def light_stream(port: int) -> None:
    """Serves one stream and reads it through the proxy, whose URL and pid come on stdin.

    When stdin closes, it prints each event's delay in milliseconds: by the wall's clock, and by
    the proxy's CPU clock, which stands still while other programs have its core.
    """

    async def serve(request: web.Request) -> web.StreamResponse:
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        while not closed.done():
            await response.write(chat_event({"content": "."}, sent=now()))
            await asyncio.sleep(EVENT_SECONDS)
        return response

    def now() -> list[float]:
        return [time.monotonic(), time.clock_gettime(~int(pid) << 3 | 2)]  # clock_getcpuclockid

    (url, pid), delays = sys.stdin.readline().split(), []
    closed = asyncio.ensure_future(asyncio.to_thread(sys.stdin.read))
    await asyncio.get_running_loop().create_server(web.Server(serve), "127.0.0.1", port)
    async with (
        aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(None)) as session,
        session.post(f"{url}/light/v1/chat/completions", json={"stream": True}) as response,
    ):
        print("begun", flush=True)
        async for line in response.content:
            if line.strip():
                times = zip(json.loads(line[5:])["sent"], now(), strict=True)
                delays.append([1000 * (came - sent) for sent, came in times])
    print(json.dumps(delays))


if __name__ == "__main__":
    uvloop.run(light_stream(int(sys.argv[1])))
