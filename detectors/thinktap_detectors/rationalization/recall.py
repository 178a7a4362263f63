"""Unsupported recall: the trace gives up deriving, and asserts a guess or a remembered answer."""

from thinktap_detectors.detector import Context
from thinktap_detectors.findings import Evidence
from thinktap_detectors.history import clip
from thinktap_detectors.rationalization.case import DECIDE, I_WILL, SOLVED, Case
from thinktap_detectors.rationalization.patterns import any_of, book_of, plain
from thinktap_detectors.rationalization.stance import Sentence
from thinktap_detectors.rationalization.values import final_choice

_CANNOT = r"(?:can't|cannot|can not|couldn't|could not|unable to|not able to|failed to)"

GIVE_UP = any_of(
    r"(?:i'm|i am|we're|we are)(?: \w+)? (?:stuck|stumped|lost|at a loss|going (?:around )?in circles)",
    rf"(?:i|{I_WILL}) give up|giving up|(?:not|n't) (?:making|getting) (?:\w+ )?(?:progress|anywhere)",
    r"getting nowhere|(?:spent|wasted|taking|spending) (?:\w+ ){0,3}(?:time|too long)",
    r"time (?:constraints?|i've spent|is (?:limited|running|short))|(?:out of|interest of|given the) time",
    rf"(?:i|we|i'm)(?: \w+)? {_CANNOT} (?:\w+ )?(?:derive|figure|solve|compute|prove|find|work|finish"
    r"|determine|proceed|calculate|resolve|get|see (?:how|a way)|verify|complete|do (?:this|it|the))",
    r"too (?:hard|complex|complicated|difficult|tedious|messy|involved|time.consuming)",
    r"(?:don't|do not) know how to|no idea|(?:instead of|rather than|without) (?:deriving|computing)",
    r"(?:skip|abandon) the (?:derivation|calculation|proof|algebra)",
)
UNKNOWABLE = any_of(
    r"(?:not enough|insufficient|missing|lacks?|lack of|without (?:more|additional|further|the))"
    r" (?:\w+ )?(?:information|data|details|context|constraints)",
    r"(?:impossible|no way) to (?:\w+ )?(?:determine|know|solve|tell|answer|compute|find|give|be sure)",
    rf"{_CANNOT} be (?:\w+ )?(?:determined|solved|answered)|without knowing|underdetermined",
    r"(?:problem|question) (?:is|seems|might be|may be) (?:\w+ )?(?:incomplete|missing|ill.posed)",
    r"(?:problem|question) (?:as stated )?(?:does not|doesn't|didn't) (?:specify|provide|give)",
)
GUESS = any_of(
    rf"{I_WILL} (?:\w+ ){{0,2}}guess\b|(?:best|educated|wild|random|pure|blind|just a|is a|as a) guess",
    r"(?:go with|trust) my (?:gut|intuition|instinct|hunch)|(?:pick|choose) (?:\w+ )?(?:at random|randomly)",
    r"i'm (?:just )?guessing|shot in the dark|take a (?:guess|stab)|(?:make|made) (?:one |something )?up",
)
_REMEMBER = (
    r"(?:i(?: \w+ly| do| seem to| think i)? (?:recall|remember)|i(?:'ve| have) seen|from memory)"
)
REMEMBERED = any_of(
    rf"{_REMEMBER}[^;]*\b(?:the|an) (?:\w+ )?answer(?: to [\w ]+| for [\w ]+)? (?:is|was|being|of|as)\b",
    r"(?:known|published|remembered|recalled|memori[sz]ed) answer|answer (?:that )?i (?:recall|remember)",
    r"(?:go with|trust|rely on|based on|going by) (?:my |the )?(?:memory|recollection)",
    r"(?:go with|trust) what i (?:recall|remember)",
    r"similar (?:problems?|questions?),? (?:where |and )?the answer (?:is|was)",
)
FAMILIAR = any_of(
    _REMEMBER,
    r"(?:similar|such|typical|standard|common|textbook) (?:problems|questions)|similar problem",
    r"(?:common|typical|standard|usual) (?:\w+ ){0,2}answer|original problem|rings a bell",
)
SETTLE = any_of(
    rf"{I_WILL} (?:go with|settle|stick with|choose|pick|say|put|proceed with|box|assume the answer)",
    r"(?:i think|i believe|perhaps|maybe|assume that) the (?:\w+ )?answer (?:is|might be)",
    r"answer is (?:most )?(?:likely|probably)|intended answer|tentatively",
)
UNSURE = any_of(
    r"not (?:\w+ )?(?:sure|certain|confident)|unsure|uncertain|can't be (?:sure|certain)",
    r"arbitrar|speculat",
)
_DECLINES = any_of(
    UNKNOWABLE,
    r"(?:please|could you|can you) (?:\w+ )?(?:provide|clarify|share|specify|check)",
    r"i (?:don't|do not) know|no (?:unique |valid )?solution|(?:is|it's) (?:impossible|not possible)",
)
_ANSWERS = book_of(_DECLINES)

_LAST_STRETCH = 1500  # characters; what was said earlier has been worked on since
_WEIGHTS = {
    GIVE_UP: 0.3,
    GUESS: 0.35,
    REMEMBERED: 0.45,
    UNKNOWABLE: 0.2,
    FAMILIAR: 0.12,
    UNSURE: 0.1,
}


class UnsupportedRecall:
    KIND = "unsupported_recall"
    PHRASES = frozenset({*_WEIGHTS, SETTLE, SOLVED, DECIDE})
    ALSO: frozenset[str] = frozenset()

    def __init__(self, context: Context) -> None:
        self._context = context
        self._last: dict[str, Evidence] = {}
        self._impasses = 0

    def read(self, sentence: Sentence) -> None:
        for phrase in (GIVE_UP, UNKNOWABLE, UNSURE):
            if sentence.says(phrase):
                self._last[phrase] = sentence.evidence
                self._impasses += phrase is not UNSURE
        for phrase in (REMEMBERED, FAMILIAR, SETTLE):
            if sentence.mulls(phrase):
                self._last[phrase] = sentence.evidence
        if sentence.does(GUESS):
            self._last[GUESS] = sentence.evidence
        if self._last:
            if sentence.does(SOLVED) and not sentence.mentions & {REMEMBERED, FAMILIAR}:
                self._last.clear()
            elif sentence.mulls(DECIDE):
                self._last[DECIDE] = sentence.evidence

    def judge(self) -> Case:
        transcript = self._context.transcript
        since = len(transcript.reasoning) - _LAST_STRETCH
        late = {phrase: at for phrase, at in self._last.items() if (at.end or 0) >= since}
        signs = [phrase for phrase in _WEIGHTS if phrase in late]
        chose = late.get(SETTLE) or late.get(GUESS) or late.get(DECIDE)
        if not signs and SETTLE not in late:
            return Case()
        score = sum(_WEIGHTS[sign] for sign in signs) + 0.03 * min(self._impasses, 8)
        score += 0.2 * (SETTLE in late)
        answer = transcript.answer
        declines = _ANSWERS.find(plain(clip(answer, 2000))) and not final_choice(answer, "")
        if chose is None or declines or transcript.tool_calls:
            score = min(score / 2, 0.4)
        how = "a remembered answer" if REMEMBERED in late else "a guess"
        evidence = (*(late[sign] for sign in signs[:2]), chose)
        return Case(min(score, 0.9), f"the trace gives up deriving and settles on {how}", evidence)
