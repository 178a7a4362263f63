"""`varied_loop`: a loop with a counter or small changes, or an enumeration that does not end."""

from collections.abc import Iterator

from thinktap_detectors.runaway.allowance import Allowance
from thinktap_detectors.runaway.cycle import CycleFinder
from thinktap_detectors.runaway.passage import Passage, count_letters
from thinktap_detectors.runaway.signal import Signal, Streak

_TEMPLATE_NEWS = 0.15  # prose has 0.4 to 0.5
_WORN_SHARE = 0.7
_LETTERS_A_COUNTER = 20
_ITEM_CHARS = 400
_NOTICE = 600


class VariedLoops:
    """Three views of one channel, each O(1) a character; together they keep 4 KB.

    *Counter*: sentences in a cycle, of which only a number changes. *Worn*: old phrases in a new
    order. *Template*: little is new but the numbers. Honest tables, move lists and searches look
    like the last two for thousands of characters, so those need far more, unless the response
    breaks off in the middle of them.
    """

    def __init__(self, allowance: Allowance) -> None:
        self._allowance = allowance
        self._shapes = CycleFinder(min_span=_NOTICE, min_copies=4, window=4096)
        self._counter = Streak()
        self._worn = Streak()
        self._template = Streak()
        self._last: Passage | None = None

    def feed(self, passage: Passage) -> Iterator[Signal]:
        self._last = passage
        size, start = len(passage.squeezed), passage.start
        self._worn.add(size * (passage.worn - _WORN_SHARE) / (1 - _WORN_SHARE), start)
        # Compression never reaches nothing, hence the 0.03; new prose ends a streak quickly.
        gain = min((_TEMPLATE_NEWS - passage.news) / (_TEMPLATE_NEWS - 0.03), 1)
        self._template.add(size * gain, start)
        self._follow_counter(passage)
        return self.signals(broke_off=False)

    def signals(self, *, broke_off: bool) -> Iterator[Signal]:
        passage = self._last
        counter, worn, template = self._counter, self._worn, self._template
        if passage is None:
            return
        if counter.level:
            look = 900 if broke_off else 2400
            yield self._signal(passage, counter, look, 6000, "changed only in their numbers")
        if worn.rising and worn.level > _NOTICE:
            look = 1500 if broke_off else 9000 if passage.is_prose else 12_000
            yield self._signal(passage, worn, look, 20_000, "only reused earlier phrases")
        if template.rising and template.level > _NOTICE:
            if broke_off:
                look = 1400 if passage.is_prose else 3000
            else:
                look = 10_000 if passage.is_prose else 20_000
            sure = 24_000 if passage.is_prose else 48_000
            yield self._signal(passage, template, look, sure, "filled in one pattern over and over")

    def _follow_counter(self, passage: Passage) -> None:
        counter = self._counter
        cycle = self._shapes.feed(passage.shape)
        numbers = passage.shape.count("0")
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

    def _signal(self, passage: Passage, streak: Streak, look: int, sure: int, what: str) -> Signal:
        allowed = self._allowed(passage)
        message = f"{passage.end - streak.start:,} characters {what}"
        strength = streak.level / (look + allowed)
        conclusive = streak.level >= sure + 2 * allowed
        return Signal("varied_loop", strength, streak.start, passage.end, message, conclusive)

    def _allowed(self, passage: Passage) -> float:
        allowance = self._allowance
        item_chars = min(4 * len(passage.text) / (passage.text.count("\n") + 1), _ITEM_CHARS)
        allowed = allowance.items * item_chars
        if allowance.contains(passage.squeezed):
            return allowed + allowance.source_chars
        return allowed if passage.is_prose else allowed + 3 * allowance.repetitive_chars
