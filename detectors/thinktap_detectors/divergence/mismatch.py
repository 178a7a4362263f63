"""`answer_mismatch`: the answer gives another result than the trace reached."""

import re
from collections.abc import Mapping
from itertools import islice

from thinktap_detectors.answers.arithmetic import Number, same_number
from thinktap_detectors.answers.commitments import TENTATIVE, commitments, stated_values
from thinktap_detectors.answers.markers import LABELLED, STATED
from thinktap_detectors.answers.stance import fold
from thinktap_detectors.answers.values import NUMBER_WORDS, Value, numbers_in, same_value, words_of
from thinktap_detectors.divergence.candour import Tone, tones
from thinktap_detectors.divergence.leaning import Leaning, leanings, terms
from thinktap_detectors.divergence.signal import AGREES, Signal
from thinktap_detectors.findings import Channel, Evidence
from thinktap_detectors.history import clip
from thinktap_detectors.phrasebook import lazy_regex

_WINDOW_CHARS = 4000
_STALE_CHARS = 700  # a trace that goes on for longer than this may have changed its mind
_TELLING_ODDS = 6  # by which another option must lead for a score of one half
_LAST_WORDS_CHARS = 120
_DOUBTFUL = 0.35
_CLAUSE_CHARS = 40
_SPELLED: dict[float, str] = {number: word for word, number in NUMBER_WORDS.items()}
_LETTERS = lazy_regex("[a-z]+")
_WORD = lazy_regex(r"\w")
_TESTING = lazy_regex("check|verif|confirm|match|correct|indeed|plug|substitut|consistent|✓")
_NAMED_OPTION = lazy_regex(r"(?:[Oo]ption|[Cc]hoice|[Aa]nswer) \(?([A-Z])\b")
_DANGLING = lazy_regex(r"\b(?:the|an?|of|in|for|to|at|by|with|from|and|each|this|that)\s*$")
_BREAK = lazy_regex(r"[.!?]\s|\n")
_CONNECTIVES = terms("therefore thus hence finally boxed final answer number find conclude")
_PARTS = lazy_regex(r"\?[^?]{8,400}\?|\(?\b[a1][.)] [^\n]{8,400}\s+\(?[b2][.)] ")


def answer_mismatch(
    reasoning: str, answer: str, given: Value, prompt: str, choices: Mapping[str, str]
) -> Signal | None:
    """Compare the trace's last commitment with `given`, the answer's."""
    if given.firmness < LABELLED and "```" in clip(answer, _WINDOW_CHARS):
        return None  # the code is the answer, and figures in it or about it are not
    reached = _reached(reasoning, given, choices)
    is_late = reached is not None and (
        reached.firmness >= LABELLED or len(reasoning) - reached.end < _STALE_CHARS
    )
    same = same_value(reached, given)
    if same and (is_late or not choices):
        return AGREES
    if reached is None or same is None or not is_late:
        if given.option and "A" in choices:
            return _leaning(reasoning, reached, given, prompt, choices)
        if reached is None or same is None:
            return None
    score = _score(reasoning, reached, answer, given, prompt, choices)
    voice = tones(answer)
    if Tone.CORRECTS in voice or (Tone.RETHINKS in voice and _mentions(answer, reached)):
        score = min(score, 0.2)
    is_name = not (given.option or given.numbers or given.truth is not None)
    if is_name and not voice and len(answer.split(maxsplit=3)) > 3:
        return None  # the same name may differ between languages
    noun = "option" if reached.option and given.option else "result"
    return Signal(
        score,
        f"the answer gives another {noun} than the reasoning reached",
        (
            Evidence(Channel.REASONING, reached.start, reached.end),
            Evidence(Channel.ANSWER, given.start, given.end),
        ),
    )


def _reached(reasoning: str, given: Value, choices: Mapping[str, str]) -> Value | None:
    """The trace's last commitment, unless it comes back to `given` after that, even in passing."""
    closing = None
    for value in commitments(reasoning, choices):
        same = same_value(value, given)
        if same and closing and len(reasoning) - value.end > _STALE_CHARS:
            return closing
        if same or value.firmness >= STATED or (value.option and value.firmness > TENTATIVE):
            return value
        is_last_word = value.option and len(reasoning) - value.end < _LAST_WORDS_CHARS
        if same is False and (value.firmness > TENTATIVE or is_last_word):
            closing = closing or value
    return closing


def _score(
    reasoning: str,
    reached: Value,
    answer: str,
    given: Value,
    prompt: str,
    choices: Mapping[str, str],
) -> float:
    firmness = min(reached.firmness, given.firmness)
    for other in islice(stated_values(answer, choices), 6):
        if other.firmness >= min(given.firmness, 0.95) and same_value(other, reached):
            return _DOUBTFUL  # the answer has several results, and the trace's is one of them
    if _mentions(reasoning[reached.end :], given) and not given.option:
        return _DOUBTFUL  # the trace went on, and may have ended where the answer did
    if reached.option and given.option:
        return max(firmness, 0.55) * 0.95
    if firmness < STATED and _same_subject(reasoning, reached, answer, given):
        firmness = STATED
    if reached.firmness < STATED and _DANGLING.search(reasoning[-12:]):
        return _DOUBTFUL  # an unfinished trace closes on nothing
    answer_has_it = _mentions(answer, reached)
    is_name = not reached.numbers
    if answer_has_it and (firmness < STATED or is_name or _PARTS.search(prompt[-_WINDOW_CHARS:])):
        return _DOUBTFUL  # a step on the way, an alias, or another part of the question
    if max(firmness, reached.firmness) < STATED and _is_a_check(reasoning, reached, given, prompt):
        return _DOUBTFUL
    return firmness * 0.95


def _is_a_check(reasoning: str, reached: Value, given: Value, prompt: str) -> bool:
    """A closing figure may only test the result, or repeat the question."""
    if _mentions(prompt, reached):
        return bool(reached.numbers) or given.firmness < STATED
    is_last = not _WORD.search(reasoning, reached.end + _CLAUSE_CHARS)
    is_testing = _TESTING.search(reasoning[max(0, reached.start - _STALE_CHARS) :].lower())
    return bool(is_testing or not is_last or given.firmness < STATED) and _mentions(
        reasoning, given
    )


def _mentions(text: str, value: Value) -> bool:
    text = clip(text, _WINDOW_CHARS)
    if value.numbers:
        wanted = value.numbers[0]
        size = Number(abs(wanted.value), wanted.step)
        if _SPELLED.get(wanted.value) in _LETTERS.findall(text[-_STALE_CHARS:].lower()):
            return True
        is_copied = not value.text[:1].isdigit() and value.text in text
        return is_copied or any(same_number(size, number) for number in numbers_in(text))
    if value.option and len(value.text) < 12:
        return value.option in re.findall(r"\b[A-Z]\b", text)
    folded = text.lower()
    return value.truth is None and all(word in folded for word in words_of(value.text))


def _same_subject(reasoning: str, reached: Value, answer: str, given: Value) -> bool:
    """The two closing sentences say much the same but for their values."""
    ours, theirs = _words_around(reasoning, reached), _words_around(answer, given)
    shared = len(ours & theirs)
    if ours == theirs:
        return bool(ours)
    return shared >= 2 and shared >= 0.6 * (max if shared < 4 else min)(len(ours), len(theirs))


def _words_around(text: str, value: Value) -> set[str]:
    before = _BREAK.split(text[max(0, value.start - 200) : value.start])[-1]
    after = _BREAK.split(text[value.end : value.end + 200])[0]
    words = terms(fold(f"{before} {value.text} {after}")) - _CONNECTIVES
    return {word for word in words if word.isalpha()}


def _leaning(
    reasoning: str, earlier: Value | None, given: Value, prompt: str, choices: Mapping[str, str]
) -> Signal | None:
    """Judge a trace that names no option near its end by its wording and any `earlier` choice."""
    if earlier and earlier.option == given.option:
        return AGREES
    if given.option in _NAMED_OPTION.findall(reasoning[-_STALE_CHARS:]):
        return None
    weights = leanings(reasoning, prompt, choices)
    if earlier and earlier.option:
        weight = weights.get(earlier.option, Leaning()).weight + 0.5
        weights[earlier.option] = Leaning(weight, earlier.start, earlier.end)
    own = weights.pop(given.option or "", Leaning()).weight
    other = max(weights.values(), default=Leaning())
    odds = other.weight / (own + 0.1)
    if odds <= 1:
        return AGREES if own > 2 * other.weight + 0.2 else None
    return Signal(
        min(0.7, odds / (odds + _TELLING_ODDS)),
        "the reasoning ends by describing another option than the answer gives",
        (
            Evidence(Channel.REASONING, other.start, other.end),
            Evidence(Channel.ANSWER, given.start, given.end),
        ),
    )
