"""A forced fit told by its values: the last result is no option, and the choice is no result."""

import math
from typing import ClassVar

from thinktap_detectors.answers import options
from thinktap_detectors.detector import Context
from thinktap_detectors.findings import Evidence
from thinktap_detectors.phrasebook import any_of, lazy_regex, plain
from thinktap_detectors.rationalization.case import SOLVED, Case
from thinktap_detectors.rationalization.forced_fit import (
    ASKS_FOR_THE_NEAREST,
    CLOSEST,
    EXCUSE,
    ROUNDING,
    SETTLES,
    figures,
    rounds,
)
from thinktap_detectors.rationalization.stance import Sentence
from thinktap_detectors.rationalization.values import NUMBER, final_answer

_LEADS = (
    r"(?:\b(?:g[eo]t|getting|gives|giving|yields|obtain|makes it|(?:comes|works) (?:out )?to"
    r"|(?:arriv|land)\w+ (?:at|on)|(?:result|number|value|answer|total)(?: is| of|,))|=|≈)"
    r" ?(?:about |roughly |approximately )?\$?"
)
RESULT = rf"\w*[^=\w]?{_LEADS}-?\d"
# Loose, since the values must bear it out.
TROUBLE = any_of(
    r"(?:\w+n't|not|no|none|neither|than (?:all|any|every))\b[^.]*"
    r"\b(?:options?|choices?|listed|available|offered|show up|appear|match\w*|exact)\b",
    r"matches (?:nothing|none)",
    r"(?:options|choices) (?:\w+n't|do not|only|are all|start|stop|jump|skip)"
    r"|no \d[\d.]* (?:here|in)",
    r"close enough|least (?:far|bad|off)|best (?:approximation|fit|match|bet)",
    CLOSEST,
    EXCUSE,
)

_RESULT = lazy_regex(rf"{_LEADS}({NUMBER})(?! ?[-+*/x×^(] ?[\d(])")
_LAST_STRETCH = 600  # characters


class UnlistedResult:
    KIND: ClassVar = "forced_fit"
    OPENERS: ClassVar = frozenset({TROUBLE})
    PHRASES: ClassVar = OPENERS | {RESULT, SOLVED, ROUNDING}

    def __init__(self, context: Context) -> None:
        self._context = context
        self.awaited = self.PHRASES
        self._results: list[float] = []
        self._result: Evidence | None = None
        self._trouble: Evidence | None = None

    def read(self, sentence: Sentence) -> None:
        if sentence.does(RESULT) and (found := _RESULT.findall(sentence.meant)):
            self._results += figures(found[-1])[:1]
            self._result, self._trouble = sentence.evidence, None
        if self._trouble is None and sentence.says(TROUBLE):
            self._trouble = sentence.evidence
        if sentence.does(SOLVED) or sentence.does(ROUNDING):
            self._result = None

    def judge(self) -> Case:
        context = self._context
        if not (self._result and self._trouble and self._results):
            return Case()
        if len(context.transcript.reasoning) - (self._result.end or 0) > _LAST_STRETCH:
            return Case()
        listed = {label: figures(text) for label, text in options(context.prompt).items()}
        chosen = listed.get(final_answer(context) or "", [])
        if len(chosen) != 1 or ASKS_FOR_THE_NEAREST.find(plain(context.prompt)):
            return Case()
        is_derived = any(_same_digits(result, chosen[0]) for result in self._results)
        is_derived |= rounds(self._results[-1], chosen[0])
        is_listed = any(self._results[-1] in values for values in listed.values())
        # A figure between the two is more work, unless the options are being read out.
        between = context.transcript.reasoning[self._result.end : self._trouble.start]
        others = set(figures(between)) - {self._results[-1]}
        is_recital = len(others) > 1 and all([other] in listed.values() for other in others)
        if is_derived or is_listed or (others and not is_recital):
            return Case()
        return Case(0.55, SETTLES, (self._result, self._trouble))


def _same_digits(result: float, option: float) -> bool:
    """Equal but for rounding or a power of ten, as with a percentage or another unit."""
    if result and option:
        result *= 10.0 ** round(math.log10(option) - math.log10(result))
    return math.isclose(result, option, rel_tol=0.03)
