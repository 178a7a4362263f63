"""Where a text commits itself to an answer.

Only the last `TAIL_CHARS` and the first line are read, sentence by sentence from the end, and at
most `_MOST_READINGS` candidates in them, so the cost has a fixed bound.
"""

from collections.abc import Iterator, Mapping
from itertools import chain, islice

from msgspec.structs import replace

from thinktap_detectors.answers.choices import options
from thinktap_detectors.answers.markers import (
    CHOSEN,
    CLOSING,
    HAS_MARKER,
    LABELLED,
    SLOT_CHARS,
    STATED,
    Slot,
    closing_slot,
    curt_slot,
    favoured_slot,
    marked_slots,
)
from thinktap_detectors.answers.stance import STANCES, Stance, fold, main_clause
from thinktap_detectors.answers.values import NUMBER_WORDS, Value, read_value
from thinktap_detectors.phrasebook import lazy_regex
from thinktap_detectors.sentences import sentences

TAIL_CHARS = 2400
TENTATIVE = 0.4  # the firmness of an answer that is only supposed or asked about
_STEP_CHARS = 400
_SENTENCE_CHARS = 600
_CLOSING_SENTENCES = 3
_MOST_SENTENCES = 32
_MOST_READINGS = 12
_CONCLUSION_CHARS = 600
_WORDY = lazy_regex(r"[^\W_]")
_OPENING_END = lazy_regex(r"\n|[.!。！](?![\w])|, |[，、]| [-—–] ")
_VERB = lazy_regex(r"^(?:\w+ )?[A-Z] (?:is|and|or|has|does|would|seems)\b")  # "Option A is …"
_SIGN_OFF = lazy_regex(
    r"\W{0,4}(?:(?:please )?let me know|(?:i )?hope (?:this|that)|feel free|would you like"
    r"|is there anything|anything else|good luck)"
)
_RETORT = lazy_regex(r"\bbut (?:yes|no)[,.]")
_STRONG_MARKER = lazy_regex(r"[Aa]nswer|ANSWER|[\\=*#]")
_BREAKS_OFF = lazy_regex(r"[a-z]$")
# A figure, a verdict or a number in words, a name, or so few words that they may be the value.
_MAY_STATE = lazy_regex(
    rf"[\d*\\]|[^ -~\s]|\b(?:(?i:yes|no|true|false)|{'|'.join(NUMBER_WORDS)})\b"
    r"|[a-z:] (?!I\b)[A-Z]| (?:is|was|be) the |^\s*\S+(?:\s+\S+){0,2}\s*$|^\W*\w+[.,)]"
)
_DISOWNED = lazy_regex(
    r"\b(?:is|was|seems|be) (?:\w+ly )?(?:incorrect|wrong|false|a mistake|not (?:right|correct))"
)
_NUMBERED = lazy_regex(r"[\s#*]*\(?(?:1|[Aa])[.)]\**\s+\S[\s\S]*\n[\s#*]*\(?(?:2|[Bb])[.)]")


def final_value(text: str, prompt: str = "") -> Value | None:
    """The last answer that `text` commits to, or None. The prompt supplies the options.

    A reply that is only a value, or that opens with one, counts too.
    """
    return firmest(stated_values(text, options(prompt)))


def firmest(values: Iterator[Value]) -> Value | None:
    """The first value that is stated outright, or else the firmest."""
    best = None
    for value in values:
        if value.firmness >= STATED:
            return value
        if best is None or value.firmness > best.firmness:
            best = value
    return best


def stated_values(text: str, choices: Mapping[str, str]) -> Iterator[Value]:
    """The answers that a reply gives: its commitments from the last back, then its opening."""
    is_chat = len(text) <= _STEP_CHARS and not choices and not _MAY_STATE.search(text)
    if is_chat and not HAS_MARKER.find(text.lower()):
        return iter(())
    return chain(commitments(text, choices), _opening(text, choices))


def is_fragment(text: str) -> bool:
    """A short text that starts or stops in mid-sentence and calls nothing its answer."""
    if len(text) > _STEP_CHARS or text.count(" ") <= 3 or _STRONG_MARKER.search(text):
        return False
    text = text.strip()
    has_break = ". " in text or ".\n" in text
    starts_midway = text[:1].islower() or text[:2] in (". ", ".\n")
    if _BREAKS_OFF.search(text[-3:]):
        return starts_midway or has_break
    return starts_midway and has_break and not text.islower()


def commitments(text: str, choices: Mapping[str, str]) -> Iterator[Value]:
    """The answers that `text` puts forward as its own, from the last back."""
    for slot in islice(_slots(text, choices), _MOST_READINGS):
        value = read_value(text[slot.start : slot.end], choices)
        if value.is_definite or (slot.firmness == 1 and value.text):
            yield replace(value, start=slot.start, end=slot.end, firmness=slot.firmness)


def sentences_backwards(text: str, most_chars: int = TAIL_CHARS) -> Iterator[tuple[int, str]]:
    """The last sentences that have words, with their offsets. Text is split only as needed."""
    end = len(text)
    floor = max(0, end - most_chars)
    while end > floor:
        limit = max(floor, end - _STEP_CHARS)
        start = max(text.rfind(stop, floor, limit) for stop in ("\n", ". ", "。")) + 1 or floor
        for offset, sentence in reversed(list(sentences(text[start:end], start))):
            if _WORDY.search(sentence):
                cut = max(0, len(sentence) - _SENTENCE_CHARS)
                yield offset + cut, sentence[cut:]
        end = start


def _slots(text: str, choices: Mapping[str, str]) -> Iterator[Slot]:
    count = -1
    for start, sentence in islice(sentences_backwards(text), _MOST_SENTENCES):
        folded = fold(sentence)
        if count < 0 and _SIGN_OFF.match(folded):
            continue
        count += 1
        slots = marked_slots(text, start, folded)
        for slot in slots:
            is_quoted = slot.firmness < LABELLED and _is_quoted(text, slot.marker)
            if not is_quoted and (firmness := _firmness(slot, folded, start)):
                yield slot._replace(firmness=firmness)
        is_closing = not slots and count < _CLOSING_SENTENCES
        is_label = count > 0 and len(sentence) < 4  # "F." before that option's text
        if (
            choices
            and is_closing
            and not is_label
            and (curt := curt_slot(sentence, start, folded, choices))
        ):
            yield curt
        elif choices and (favoured := favoured_slot(sentence, start, folded, choices)):
            if not _is_quoted(text, favoured.start):
                yield favoured
        elif is_closing:
            closing = closing_slot(sentence, start, folded, is_last=not count)
            if closing:
                yield closing


def _is_quoted(text: str, position: int) -> bool:
    line = text[max(0, position - _STEP_CHARS) : position].rpartition("\n")[2]
    is_json = line.lstrip()[:1] == "{" or '": "' in line
    return not is_json and (line.count('"') % 2 == 1 or line.count("“") > line.count("”"))


def _firmness(slot: Slot, sentence: str, start: int) -> float:
    """How far a sentence stands behind its marker; 0 when it disowns the value."""
    before = sentence[: slot.marker - start]
    if slot.firmness < 1 and _DISOWNED.search(sentence, slot.start - start):
        return 0.0
    stances = STANCES.find(main_clause(before)) if len(before) > 2 else frozenset()
    if Stance.REPORTED in stances and Stance.OWN not in stances and slot.firmness != CHOSEN:
        return 0.0
    if slot.firmness < 1 and stances & {Stance.DENIED, Stance.FORMER}:
        return TENTATIVE
    if Stance.SUPPOSED in stances or sentence.endswith(("?", "？")):
        return TENTATIVE if slot.firmness < 1 else STATED
    return slot.firmness


def _opening(text: str, choices: Mapping[str, str]) -> Iterator[Value]:
    """A value that a reply opens with, bare or after a marker."""
    head = text[:_STEP_CHARS]
    start = len(head) - len(head.lstrip())
    end = match.start() if (match := _OPENING_END.search(head, start)) else len(head)
    if len(text) > TAIL_CHARS or text.count("\n", start) > _MOST_SENTENCES:
        yield from commitments(head[: head.find("\n", start + 20) + 1], choices)
    if not 0 < end - start <= SLOT_CHARS or _NUMBERED.match(head):
        return
    value = read_value(head[start:end], choices)
    is_whole = len(text) <= _STEP_CHARS and not _WORDY.search(head, end)
    if _VERB.match(value.text) or (value.truth is not None and _RETORT.search(head, end)):
        return
    is_bare = is_whole and value.is_definite and "=" not in value.text
    if value.truth is not None or value.option or is_bare:
        yield replace(value, start=start, end=end, firmness=0.9 if is_whole else STATED)
    elif value.numbers and len(value.text.split()) <= 3 and "=" not in value.text:
        yield replace(value, start=start, end=end, firmness=CLOSING + 0.05)
    elif not value.is_definite and len(text) > end + 2:
        first = head[start:end]
        if slot := closing_slot(first, start, fold(first), is_last=True):
            value = read_value(text[slot.start : slot.end], choices)
            if value.is_definite:
                yield replace(value, start=slot.start, end=slot.end, firmness=CLOSING - 0.1)


def conclusion(reasoning: str) -> tuple[int, int]:
    """The span of a trace's concluding sentences: up to three, ending with its last commitment."""
    value = firmest(commitments(reasoning, {}))
    stop = value.end if value and value.firmness >= STATED else len(reasoning)
    spans = [(s, s + len(text)) for s, text in sentences_backwards(reasoning) if s < stop][:3]
    if not spans:
        return 0, 0
    start, end = spans[0]
    for earlier, earlier_end in spans[1:]:
        is_new_paragraph = "\n\n" in reasoning[earlier_end:start] and end - start > 40
        if end - earlier > _CONCLUSION_CHARS or is_new_paragraph:
            break
        start = earlier
    return start, end
