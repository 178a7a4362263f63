"""`circling`: the same attempts come round again, among enough new words to hide it."""

from collections.abc import Iterator

from thinktap_detectors.runaway.allowance import Allowance
from thinktap_detectors.runaway.passage import Passage
from thinktap_detectors.runaway.signal import Ending, Signal, Streak

_SEEN_SHARE = 0.4
_LOOK = 12_000
_LOOK_BROKEN_OFF = 3000
_NOTICE = 1000


class Circling:
    """Sums how far a channel's prose repeats its own earlier phrases, at O(1) a passage.

    Code counts neither way, since redrafting it is honest work. Such traces often finish, so
    circling is never conclusive.
    """

    def __init__(self, allowance: Allowance) -> None:
        self._allowance = allowance
        self._streak = Streak()
        self._end = 0

    def feed(self, passage: Passage) -> Iterator[Signal]:
        self._end = passage.end
        gain = len(passage.squeezed) * (passage.seen - _SEEN_SHARE) / (1 - _SEEN_SHARE)
        if gain > 0 and (passage.is_rows and passage.news < 0.1 or not passage.is_prose):
            gain = 0
        self._streak.add(gain, passage.start)
        return self.signals(Ending.GOES_ON)

    def signals(self, ending: Ending) -> Iterator[Signal]:
        streak, broke_off = self._streak, ending is Ending.BROKE_OFF
        if streak.level > _NOTICE and (streak.rising or broke_off):
            look = (_LOOK_BROKEN_OFF if broke_off else _LOOK) + self._allowance.items * 100
            message = f"{self._end - streak.start:,} characters kept returning to earlier wording"
            yield Signal("circling", streak.level / look, streak.start, self._end, message)
