"""`varied_loop`: a loop with a counter or small changes, or an enumeration that does not end."""

from collections.abc import Iterator

import msgspec

from thinktap_detectors.runaway.allowance import Allowance
from thinktap_detectors.runaway.cycle import CycleFinder
from thinktap_detectors.runaway.passage import Passage, count_letters
from thinktap_detectors.runaway.signal import Ending, Signal, Streak

_TEMPLATE_NEWS = 0.15  # prose has 0.4 to 0.5
_WORN_SHARE = 0.7
_LETTERS_A_COUNTER = 20
_ITEM_CHARS = 400
_NOTICE = 600
_LISTING_LOOK = 36_000  # tables, code and moves; ten disks of Hanoi take 33,000
_LISTING_SURE = 48_000


class _View(msgspec.Struct, frozen=True):
    """How many characters of prose are worth a look, and beyond doubt, by one view."""

    look: int
    look_broken_off: int
    sure: int
    what: str


_COUNTER = _View(2000, 800, 5000, "changed only in their numbers")
_WORN = _View(3500, 1200, 10_000, "only reused earlier phrases")
_TEMPLATE = _View(7000, 1200, 24_000, "filled in one pattern over and over")


class VariedLoops:
    """Three views of one channel, each O(1) a character; together they keep 4 KB.

    *Counter*: sentences in a cycle, of which only a number changes. *Worn*: old phrases in a new
    order. *Template*: little is new but the numbers. Honest tables, move lists and searches look
    like the last two for thousands of characters, so those need far more, unless the response
    breaks off in the middle of them.
    """

    def __init__(self, allowance: Allowance) -> None:
        self._allowance = allowance
        self._shapes = CycleFinder(min_span=_NOTICE, min_copies=4, window=2048)
        self._counter = Streak()
        self._worn = Streak()
        self._template = Streak()
        self._views = (self._counter, _COUNTER), (self._worn, _WORN), (self._template, _TEMPLATE)
        self._last: Passage | None = None

    def feed(self, passage: Passage) -> Iterator[Signal]:
        self._last = passage
        size, start = len(passage.squeezed), passage.start
        self._worn.add(size * (passage.worn - _WORN_SHARE) / (1 - _WORN_SHARE), start)
        # Compression never reaches nothing, hence the 0.03; new prose ends a streak quickly.
        gain = min((_TEMPLATE_NEWS - passage.news) / (_TEMPLATE_NEWS - 0.03), 1)
        self._template.add(size * gain, start)
        self._follow_counter(passage)
        return self.signals(Ending.GOES_ON)

    def signals(self, ending: Ending) -> Iterator[Signal]:
        passage = self._last
        for streak, view in self._views:
            if passage is None or not streak.rising or streak.level < _NOTICE:
                continue
            is_listing = view is not _COUNTER and (passage.is_moves or not passage.is_prose)
            look, sure = (_LISTING_LOOK, _LISTING_SURE) if is_listing else (view.look, view.sure)
            if passage.in_code and not is_listing:
                look, sure = 2 * look, 2 * sure
            if ending is Ending.BROKE_OFF:
                look = view.look_broken_off * (1 if passage.is_prose else 2)
            elif ending is Ending.STOPPED and not is_listing:
                look = look * 2 // 3
            allowed = self._allowed(passage)
            message = f"{passage.end - streak.start:,} characters {view.what}"
            strength = streak.level / (look + allowed)
            conclusive = streak.level >= sure + 2 * allowed
            yield Signal("varied_loop", strength, streak.start, passage.end, message, conclusive)

    def _follow_counter(self, passage: Passage) -> None:
        counter = self._counter
        numbers = passage.shape.count("0")
        cycle = self._shapes.feed(passage.shape) if passage.news < 2 * _TEMPLATE_NEWS else None
        if (
            cycle is None
            or not numbers
            or count_letters(passage.shape) < numbers * _LETTERS_A_COUNTER
            or not passage.is_prose
        ):
            counter.level = 0
        elif counter.level:
            counter.add(len(passage.text), passage.start)
        else:
            span = cycle.span * len(passage.text) // len(passage.shape)
            counter.add(span - cycle.period, max(passage.end - span, 0))

    def _allowed(self, passage: Passage) -> float:
        allowance = self._allowance
        item_chars = min(4 * len(passage.text) / (passage.text.count("\n") + 1), _ITEM_CHARS)
        allowed = allowance.items * item_chars
        if allowance.contains(passage.squeezed):
            return allowed + allowance.source_chars
        return allowed if passage.is_prose else allowed + 3 * allowance.repetitive_chars
