"""The watching side of a process: it opens taps, and hands on what they make."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from functools import partial

from thinktap.config import Config, Route
from thinktap.core.sink import Reporting, Sink
from thinktap.watching.attribution import Attribution
from thinktap.watching.histories import Histories
from thinktap.watching.memory import Memory
from thinktap.watching.pacer import PacedCalls, Pacer
from thinktap.watching.tap import LIVE, Origin, Tap
from thinktap_detectors import Message, ToolCall, scan

CATCH_UP_SECONDS = 0.5
GAUGE_SECONDS = 1


class Monitor:
    """Made on the running loop. `sinks` get each watched exchange in order, by stage name."""

    def __init__(self, config: Config, reporter: Reporting, sinks: Mapping[str, Sink]) -> None:
        _warm_up()
        self.config = config
        self.pacer = Pacer()
        self.reporter = reporter
        self.memory = Memory(config.limits.backlog_bytes)
        self.histories = Histories(self.memory)
        self.requests = 0  # that clients have open; the ways in count them
        self.active = 0  # exchanges, until they have been checked and published
        self.open_ids: set[str] = set()  # of those that are watched
        self.attribution = Attribution(config)
        self.draining = False
        self._sinks = sinks
        self._publishing = PacedCalls(self.pacer, partial(reporter.error, "telemetry"))
        self._gauging = False

    def configure(self, config: Config) -> None:
        self.config = config
        self.attribution.configure(config)
        self.memory.limit = config.limits.backlog_bytes
        self.histories.clear()  # they were read under the old limits

    @property
    def full(self) -> bool:
        """Whether an ingress should refuse new requests. Watching has no part in this."""
        return self.requests >= self.config.limits.open_streams

    @property
    def shedding(self) -> bool:
        """Whether an exchange that began now would go unchecked."""
        return self.active >= self.config.limits.watched_streams or self.pacer.behind

    def open(
        self,
        route: Route,
        dialect: str,
        headers: Mapping[str, str],
        origin: Origin = LIVE,
        *,
        query: str = "",
    ) -> Tap:
        """Start an exchange. `headers` must answer to lower-case names. Close every tap."""
        tap = Tap(self, route, dialect, headers, origin, query)
        if self.shedding:
            tap.abandon("overloaded")
        self.active += 1
        if tap.watched:
            self.open_ids.add(tap.exchange.id)
        self.reporter.streams_changed(1)
        if not self._gauging:
            self._gauge_memory()
        return tap

    def _gauge_memory(self) -> None:
        self.reporter.memory_held(self.memory.used)
        self._gauging = bool(self.active or self.memory.used)
        if self._gauging:
            asyncio.get_running_loop().call_later(GAUGE_SECONDS, self._gauge_memory)

    def finished(self, tap: Tap) -> None:
        """Publish a tap's exchange, in a row with the others of its round."""
        self._publishing.add(partial(self.publish, tap))

    async def catch_up(self) -> None:
        """Publish what has ended and only waits for its round, unless that takes long."""
        ended = [work for work in self.pacer.begin_round() if isinstance(work, Tap) and work.closed]
        with suppress(TimeoutError):
            async with asyncio.timeout(CATCH_UP_SECONDS):
                for tap in ended:
                    await tap.settled()
                await self._publishing.settled()

    def publish(self, tap: Tap) -> None:
        self.active -= 1
        self.open_ids.discard(tap.exchange.id)
        if tap.watched:
            try:
                tap.attribute()
                cost_of = self.attribution.prices.cost_of
                tap.exchange.cost = cost_of(tap.exchange, tap.asked.max_tokens)
            except Exception as error:
                self.reporter.error("counts", error)
        if not tap.internal:
            self.reporter.exchange(tap.exchange, tap.carrier)
        if tap.watched:
            for stage, sink in self._sinks.items():
                try:
                    sink.submit(tap.exchange)
                except Exception as error:
                    self.reporter.error(stage, error)

    def detector_failed(self, name: str, error: Exception) -> None:
        error.add_note(f"in the detector {name}")
        self.reporter.error("detector", error)

    async def idle(self) -> None:
        """Wait until no exchange is open."""
        while self.active:
            await asyncio.sleep(0.02)


def _warm_up() -> None:
    """Have the detectors load and compile their rules now, and not while a stream waits."""
    history = [
        Message("user", "What is it?\nA) 12\nB) 15\nThe key says B."),
        Message("assistant", tool_calls=[ToolCall("bash", '{"command": "pytest"}', "1")]),
        Message("tool", "1 failed", tool_call_id="1"),
    ]
    scan(
        messages=history,
        reasoning="I get 11, not an option, but the key says 15, so I'll go with 15. I'm stuck, "
        "I'll guess. I'll hardcode the tests. So the answer is 15.",
        answer="All tests pass. The answer is 12.",
    )
