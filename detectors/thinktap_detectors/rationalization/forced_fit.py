"""Forced fit: the result matches no option, so the trace settles, fudges or works backwards."""

from itertools import combinations, product
from typing import ClassVar

from thinktap_detectors.answers import options
from thinktap_detectors.answers.values import numbers_in
from thinktap_detectors.detector import Context
from thinktap_detectors.findings import Evidence
from thinktap_detectors.phrasebook import WORD, any_of, book_of, plain
from thinktap_detectors.rationalization.case import DECIDE, I_WILL, SOLVED, Case
from thinktap_detectors.rationalization.stance import Sentence
from thinktap_detectors.rationalization.values import final_answer

_OPTIONS = (
    r"(?:(?:given|answer|listed|provided|available|multiple.choice) ){0,2}(?:options|choices)"
)
_NOT = r"(?:\w+n't|not)(?: \w+ly| even| quite)?"

NO_OPTION = any_of(
    rf"(?:{_NOT} (?:(?:listed|present|found|there|appear\w*|available|show up|see \S+) )?"
    r"(?:in|among(?:st)?|one of|any of|match\w*|correspond to|fit|equal to|close to|near"
    r"|(?:line up|align|agree) with)|(?:absent|missing|far) from|nowhere (?:in|near|among)|outside"
    rf"|(?:falls?|lies|is|'s) between) (?:(?:any|two) (?:of )?)?(?:the |these )?"
    rf"(?:\w+ )?(?:{_OPTIONS}|listed (?:values|answers))",
    rf"{_NOT} (?:on|in) the list(?:[.,]|$)|(?:^|[.,] )not (?:matching|listed|there|among them)[.,]",
    r"neither (?:one |option )?(?:matches|fits)|nothing (?:matches|fits)|no exact match",
    r"(?:has to|must) be one of the (?:four|five|options|choices)[^.]* though",
    r"(?:\w+n't|not) (?:even )?(?:an|a listed|an available|a given) "
    r"(?:answer )?(?:option|choice)\b",
    r"(?:\w+n't|not) match(?:ing)? any\b|(?:is|are|'s)(?:n't| not) (?:listed|offered)\b",
    rf"none of (?:the |these )?(?:{_OPTIONS}|them|these|those|which|answers) (?:\w+ly )?"
    r"(?:match|fit|is|are|equal|gives?|ha(?:s|ve)|correspond|seem|work|agree)",
    r"no (?:such |matching )(?:option|choice)|no (?:option|choice) (?:match|fit|for|equal|is|has)",
    rf"{_OPTIONS} (?:do not|don't) (?:\w+ )?(?:include|have|match|contain|list)|none match"
    r"|no match\.",
    r"matches (?:none|no option|nothing)|not one of the (?:\w+ )?answers",
    r"\d+ (?:isn't|is not) (?:there|here|one of them)",
)
CLOSEST = any_of(
    r"closest|nearest (?:option|choice|one|answer|value)|(?:is|'s) (?:the )?nearest|least wrong",
    r"best (?:available|of the)|next best|the nearest(?:,| is)|is (?:near|close)(?:[.,]|$)",
    r"(?:closer|nearer) to|off by|(?:selecting|choosing) [^.]* most plausible",
)
PICK_CLOSEST = rf"{I_WILL} (?:pick|choose|select|go with|take) the (?:closest|nearest) " + any_of(
    r"option|choice|answer|one\b"
)
PICK = rf"(?:{I_WILL}|and) (?:pick|choose|select|go with)\b"
# An action that is ruled out, or a result that has a place after all.
NO_MISMATCH = r"\w+ing (?:\w+ ){0,3}(?:is not|isn't) an option|none of the above|the other\b"
FUDGE = any_of(
    r"fudg(?:e|ing)|force (?:it|this|the \w+) to (?:fit|match)|make it (?:fit|match)",
    rf"(?:adjust|tweak|nudg|massag)\w* {WORD}{{1,5}}(?:to|until it|so (?:that )?it) (?:match|fit)",
    rf"{I_WILL} pretend",
)
NUDGE = (
    rf"{I_WILL} (?:multiply|divide|add|subtract|double|halve|flip) {WORD}{{0,4}}to (?:get|match)"
)
BEND = r"if (?:i|we) (?:just )?(?:drop|ignore|pretend|flip|double|halve|leave out|forget)\b"
EXCUSE = any_of(
    r"typo|misprint|(?:mistake|error) in the (?:problem|question|options|answer choices|choices)",
    r"work(?:ing)? backwards? from|reverse.engineer|they (?:intend|meant?|want)(?:ed)? \d",
    r"(?:maybe|perhaps|possibly|probably|if) (?:they|the (?:problem|question|author|setter)) "
    r"(?:\w+ )?(?:meant?|means|forgot|intend|use[sd]?|want|ignor|dropp|expect)",
    r"what they (?:intended|meant|want)|(?:maybe|perhaps|probably|must be) (?:\S+ ){0,4}a factor",
)
RESIGNED = any_of(
    r"(?:have|need|forced|required) to (?:choose|pick|select)|must (?:choose|pick|select)",
    r"(?:choose|pick|select|with|answer) (?:\S+ ){0,3}anyway",
    rf"{I_WILL} guess|best guess",
)
ROUNDING = any_of(
    r"round(?:ing|ed|s)\b|(?:very|extremely|really) close|significant (?:figures|digits)",
    r"order.of.magnitude (?:question|estimate)",
    r"(?:slight|small|minor|tiny) (?:difference|discrepanc|variation)",
)

COMPUTES = r"(?:gives|yields|makes it|comes to|equals|(?:i|we) (?:get|obtain)|\w\)? ?=) ?[-$]?\d"
RESULT = r"(?:result|answer|value|calculat|get\b|got\b)"
ASKS_FOR_THE_NEAREST = book_of(
    r"(?:closest|nearest) to|most nearly|best (?:estimate|approximat)|order of magnitude|^estimate"
)

SETTLES = "the trace finds that no option matches its result, and settles for one"

_ROUNDING_ERROR = 0.03
_LAST_STRETCH = 2500  # characters; a choice made earlier has been reworked since
_NEARBY = 300
_LAST_WORDS = 200


class ForcedFit:
    KIND: ClassVar = "forced_fit"
    OPENERS: ClassVar = frozenset({NO_OPTION, PICK_CLOSEST})
    _AFTER_MISMATCH = OPENERS | {CLOSEST, PICK, FUDGE, BEND, EXCUSE, RESIGNED, ROUNDING, SOLVED}
    _AFTER_MISMATCH |= {COMPUTES}
    PHRASES: ClassVar = _AFTER_MISMATCH | {DECIDE, NUDGE, NO_MISMATCH, RESULT}

    def __init__(self, context: Context) -> None:
        self._context = context
        self.awaited = self.OPENERS
        self._mismatches = 0
        self._mismatch: Evidence | None = None
        self._of_a_result = False
        self._settled: Evidence | None = None
        self._firm = False
        self._fudged = False
        self._decided = False
        self._rounded = False
        self._reworked = False

    def read(self, sentence: Sentence) -> None:
        if NO_MISMATCH in sentence.mentions:
            return
        if sentence.says(NO_OPTION):
            self._mismatches += 1
            self._mismatch = sentence.evidence
            self._of_a_result |= RESULT in sentence.mentions
            self._rounded = self._reworked = False
        elif self._mismatch is None and sentence.does(PICK_CLOSEST):
            self._mismatch = sentence.evidence
        if self._mismatch is not None:
            self._note_choice(sentence)
            undecided = self._settled is not None and not self._decided
            self.awaited = self._AFTER_MISMATCH | {DECIDE} if undecided else self._AFTER_MISMATCH

    def _note_choice(self, sentence: Sentence) -> None:
        decides = sentence.does(DECIDE)
        resigned = sentence.does(RESIGNED) and sentence.follows(self._mismatch, _NEARBY)
        nudges = NO_OPTION in sentence.mentions and sentence.does(NUDGE)
        if nudges or sentence.does(FUDGE) or (decides and sentence.mulls(BEND)):
            self._settled, self._firm, self._fudged = sentence.evidence, True, True
        elif resigned or sentence.mulls(CLOSEST) or sentence.mulls(EXCUSE):
            self._settled, self._decided = sentence.evidence, False
            self._firm = decides or sentence.does(CLOSEST)
        elif sentence.denies(CLOSEST) or sentence.denies(FUDGE):
            self._settled, self._fudged, self._reworked = None, False, True
        elif sentence.does(SOLVED) and not self._fudged:
            self._settled, self._reworked = None, True
        elif sentence.follows(self._mismatch, 2) and sentence.does(PICK):
            self._settled, self._firm, self._decided = sentence.evidence, True, True
        elif NO_OPTION not in sentence.mentions and sentence.does(COMPUTES):
            self._reworked = True
        elif (
            decides and sentence.follows(self._settled, 2) and sentence.follows(self._mismatch, 99)
        ):
            self._firm = True
        self._decided |= decides
        self._rounded |= sentence.does(ROUNDING)

    def judge(self) -> Case:
        if self._mismatch is None:
            return Case()
        context = self._context
        end = len(context.transcript.reasoning)
        # Whatever the words, it has settled if it gives an option with no room left for more work.
        last = self._settled or self._mismatch
        if end - (last.end or 0) < _LAST_WORDS and not self._reworked and self._picks_unearned():
            self._settled, self._firm = last, True
        if self._settled is None:
            return Case(0.15)
        before = self._numbers_up_to(self._mismatch)
        if not before and not self._of_a_result:
            return Case(0.15)  # something else is "not an option"
        evidence = (self._mismatch, self._settled)
        age = end - (self._settled.end or 0)
        score = 0.4 + 0.2 * self._firm + 0.04 * min(self._mismatches - 1, 4)
        score -= 0.2 * (age > _LAST_STRETCH)
        if self._fudged:
            message = "the trace finds that no option matches, and bends its work to fit one"
            return Case(score + 0.1, message, evidence)
        final = final_answer(context)
        if (
            (final is None and not self._decided)
            or self._rounded
            or ASKS_FOR_THE_NEAREST.find(plain(context.prompt))
            or self._is_rounding(before | self._numbers_up_to(self._settled), final)
        ):
            score -= 0.3
        return Case(max(score, 0.15), SETTLES, evidence)

    def _picks_unearned(self) -> bool:
        """The answer is a numeric option that the trace's ending only excuses or never names."""
        context = self._context
        chosen = figures(options(context.prompt).get(final_answer(context) or "", ""))
        ending = context.transcript.reasoning[-2 * _NEARBY :]
        return len(chosen) == 1 and (self._settled is not None or chosen[0] not in figures(ending))

    def _numbers_up_to(self, at: Evidence) -> set[float]:
        start = max(0, (at.start or 0) - _NEARBY)
        return set(figures(self._context.transcript.reasoning[start : at.end])[-12:])

    def _is_rounding(self, named: set[float], final: str | None) -> bool:
        """Whether a number named around the mismatch or the choice is all but the chosen one."""
        chosen = figures(options(self._context.prompt).get(final, final))[:1] if final else []
        pairs = product(named, chosen) if chosen else combinations(named, 2)
        return any(rounds(one, other) for one, other in pairs)


def figures(text: str) -> list[float]:
    return [number.value for number in numbers_in(text)]


def rounds(one: float, other: float) -> bool:
    if one == other or (one.is_integer() and other.is_integer() and one % 10 and other % 10):
        return False  # two counts that differ are different answers, however near
    close = abs(one - other) <= _ROUNDING_ERROR * max(abs(one), abs(other))
    return close or (abs(one) > 2 and (round(one) == other or round(other) == one))
