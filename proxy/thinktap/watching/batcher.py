"""Gathers the parts of a response, since many at a time are far cheaper to read."""

import sys
from collections import deque
from collections.abc import Callable, Iterator
from time import perf_counter

from thinktap.core.pieces import Piece
from thinktap.watching.pacer import Pacer, Pause
from thinktap.watching.tap import Tap


class Batcher:
    """Taking a part only appends it, and until the first token is known, notes when it came."""

    tap: Tap
    batch_bytes = 16 * 1024

    def __init__(self, pacer: Pacer) -> None:
        self._pacer = pacer
        self._parts: deque[bytes] = deque()
        self._times: deque[float] | None = deque()  # of each part
        self._room = self.batch_bytes  # that may gather before they are read
        self._due = False

    def response(self, data: bytes) -> None:
        if (times := self._times) is not None:
            times.append(perf_counter())
        self._parts.append(data)
        self._room -= len(data) or 1
        if self._room < 0:
            self._room = sys.maxsize
            self._post(self.flush)
        elif not self._due:
            self._due = True
            self._post(lambda: self._pacer.later(self._flush_due))

    def flush(self) -> None:
        if not self.tap.awaits_first_token:
            self._times = None
        # Another thread may be adding to both.
        if parts := [self._parts.popleft() for _ in range(len(self._parts))]:
            times = [self._times.popleft() for _ in parts] if self._times else []
            self.read(parts, times)
        self._room = self.batch_bytes

    def read(self, parts: list[bytes], times: list[float]) -> None:
        """Queue a batch for the tap."""
        pieces = self._timed_pieces(parts, times) if times else self.pieces_of(parts)
        self.tap.feed(pieces, sum(map(len, parts)))

    def pieces_of(self, parts: list[bytes]) -> Iterator[Piece | Pause]:
        raise NotImplementedError

    def _timed_pieces(self, parts: list[bytes], times: list[float]) -> Iterator[Piece | Pause]:
        """Reads the parts one by one up to the first token, so that its time is true."""
        read = 0
        while read < len(parts) and self.tap.awaits_first_token:
            self.tap.arrived = times[read]
            yield from self.pieces_of(parts[read : read + 1])
            read += 1
        yield from self.pieces_of(parts[read:])

    def _post(self, work: Callable[[], None]) -> None:
        """Run `work` on the monitor's loop, where `response` is called unless a child says so."""
        work()

    def _flush_due(self) -> None:
        self._due = False
        self.flush()
