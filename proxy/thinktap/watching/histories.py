"""Keeps the start of each long request for a short while, for the same caller's next turn."""

import asyncio
from collections.abc import Callable, Hashable
from typing import NamedTuple

from thinktap.config.limits import MIB
from thinktap.dialects.known_start import KnownStart
from thinktap.watching.memory import Memory
from thinktap_detectors.agents import KnownSteps

LEAST_BYTES, MOST_BYTES = 32 * 1024, 4 * MIB  # of a request that is worth it
KEEP_SECONDS = 120
_SHARE = 1 / 8  # of the memory account
# A session has probably ended when it has been silent for so many of its longest pauses.
_PAUSES, _LEAST_PAUSE_SECONDS, _FIRST_PAUSE_SECONDS = 4, 0.25, 10


class _Kept(NamedTuple):
    size: int
    expiry: asyncio.TimerHandle
    steps: KnownSteps
    at: float
    pause: float  # the longest between its session's turns; 0 before the second

    def is_overdue(self, now: float) -> bool:
        return now - self.at > _PAUSES * (self.pause or _FIRST_PAUSE_SECONDS)


class Histories:
    """When it is full it drops only the overdue, as agents that take turns would evict each other.

    It gives up all that it holds before anyone is refused memory.
    """

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._hold = memory.hold()
        self._kept: dict[Hashable, dict[KnownStart, _Kept]] = {}
        memory.make_room = self.clear

    def find(self, caller: Hashable, body: bytes) -> KnownStart | None:
        starts = reversed(self._kept.get(caller, {}))
        return next((start for start in starts if start.begins(body)), None)

    def keep(
        self, caller: Hashable, start: KnownStart, before: KnownStart | None, body_size: int
    ) -> KnownSteps | None:
        """`before` is the start that this one grew from. Returns what is known of its steps."""
        loop, memory = asyncio.get_running_loop(), self._memory
        now, steps, pause = loop.time(), KnownSteps(), 0.0
        if before and (earlier := self._forget(caller, before)):
            steps, pause = earlier.steps, max(earlier.pause, now - earlier.at, _LEAST_PAUSE_SECONDS)
        size = body_size + start.size + min(start.chars, KnownSteps.BYTES)
        room = _SHARE * memory.limit - size
        if self._hold.size > room:
            self._drop(lambda kept: kept.is_overdue(now))
        if self._hold.size > room or memory.used >= memory.limit / 2:
            return None
        self._hold.overdraw(size)
        expiry = loop.call_later(KEEP_SECONDS, self._forget, caller, start)
        self._kept.setdefault(caller, {})[start] = _Kept(size, expiry, steps, now, pause)
        return steps

    def clear(self) -> None:
        self._drop(lambda _: True)

    def _drop(self, goes: Callable[[_Kept], bool]) -> None:
        for caller, starts in list(self._kept.items()):
            for start in [start for start, kept in starts.items() if goes(kept)]:
                self._forget(caller, start)

    def _forget(self, caller: Hashable, start: KnownStart) -> _Kept | None:
        if kept := self._kept.get(caller, {}).pop(start, None):
            kept.expiry.cancel()
            self._hold.shrink(kept.size)
            if not self._kept[caller]:
                del self._kept[caller]
        return kept
