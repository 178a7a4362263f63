"""Gives traced calls to taps: a few at a time, so that a large export sheds no checks."""

import asyncio
import time
from collections import deque
from collections.abc import Callable

from thinktap.config import Route
from thinktap.core.cancelling import cancel_all
from thinktap.core.exchange import SPAN_DIALECT
from thinktap.dialects.spans.joining import Traced
from thinktap.dialects.spans.model_call import ModelCall
from thinktap.store import StoreError
from thinktap.store.seen import Seen
from thinktap.watching.monitor import Monitor
from thinktap.watching.pacer import BEHIND_COUNT, LARGE_BYTES, off_loop
from thinktap.watching.tap import Origin

# The calls are over by now, so nothing is ever sent to this upstream.
ROUTE = Route(name="otlp", upstream="http://otlp.invalid", on_runaway="observe")

_HEADER = "http.request.header."
_CLAIMED_AT_ONCE = 256
# Each wait takes a turn of the pacer, which a busy relay makes long. So few never put it behind.
_READ_AT_ONCE = BEHIND_COUNT - 1


class Watcher:
    """Made on the running loop. `done` hears of each call that is no longer held."""

    def __init__(self, monitor: Monitor, seen: Seen, done: Callable[[Traced], None]) -> None:
        self._monitor = monitor
        self._done = done
        self._seen = seen
        self._calls: deque[Traced] = deque()
        self._unsettled = self._unsettled_bytes = 0
        self._task: asyncio.Task[None] | None = None

    def submit(self, traced: Traced) -> None:
        self._calls.append(traced)
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._work())

    async def idle(self) -> None:
        while self._task and not self._task.done():
            await asyncio.wait([self._task])

    async def close(self) -> None:
        await cancel_all([self._task] if self._task else [])
        if self._calls:
            lost = TimeoutError(f"{len(self._calls)} traced calls were still unread at exit")
            self._monitor.reporter.error("dialect", lost)

    async def _work(self) -> None:
        calls, reporter = self._calls, self._monitor.reporter
        while calls:
            ids = [calls[n].id for n in range(min(len(calls), _CLAIMED_AT_ONCE))]
            try:
                new = await self._seen.add(ids)
            except StoreError as error:  # counting a retry twice is better than missing a call
                reporter.error("store", error)
                new = set(ids)
            for _ in ids:
                traced = calls.popleft()
                try:
                    if traced.id in new:
                        new.remove(traced.id)
                        await self._watch(traced)
                    else:
                        reporter.ingested("otlp_spans", "repeated")
                except Exception as error:
                    reporter.error("dialect", error)
                finally:
                    self._done(traced)

    async def _watch(self, traced: Traced) -> None:
        monitor = self._monitor
        call = await off_loop(traced.size, traced.read, monitor.config.limits)
        while monitor.shedding:
            await asyncio.sleep(0.01)  # unlike a stream, a span can wait
        monitor.reporter.ingested("otlp_spans", "watched" if traced.has_reply else "no_text")
        now = time.time()  # a sender's fast clock must not keep an exchange past its retention
        started = min(call.started or now, now)
        origin = Origin(call.id, started, call.duration, call.first_token, call.session)
        tap = monitor.open(ROUTE, SPAN_DIALECT, _headers_of(call), origin)
        try:
            tap.request(call.request)
            tap.feed(call.pieces)
        finally:
            tap.close()
            tap.begin()  # or a round would bring a whole export's calls at once
        self._unsettled += 1
        self._unsettled_bytes += traced.size
        if self._unsettled >= _READ_AT_ONCE or self._unsettled_bytes > LARGE_BYTES:
            self._unsettled = self._unsettled_bytes = 0
            await tap.settled()


def _headers_of(call: ModelCall) -> dict[str, str]:
    """Attributes stand in for headers, and the span is the parent of ours."""
    headers = {}
    for key, value in call.attributes.items():
        first = value[0] if value and isinstance(value, list) else value
        if isinstance(first, str):
            headers[key.lower().removeprefix(_HEADER)] = first
    traced = call.trace_id and call.span_id
    headers["traceparent"] = f"00-{call.trace_id}-{call.span_id}-01" if traced else ""
    return headers
