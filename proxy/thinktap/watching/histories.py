"""Keeps the start of each long request for a short while, for the same caller's next turn."""

import asyncio
from collections.abc import Hashable
from typing import NamedTuple

from thinktap.config.limits import MIB
from thinktap.dialects.known_start import KnownStart
from thinktap.watching.memory import Memory
from thinktap_detectors.agents import KnownSteps

LEAST_BYTES, MOST_BYTES = 32 * 1024, 4 * MIB  # of a request that is worth it
KEEP_SECONDS = 120
_SHARE = 1 / 8  # of the memory account


class _Kept(NamedTuple):
    size: int
    expiry: asyncio.TimerHandle
    steps: KnownSteps


class Histories:
    """When it is full it takes no more, as agents that take turns would each evict the next.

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
        earlier = self._forget(caller, before) if before else None
        size, memory = body_size + start.size + min(start.chars, KnownSteps.BYTES), self._memory
        if self._hold.size + size > _SHARE * memory.limit or memory.used >= memory.limit / 2:
            return None
        self._hold.overdraw(size)
        expiry = asyncio.get_running_loop().call_later(KEEP_SECONDS, self._forget, caller, start)
        steps = earlier.steps if earlier else KnownSteps()
        self._kept.setdefault(caller, {})[start] = _Kept(size, expiry, steps)
        return steps

    def clear(self) -> None:
        for caller, starts in list(self._kept.items()):
            for start in list(starts):
                self._forget(caller, start)

    def _forget(self, caller: Hashable, start: KnownStart) -> _Kept | None:
        if kept := self._kept.get(caller, {}).pop(start, None):
            kept.expiry.cancel()
            self._hold.shrink(kept.size)
            if not self._kept[caller]:
                del self._kept[caller]
        return kept
