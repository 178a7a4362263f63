"""The demo's client."""

import asyncio
import json
import random
import time
from collections.abc import Iterator
from typing import Any

import aiohttp

from thinktap.core.exchange import Exchange
from thinktap.core.pieces import CallPart, Finish, Piece, Text, Usage
from thinktap.dialects.openai_chat import CHAT
from thinktap.insights import rollups
from thinktap.server.demo import story
from thinktap.server.demo.scripts import SCRIPTS, Script
from thinktap.server.demo.story import ScriptedCall
from thinktap.server.service import Service
from thinktap.store import Query
from thinktap.store.counts import DAY
from thinktap.watching.tap import Origin
from thinktap_detectors import Channel

PAUSE_SECONDS = 0.5
STORE_SECONDS = 30
SUSPECT_SHARE = {story.OLD: 0.02, story.NEW: 0.3}

_PATH = "/v1/chat/completions"
_TOKENS_A_SECOND = 60  # of the past week's replies


class Traffic:
    """`expected` is shared with the upstream, which recites what it finds there."""

    def __init__(
        self, session: aiohttp.ClientSession, service: Service, expected: list[Script]
    ) -> None:
        self._session = session
        self._service = service
        self._expected = expected

    async def one_round(self) -> list[tuple[Script, Exchange]]:
        """Send each script once, and return what the store holds of it."""
        results = []
        for script in SCRIPTS:
            exchange_id = await self._send(
                ScriptedCall(script, story.NEW if script.suspect else story.OLD)
            )
            async with asyncio.timeout(STORE_SECONDS):
                while (exchange := await self._service.pipeline.store.get(exchange_id)) is None:
                    await asyncio.sleep(0.02)
            results.append((script, exchange))
        return results

    async def past_week(self) -> None:
        """Hand the story to the detectors with its own times, unless an earlier demo has."""
        pipeline, now = self._service.pipeline, time.time()
        if not await rollups(pipeline.store.ledger, Query(model=(story.OLD,), until=now - DAY)):
            for ago, call in story.week():
                await self._replay(call, now - ago)
        await pipeline.monitor.idle()
        await asyncio.gather(pipeline.counter.flush(), pipeline.writer.flush())

    async def keep_sending(self) -> None:
        """The story goes on, with enough trouble from the newer model to set off alerts."""
        rng, suspects = random.Random(), [script for script in SCRIPTS if script.suspect]
        while True:
            for model, share in SUSPECT_SHARE.items():
                suspect = ScriptedCall(rng.choice(suspects), model)
                await self._send(suspect if rng.random() < share else story.everyday(rng, model))
                await asyncio.sleep(PAUSE_SECONDS)

    async def _send(self, call: ScriptedCall) -> str:
        """Stream one call through the proxy, and return the exchange's id."""
        self._expected[:] = [call.script]
        url, headers = self._service.url + _PATH, {"user-agent": call.client}
        async with self._session.post(url, json=_body(call), headers=headers) as response:
            await response.read()
            return response.headers["x-thinktap-id"]

    async def _replay(self, call: ScriptedCall, started: float) -> None:
        monitor = self._service.monitor
        route = next(route for route in monitor.config.all_routes if route.name == call.route)
        seconds = round(0.4 + call.script.tokens[1] / _TOKENS_A_SECOND, 2)
        origin = Origin(started=started, duration=seconds, first_token=0.4)
        tap = monitor.open(route, CHAT.name, {"user-agent": call.client}, origin)
        tap.exchange.status = 200
        body = json.dumps(_body(call)).encode()
        tap.request(CHAT.read_request(_PATH, body, monitor.config.limits))
        tap.feed(_pieces(call.script))
        tap.close()
        await tap.settled()
        await monitor.catch_up()


def _body(call: ScriptedCall) -> dict[str, Any]:
    body = {"model": call.model, "messages": call.script.messages, "user": call.team}
    tools = [{"type": "function", "function": {"name": name}} for name in call.tools]
    return body | {"stream": True} | ({"tools": tools} if tools else {})


def _pieces(script: Script) -> Iterator[Piece]:
    for channel, text in ((Channel.REASONING, script.reasoning), (Channel.ANSWER, script.answer)):
        yield from [Text(channel, text)] if text else []
    if script.call:
        yield CallPart(0, *script.call)
    yield Finish(script.finish_reason)
    yield Usage(*script.tokens)
