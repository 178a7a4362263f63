"""Follows one channel's exact cycles and streaks, and weighs them as signals."""

import re

from thinktap_detectors.findings import Channel
from thinktap_detectors.runaway.allowance import Allowance
from thinktap_detectors.runaway.cycle import Cycle, CycleFinder
from thinktap_detectors.runaway.passage import (
    PASSAGE_CHARS,
    Passage,
    PassageMeter,
    Setting,
    shape_of,
)
from thinktap_detectors.runaway.signal import Ending, Signal
from thinktap_detectors.runaway.signs import COUNTING, lengths_of
from thinktap_detectors.runaway.streaks import Streak, Streaks
from thinktap_detectors.runaway.verbatim import Bounds, Unit, bounds_of, verbatim_signal
from thinktap_detectors.text_buffer import TextBuffer

_RECENT_CHARS = 1536
_LAST_PASSAGE_CHARS = 128
_ENDING_CHARS = 8
_LONG_LINE = 32
_SETTLED_CHARS = 2048
_NOTICE = 0.4  # of what is worth a look; a shorter streak adds nothing to the score
_MID_SENTENCE = re.compile(rf"^.{{{_LONG_LINE - 1}}}[\w,(]\Z")


class ChannelReader:
    """Costs O(1) a character. Keeps 60 KB, or 30 at rest, and up to 64 KB more in a loop."""

    def __init__(
        self, allowance: Allowance, channel: Channel, text: TextBuffer, has_reasoned: bool
    ) -> None:
        self.end = 0
        self._is_only_answer = channel is Channel.ANSWER and not has_reasoned
        self._allowance = allowance
        self._setting = Setting(channel)
        self._text = text
        self._unmeasured = ""
        self._block_chars = 0
        self._cycles = CycleFinder(min_span=200, min_copies=2, source=text)
        self._cycle: Cycle | None = None
        self._bounds: Bounds | None = None
        self._meter: PassageMeter | None = None
        self._streaks: Streaks | None = None
        self._passage: Passage | None = None

    def feed(self, text: str) -> list[Signal]:
        self._setting.feed(text)
        self.end += len(text)
        self._unmeasured += text
        self._block_chars = len(text)
        signals = []
        last, cycle = self._cycle, self._cycles.feed(text)
        self._cycle = cycle
        if cycle is None:
            self._bounds = None
        else:
            if not (self._bounds and last and last.period == cycle.period):
                self._bounds = bounds_of(
                    cycle, self._recent(), self._setting.in_code, self._allowance
                )
            signals.append(verbatim_signal(cycle, self._bounds))
            if signals[0].conclusive and cycle.span > _SETTLED_CHARS:
                self._unmeasured, self._passage = "", None  # no streak could add anything
        if len(self._unmeasured) >= PASSAGE_CHARS:
            self._read_passage()
            signals += self._weigh(Ending.GOES_ON)
        return signals

    def pause(self) -> None:
        """Free the statistics while another channel is fed."""
        self._meter = self._streaks = self._passage = None
        self._cycles.pause()

    def rest(self) -> None:
        """Free what can be made again when more text comes."""
        self._cycles.rest()
        if self._meter:
            self._meter.rest()

    def finish(self) -> list[Signal]:
        """Weigh the ending again, given that the whole response stopped here."""
        if not (self._passage or self._cycle):
            return []
        if len(self._unmeasured) >= _LAST_PASSAGE_CHARS:
            self._read_passage()
        if not (self._cycle or (self._streaks and self._streaks.rising)):
            return []
        signals = []
        broke_off = self._broke_off()
        if self._cycle and self._bounds:
            signals.append(verbatim_signal(self._cycle, self._bounds, broke_off=broke_off))
        return signals + self._weigh(Ending.BROKE_OFF if broke_off else Ending.STOPPED)

    def _recent(self) -> str:
        return self._text.ending(_RECENT_CHARS + self._block_chars)

    def _read_passage(self) -> None:
        if self._meter is None or self._streaks is None:
            self._meter, self._streaks = PassageMeter(), Streaks(self._is_only_answer)
        text, self._unmeasured = self._unmeasured, ""
        self._passage = passage = Passage(self.end - len(text), text, self._setting)
        self._meter.measure(passage)
        self._streaks.feed(passage)

    def _weigh(self, ending: Ending) -> list[Signal]:
        streaks, passage, bounds = self._streaks, self._passage, self._bounds
        if not (streaks and passage and streaks.rising):
            return []
        if bounds and (bounds.unit is Unit.FILLER or bounds.allowed):
            return []  # an exact cycle that may be honest, whose own bounds decide
        return [found for each in streaks.rising if (found := self._signal(each, passage, ending))]

    def _signal(self, streak: Streak, passage: Passage, ending: Ending) -> Signal | None:
        sign, level, allowance = streak.sign, streak.level, self._allowance
        if ending is Ending.GOES_ON and level < sign.prose.look * _NOTICE:
            return None
        look, sure = lengths_of(sign, passage, ending, allowance.rows)
        if level < look * _NOTICE:
            return None
        allowed = allowance.chars_like(passage, sign)
        conclusive = level >= sure + 2 * allowed
        if conclusive and sign is COUNTING:
            conclusive = not allowance.may_count_to(passage)
        message = f"{passage.end - streak.start:,} characters {sign.what}"
        strength = level / (look + allowed)
        return Signal(sign.kind, strength, streak.start, passage.end, message, conclusive)

    def _broke_off(self) -> bool:
        """Whether the text stops in mid-pattern: where the same words went on each time before."""
        shape = shape_of(self._recent()).rstrip(" ")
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
