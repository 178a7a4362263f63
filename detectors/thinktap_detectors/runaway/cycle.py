"""Finds the exact cycle that a text ends in. It knows nothing of language or of findings."""

from codecs import getencoder

import msgspec

from thinktap_detectors.text_buffer import TextBuffer

WINDOW = 65_536  # the longest period that can be seen
_NEAR = 4096
_FAR_EVERY = 2048
_TRIES = 6
_to_utf32 = getencoder("utf-32-le")  # `str.encode` looks it up on every call


def low_bytes(text: str) -> bytes:
    """One byte a character, which tells long stretches apart as well in any script."""
    return text.encode() if text.isascii() else _to_utf32(text, "surrogatepass")[0][::4]


class Cycle(msgspec.Struct, frozen=True, gc=False):
    """Characters `start` to `end` are copies of one unit of `period` characters."""

    start: int
    end: int
    period: int

    @property
    def span(self) -> int:
        return self.end - self.start

    @property
    def copies(self) -> float:
        return self.span / self.period


class CycleFinder:
    """Follows one stream, fed in blocks of any size.

    A cycle counts once it spans `min_span` characters and `min_copies` copies. The state is one
    byte a character, up to `window`. A block costs one comparison while a cycle lasts, and
    otherwise a bounded number of searches of that window.

    Given a `source` that already holds each block as it is fed, it keeps only 4 KB while nothing
    repeats, and reads the rest of the window from there when it needs it.
    """

    def __init__(
        self,
        min_span: int = 512,
        min_copies: float = 3,
        window: int = WINDOW,
        source: TextBuffer | None = None,
    ) -> None:
        self._window = window
        self._source = source
        self._kept = _NEAR if source else window  # while there is no period to follow
        self._min_span = min_span
        self._min_copies = min_copies
        self._probe = int(min_span - min_span / min_copies)  # any cycle repeats this much
        self._tail = bytearray()
        self._end = 0
        self._next_far = _NEAR
        self._period = 0
        self._matched = 0  # how many of the last characters equal those one period before

    def feed(self, text: str) -> Cycle | None:
        """Take more text, and return the cycle that it now ends in, if any."""
        tail, size, period = self._tail, len(text), self._period
        tail += low_bytes(text)
        self._end += size
        if len(tail) == size:
            self._restore(_NEAR + size)
        if period and tail.endswith(tail[-size - period : -period]):
            self._matched += size
        else:
            self._period = self._matched = 0
        if self._matched <= self._period:
            self._search(self._window + size)
        if not (period := self._period):
            del tail[: -self._kept]
            return None
        del tail[: -self._window]
        span = self._matched + period
        if span >= max(self._min_span, self._min_copies * period):
            return Cycle(self._end - span, self._end, period)
        return None

    def pause(self) -> None:
        """Keep nothing that the source can give back."""
        if self._source and not self._period:
            self._tail = bytearray()

    def rest(self) -> None:
        self._tail = self._tail[:]  # one that is cut from the front keeps its old room

    def _search(self, reach: int) -> None:
        """Look for an earlier copy of the ending that is longer than the one being followed."""
        tail, floor = self._tail, -_NEAR
        if self._end >= self._next_far:
            floor, self._next_far = 0, self._end + _FAR_EVERY
            if self._source and self._source.may_repeat(self._probe, reach):
                self._restore(reach)
        for _ in range(_TRIES):
            length = self._probe if self._matched < self._probe else self._matched + 1
            # Forward, since only `find` is linear at worst; the nearest copy is sought after.
            probe = tail[-length:]
            found = tail.find(probe, floor, -1)
            if found < 0:
                return
            self._period = len(tail) - length - tail.rfind(probe, found, -1)
            self._matched = self._match_length(self._period, length)
            if self._matched + self._period == len(tail):  # the copy may start before the tail
                self._restore(reach)
                self._matched = self._match_length(self._period, self._matched)
            if self._matched >= 2 * self._period and self._matched >= self._min_span:
                return

    def _restore(self, reach: int) -> None:
        """Make the tail the last `reach` characters, if it was cut shorter."""
        if self._source and len(self._tail) < min(reach, self._end):
            self._tail[:] = low_bytes(self._source.ending(reach))

    def _match_length(self, period: int, known: int) -> int:
        tail = self._tail
        most = len(tail) - period
        step = known
        while step:
            reach = min(known + step, most)
            if reach > known and tail[-reach:-known] == tail[-reach - period : -known - period]:
                known, step = reach, step * 2
            else:
                step //= 2
        return known
