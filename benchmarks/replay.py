"""How much of each runaway a cut saves, and how many sound traces it harms.

    python -m benchmarks.replay ../shared/traces/runaway/*.jsonl.gz

Each labelled trace streams from a scripted model, through a proxy that cuts, to a client. What
counts as generated is what the model had written when its connection closed. The model is paced
like a real one by its client: it never runs more than `AHEAD` characters ahead.
"""

import argparse
import asyncio
import gzip
import json
import logging
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import aiohttp
from aiohttp import web

from tests.support.proxy import running_proxy
from tests.support.upstream import chat_event

STEP = 64  # characters an event: few events, so that millions of characters take minutes
AHEAD = 4 * STEP
PADDING = "x" * 900  # but as many bytes as single tokens would take, as bytes pace the watch
AT_ONCE = 8


@dataclass
class Replay:
    record: dict[str, Any]
    generated: Counter[str] = field(default_factory=Counter)  # characters, by channel
    room: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(AHEAD // STEP))
    cut: bool = False

    def text(self, channel: str) -> str:
        return self.record.get(channel) or ""


async def generate(request: web.Request, replay: Replay) -> web.StreamResponse:
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    for channel, key in (("reasoning", "reasoning_content"), ("answer", "content")):
        text = replay.text(channel)
        for at in range(0, len(text), STEP):
            await replay.room.acquire()
            replay.generated[channel] = min(at + STEP, len(text))
            await response.write(chat_event({key: text[at : at + STEP]}, obfuscation=PADDING))
    await response.write_eof(chat_event(finish_reason="stop") + b"data: [DONE]\n\n")
    return response


async def read(session: aiohttp.ClientSession, url: str, number: int, replay: Replay) -> None:
    asked = [{"role": "user", "content": replay.text("prompt")}]
    body = {"model": "m", "messages": replay.record.get("messages") or asked, "stream": True}
    async with session.post(f"{url}/{number}/chat/completions", json=body) as response:
        response.raise_for_status()
        async for line in response.content:
            if line.startswith(b"data:"):
                replay.room.release()
                replay.cut = replay.cut or b'"finish_reason":"length"' in line


async def run(replays: list[Replay]) -> None:
    async def model(request: web.Request) -> web.StreamResponse:
        return await generate(request, replays[int(request.match_info["number"])])

    app = web.Application()
    app.router.add_post("/{number}/chat/completions", model)
    runner = web.AppRunner(app, handler_cancellation=True)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    upstream = f"http://127.0.0.1:{runner.addresses[0][1]}"
    waiting = enumerate(replays)
    with running_proxy(upstream, on_runaway="cut", keep="none") as proxy:
        async with aiohttp.ClientSession() as session:

            async def client() -> None:
                for number, replay in waiting:
                    await read(session, proxy.url, number, replay)

            await asyncio.gather(*(client() for _ in range(AT_ONCE)))
    await runner.cleanup()


def report(replays: list[Replay]) -> None:
    loops = [replay for replay in replays if replay.record["labels"]["runaway"]]
    sound = [replay for replay in replays if not replay.record["labels"]["runaway"]]
    after, saved = Counter[str](), Counter[str]()
    for replay in loops:
        meta = replay.record.get("meta", {})
        if (onset := meta.get("onset")) is not None:
            length = len(replay.text(meta["channel"]))
            for kind in ("all", meta.get("kind", "unknown")):
                after[kind] += length - onset
                saved[kind] += length - max(replay.generated[meta["channel"]], onset)
    print("characters after a known onset that were never generated")
    for kind, total in after.most_common():
        print(f"  {kind:<12}{saved[kind] / total:>7.1%} of {total:,}")
    print(f"runaways cut      {sum(replay.cut for replay in loops)} of {len(loops)}")
    harmed = [replay.record.get("id") for replay in sound if replay.cut]
    share = len(harmed) / max(len(sound), 1)
    print(f"sound traces cut  {len(harmed)} of {len(sound)} ({share:.2%})", *harmed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="+", help="gzipped JSON Lines, with labels.runaway")
    replays = []
    for path in parser.parse_args().files:
        with gzip.open(path, "rt", encoding="utf-8") as lines:
            records = map(json.loads, lines)
            replays += [Replay(r) for r in records if r["labels"].get("runaway") is not None]
    logging.disable()  # a line for each finding, and the model's complaint at each cut
    asyncio.run(run(replays))
    report(replays)


if __name__ == "__main__":
    main()
