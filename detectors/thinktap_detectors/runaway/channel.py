"""Runs every kind that reads text over one channel."""

import re

from thinktap_detectors.findings import Channel
from thinktap_detectors.runaway.allowance import Allowance
from thinktap_detectors.runaway.circling import Circling
from thinktap_detectors.runaway.cycle import Cycle, CycleFinder
from thinktap_detectors.runaway.gibberish import Gibberish
from thinktap_detectors.runaway.passage import (
    PASSAGE_CHARS,
    Passage,
    PassageMeter,
    Setting,
    shape_of,
)
from thinktap_detectors.runaway.signal import Ending, Signal
from thinktap_detectors.runaway.varied import VariedLoops
from thinktap_detectors.runaway.verbatim import Bounds, Unit, bounds_of, verbatim_signal

_RECENT_CHARS = 1536
_LAST_PASSAGE_CHARS = 128
_ENDING_CHARS = 8
_LONG_LINE = 32
_MID_SENTENCE = re.compile(rf"^.{{{_LONG_LINE - 1}}}[\w,(]\Z")


class ChannelReader:
    """Costs O(1) a character. Keeps a byte a character up to 64 KB, and 55 KB while it is fed."""

    def __init__(self, allowance: Allowance, channel: Channel) -> None:
        self.end = 0
        self._allowance = allowance
        self._setting = Setting(channel)
        self._recent = ""
        self._cycles = CycleFinder(min_span=200, min_copies=2)
        self._cycle: Cycle | None = None
        self._bounds: Bounds | None = None
        self._measured = 0
        self._meter: PassageMeter | None = None
        self._kinds: tuple[VariedLoops | Circling | Gibberish, ...] = ()

    def feed(self, text: str) -> list[Signal]:
        self._setting.feed(text)
        self.end += len(text)
        self._recent = self._recent[-_RECENT_CHARS:] + text
        signals = []
        last, cycle = self._cycle, self._cycles.feed(text)
        self._cycle = cycle
        if cycle is None:
            self._bounds = None
        else:
            if not (self._bounds and last and last.period == cycle.period):
                self._bounds = bounds_of(
                    cycle, self._recent, self._setting.in_code, self._allowance
                )
            signals.append(verbatim_signal(cycle, self._bounds))
        if self.end - self._measured >= PASSAGE_CHARS:
            signals += self._read_passage()
        return signals

    def pause(self) -> None:
        """Free the statistics while another channel is fed."""
        self._meter, self._kinds = None, ()

    def finish(self) -> list[Signal]:
        """Weigh the ending again, given that the whole response stopped here."""
        if not (self._kinds or self._cycle):
            return []
        signals = []
        broke_off = self._broke_off()
        if self._cycle and self._bounds:
            signals.append(verbatim_signal(self._cycle, self._bounds, broke_off=broke_off))
        if self.end - self._measured >= _LAST_PASSAGE_CHARS:
            signals += self._read_passage()
        if not self._in_honest_cycle:
            ending = Ending.BROKE_OFF if broke_off else Ending.STOPPED
            signals += [signal for kind in self._kinds for signal in kind.signals(ending)]
        return signals

    @property
    def _in_honest_cycle(self) -> bool:
        bounds = self._bounds
        return bounds is not None and (bounds.unit is Unit.FILLER or bounds.allowed > 0)

    def _read_passage(self) -> list[Signal]:
        if self._meter is None:
            self._meter = PassageMeter()
            allowance = self._allowance
            self._kinds = VariedLoops(allowance), Circling(allowance), Gibberish(allowance)
        passage = Passage(self._measured, self._recent[self._measured - self.end :], self._setting)
        self._measured = self.end
        self._meter.measure(passage)
        signals = [signal for kind in self._kinds for signal in kind.feed(passage)]
        return [] if self._in_honest_cycle else signals

    def _broke_off(self) -> bool:
        """Whether the text stops in mid-pattern: where the same words went on each time before."""
        shape = shape_of(self._recent).rstrip(" ")
        if shape.endswith(("\n", "}") if self._setting.is_arguments else "\n"):
            return False
        *_, above, last = ["", *shape.rsplit("\n", 2)]
        if len(last) == len(above):
            return False  # a whole row
        ending, before = shape[-_ENDING_CHARS:], shape[:-1]
        went_on = before.count(ending)
        ended_line = before.count(ending + "\n") + before.count(ending + " \n")
        if went_on:
            return ended_line * 2 < went_on
        return bool(_MID_SENTENCE.search(shape[-_LONG_LINE:]))
