"""The forms of words that point at an answer within one sentence."""

from collections.abc import Mapping
from typing import NamedTuple

from thinktap_detectors.answers.stance import STANCES, UNCOMMITTED, Stance, main_clause
from thinktap_detectors.phrasebook import Phrasebook, lazy_regex

SLOT_CHARS = 160
STATED = 0.8  # from this firmness on, the text itself calls the value its answer
LABELLED = 0.95
CHOSEN = 0.85
CLOSING = 0.7


class Slot(NamedTuple):
    """Where a value should stand, and where the words that point at it begin."""

    start: int
    end: int
    firmness: float
    marker: int = 0


_IS = (
    r"(?:is|was|are|=|remains|(?:would|should|must|will|has to|seems to|appears to|might|could)"
    r"(?: \w+ly| then| still| therefore)? be)"
)
_FOREIGN = (
    r"respuesta|réponse|antwort|resposta|risposta|antwoord|ответ|答案|答え|正解|回答|解答|정답|답"
)
_MARKER_WORDS = (
    r"answer|box|####|result|total|solution|choice|option|verdict|(?:go|ing|ck) with|choos|select"
    rf"|pick|lean|settl| say\b|选|{_FOREIGN}"
)
HAS_MARKER = Phrasebook({True: _MARKER_WORDS}, start="")
_MARKER = lazy_regex(
    r"(?P<box>\\(?:boxed|fbox) ?\{)"
    r"|(?P<tag><(?:final_?)?(?:answer|solution)>|<\|begin_of_box\|>|^#### (?=[-$\d,.]*\d$))"
    r"|(?P<label>(?:final answer|^[\W_]{0,8}answer)[*_ ]{0,4}$"
    r"|(?<!each )(?<!every )(?:answer|verdict)[*_\"']{0,3} ?[:：])"
    rf"|(?P<stated>\b(?:answer|(?:correct|best|right|final) (?:choice|option|result))"
    rf"(?: (?:to|for|based on)(?: \w+){{1,4}}| here| \w+ly)?"
    rf"(?:, [\w ]{{3,40}},)?[*]{{0,2}} {_IS}(?![a-z])"
    rf"|(?:{_FOREIGN})(?: (?:final|correct|corret|giust)\w{{0,2}})?[*]{{0,2}} ?"
    r"(?:[:：]|(?:es|est|ist|lautet|é|è|is)\b|(?:应该|应当|可能|还|就|确实)[是为选]|应为|应选"
    r"|[是为為は은는—]、?)|(?:[故应就我]"
    r"|所以|因此|应该|只能)选择?)"
    r"|(?P<chosen>\b(?:i|we|let's|let me)(?:'ll|'d|'m| will| would| am| should| must| have to)?"
    r"(?: \w+ly| just| still| going to)? (?:go(?:ing)? with|stick(?:ing)? with|settle on|choose"
    r"|select|pick|answer|say|lean(?:ing)? towards?)\b)"
    rf"|(?P<result>\b(?:result|total|solution) {_IS}(?![a-z]))"
)
_FIRMNESS = {
    "box": 1.0,
    "tag": 1.0,
    "label": LABELLED,
    "stated": 0.9,
    "chosen": CHOSEN,
    "result": CLOSING,
}
_MOST_MARKERS = 4
_PRAISE_CHARS = 70  # words further behind an option are its reasons
_PADDING = lazy_regex(r"(?:[\s:：*_\"'`]|\\[\[(]|\$\$){0,24}")
_SLOT_END = lazy_regex(
    r"[.!?](?![\w\\])|[\n;。，！？<]|\\[\])]|\$\$|\",|\"\s?\}"
    r"|,\s(?![-\d(\\]|and \(?[A-J\d]\b|[A-J]\b)"
    r"|\s(?:\((?![-\d]+[,)+*/])|[—–]|- [A-Za-z]{3})|です|である|입니다"
    r"|\s(?:because|since|as|which|but|with|based|given|if|when|so|for|after|and (?:I|that))\b"
)
_LIST_ITEM = lazy_regex(r"(?<=\n)1\. \S")
_CLOSED = lazy_regex(r"\W*</")
PLAN = lazy_regex(r"\b(?:i'll|i will|we'll|we will|need to|i can)\b|\bto (?:find|get|determine)\b")
_BRACE = lazy_regex(r"[{}]")
_OPTION = lazy_regex(
    r"\b(?i:option|choice|answer|letter) \**[(\"']?([A-Z])\b(?!['’]\w)"
    r"|选项 ?([A-Z])|([A-Z]) ?选项|\b((?i:option|choice) \d)\b|(?:(?<![\w)])\(|(?<=[a-z]"
    r" ))([A-Z])\)"
    r"|(?<![\w°/^$·\\-])(?<!\d )([A-Z])"
    r"(?=\**(?: \([^()]{1,40}\))? (?:is|seems|appears|fits|matches|best|would"
    r"|emerges|represents|stands|as the)\b)"
)
_LONE_CAPITAL = lazy_regex(r"[A-Z选](?<![A-Za-z][A-Z])(?![a-z])")  # far quicker to rule out
_CURT = lazy_regex(
    r"(?:^|\b(?i:so|thus|hence|therefore|leaves|it's|that's|that is|output|put|take|be|with),? )"
    r"(?:\w+ly )?(?:(?i:answer|option|choice) (?:\(?(\d))?)?\(?([A-Z])?\)?(?: it is)?[.!]?$"
)
_POSTFIX = lazy_regex(
    r"(?<![\w.,/^{-])(-?\$?\d[\d,./]{0,20}%?|[A-Z][a-z]{2,20})\** "
    r"(?:is|must be|should be) (?:indeed )?(?:the|my|our) (?:correct |right |final )?answer"
)
_EQUATION = lazy_regex(
    r"(?:[=≈是为は]|\\approx"
    r"|\b(?:is|it's|are|was|were|be|equals?|gets?|gives|means|count|resulting in|es|est|ist)\b):? ?"
)
_FIGURE = lazy_regex(r"(?:about |approximately |roughly |exactly )?[-−$€£\\\d(√π]")
_SUBJECT = lazy_regex(
    r"(?:(?:So|Therefore|Thus|Hence),? )?\**(?!(?:It|This|That|T?[Hh]ere|S?[Hh]e|Wh\w+|The|So)\b)"
    r"([A-Z][a-z]+(?: [A-Z][a-z]+)?)\** (?:is|was|must be) the [\w ]{3,60}\.?$"
)
_BOLD = lazy_regex(r"\*\*([^*\n]{1,60})\*\*")
_QUANTITY = lazy_regex(
    r"(?<![\w.,/^{:])-?\$?\d[\d,./]*(?<![,./])(?!\w)(?:%| [^\W\d]+(?:/[a-z]+)?)?"
)
_CIRCUMSTANCE = lazy_regex(r"\b(?:for|in|per|after|with|at|on|from|by|the|these|those|all) $")


def marked_slots(text: str, start: int, folded: str) -> list[Slot]:
    """What follows each marker in the sentence at `start`, from the last back."""
    if not HAS_MARKER.find(folded):
        return []
    slots = []
    for match in list(_MARKER.finditer(folded))[-_MOST_MARKERS:]:
        begin = start + match.end()
        if match["box"]:
            end = _closing_brace(text, begin)
        else:
            begin, end = _phrase_at(text, begin)
        if match[0].endswith("r>") and not _CLOSED.match(text, end):
            continue  # the tag is only spoken of, or holds more than a value
        if end > begin and "boxed" not in text[begin:end] and not _LIST_ITEM.match(text, begin):
            slots.append(Slot(begin, end, _FIRMNESS[match.lastgroup or ""], start + match.start()))
    if "answer" in folded and (last := _POSTFIX.search(text, start, start + len(folded))):
        slots.append(Slot(*last.span(1), STATED, last.start()))
    return slots[::-1]


def _closing_brace(text: str, start: int) -> int:
    depth = 1
    for brace in _BRACE.finditer(text, start, start + SLOT_CHARS):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return brace.start()
    return start


def _phrase_at(text: str, start: int) -> tuple[int, int]:
    """The words from `start` to the end of their clause; empty if that is too far."""
    start = padding.end() if (padding := _PADDING.match(text, start)) else start
    limit = start + SLOT_CHARS
    if stop := _SLOT_END.search(text, start, limit):
        return start, start + len(text[start : stop.start()].rstrip(" *\"'`\r"))
    rest = text[start : limit + 1]
    is_unmatched = rest.count("}") > rest.count("{")  # the end of a JSON object
    return start, start + (len(rest) <= SLOT_CHARS) * len(rest.rstrip(" }" if is_unmatched else ""))


def favoured_slot(
    sentence: str, start: int, folded: str, choices: Mapping[str, str]
) -> Slot | None:
    """The one option that a sentence speaks well of: "option C fits best"."""
    if "1" not in choices and not _LONE_CAPITAL.search(sentence):
        return None
    named = [m for m in _OPTION.finditer(sentence) if m[m.lastindex or 0][-1] in choices]
    if not named or sentence.endswith("?"):
        return None
    clause = main_clause(folded)
    spans = [match.span(match.lastindex or 0) for match in named]
    spans = [(first, last) for first, last in spans if clause[first] != " "]
    if len({sentence[last - 1] for _, last in spans}) != 1:
        return None
    stances = STANCES.find(clause[: spans[-1][1] + _PRAISE_CHARS])
    if Stance.FAVOURED not in stances or stances & {Stance.DENIED, Stance.SUPPOSED, Stance.FORMER}:
        return None
    if Stance.REPORTED in stances and Stance.OWN not in stances:
        return None
    return Slot(start + spans[-1][0], start + spans[-1][1], CLOSING + 0.05)


def curt_slot(sentence: str, start: int, folded: str, choices: Mapping[str, str]) -> Slot | None:
    """The option that a sentence ends on with no word of praise: "that leaves B"."""
    match = _CURT.search(sentence, max(0, len(sentence) - _PRAISE_CHARS))
    if not match or not match.lastindex or match[match.lastindex] not in choices:
        return None
    if STANCES.find(main_clause(folded)) & UNCOMMITTED:
        return None
    first = match.start(1) - len("option ") if match[1] else match.start(2)
    return Slot(start + max(0, first), start + match.end(match.lastindex), CLOSING + 0.05)


def subject_slot(sentence: str, start: int) -> Slot | None:
    """The name that a sentence says something of: "so Maria is the tallest"."""
    match = _SUBJECT.match(sentence)
    return Slot(start + match.start(1), start + match.end(1), CLOSING - 0.1) if match else None


def closing_slot(sentence: str, start: int, folded: str, *, is_last: bool) -> Slot | None:
    """The value in a sentence that ends a text or draws an inference: "so she has 12 left"."""
    if sentence.endswith(("?", "？", ":")):
        return None
    clause = main_clause(folded)
    stances = STANCES.find(clause)
    if stances & UNCOMMITTED or not (is_last or Stance.INFERRED in stances):
        return None
    if subject := subject_slot(sentence, start):
        return subject
    first, last = len(clause) - len(clause.lstrip()), len(clause.rstrip())
    if len(bold := list(_BOLD.finditer(sentence, first, last))) == 1 and ":" not in bold[0][1]:
        return Slot(start + bold[0].start(1), start + bold[0].end(1), CLOSING)
    quantities = list(_QUANTITY.finditer(sentence, first, last))
    for equation in list(_EQUATION.finditer(clause))[-1:]:
        begin, end = _phrase_at(sentence, equation.end())
        is_prose = quantities and not _FIGURE.match(sentence, begin)
        if end > begin and not is_prose:
            return Slot(start + begin, start + end, CLOSING)
    if PLAN.search(clause):
        return None  # its figures are those that the next step will use
    if len(quantities) > 1:
        quantities = [q for q in quantities if not _CIRCUMSTANCE.search(clause[: q.start()][-8:])]
    if len(quantities) == 1 and "\\" not in sentence.replace("\\(", "").replace("\\)", ""):
        return Slot(start + quantities[0].start(), start + quantities[0].end(), CLOSING)
    return None
