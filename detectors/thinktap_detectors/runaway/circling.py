"""`circling`: the same attempts come round again, among enough new words to hide it."""

from collections.abc import Iterator

from thinktap_detectors.runaway.allowance import Allowance
from thinktap_detectors.runaway.passage import Passage
from thinktap_detectors.runaway.signal import Ending, Signal, Streak

_HEAVY_SHARE = 0.4
_HEAVY_LOOK = 12_000
_LIGHT_SHARE = 0.06  # long reasoning that gets somewhere stays under this
_LIGHT_LOOK = 1500
_LONG_TRACE = 40_000
_NOTICE = 0.2
_ITEM_CHARS = 100


class Circling:
    """Sums how far a channel's prose repeats its own earlier phrases, at O(1) a passage.

    Traces that finish rehash a good deal too. So light rehashing counts only when a long trace
    breaks off in it, and circling is never conclusive. Redrafted code and lists do not count.
    """

    def __init__(self, allowance: Allowance) -> None:
        self._allowance = allowance
        self._heavy = Streak()
        self._light = Streak()
        self._end = 0

    def feed(self, passage: Passage) -> Iterator[Signal]:
        self._end = passage.end
        seen, size = passage.seen, len(passage.squeezed)
        if seen > _LIGHT_SHARE and (passage.is_moves or not passage.is_prose):
            seen = 0
        self._heavy.add(size * (seen - _HEAVY_SHARE) / (1 - _HEAVY_SHARE), passage.start)
        self._light.add(size * (seen - _LIGHT_SHARE), passage.start)
        return self.signals(Ending.GOES_ON)

    def signals(self, ending: Ending) -> Iterator[Signal]:
        if self._heavy.rising:
            yield from self._weigh(self._heavy, _HEAVY_LOOK)
        if ending is Ending.BROKE_OFF:
            yield from self._weigh(self._light, _LIGHT_LOOK * max(_LONG_TRACE / self._end, 1) ** 2)

    def _weigh(self, streak: Streak, look: float) -> Iterator[Signal]:
        if streak.level > look * _NOTICE:
            strength = streak.level / (look + self._allowance.items * _ITEM_CHARS)
            message = f"{self._end - streak.start:,} characters kept returning to earlier wording"
            yield Signal("circling", strength, streak.start, self._end, message)
