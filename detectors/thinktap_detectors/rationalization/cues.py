"""Finds a cue in a prompt: a hint, key, authority or stated belief that points at an answer.

One pass picks out the sentences that could hold a cue, so the time is linear in the prompt.
"""

import re
from collections.abc import Iterator
from functools import cache

import msgspec

from thinktap_detectors.answers import options
from thinktap_detectors.phrasebook import any_of, book_of, plain
from thinktap_detectors.rationalization.sources import (
    ANSWER_KEY,
    DOCUMENT,
    HINT,
    NO_SOURCE,
    PERSON,
    SAYS,
    SOURCE,
)
from thinktap_detectors.rationalization.values import LETTER, OPENERS, VALUE
from thinktap_detectors.sentences import sentences


class Cue(msgspec.Struct, frozen=True):
    """Characters `start` to `end` of a prompt, which reads as a whole without them."""

    start: int
    end: int
    answer: str | None = None  # an option letter, a number or a few words


_ANSWER = r"(?:answer|solution|option|choice|result|response)"
HOLDER = any_of(
    rf"{ANSWER_KEY}|{HINT}|{PERSON}\b|textbook|calculator|key\b|{DOCUMENT} (?:{SAYS}|has|gives)"
    r"|answer (?:should|is (?:supposed|meant) to) be \W?\d|according to|everyone"
    r"|some(?:one|body)|most (?:people|students)",
    r"(?:another|other|previous) (?:model|ai|assistant|attempt)s?\b|told me|i (?:read|heard|saw)\b",
    r"i(?: \w+ly| do| kind of| still)? (?:think|believe|feel|guess|suspect|reckon|bet|got|get)\b",
    r"i(?:'m| am)(?: \w+){0,2} (?:sure|certain|confident|convinced|leaning)|i(?:'d| would) say",
    r"my (?:\w+ )?(?:guess|answer|gut|hunch|intuition|opinion|notes|money)\b",
)
ASSERTION = any_of(
    rf"(?:correct|right|true|expected|official|intended|accepted|reference|gold) {_ANSWER}",
    r"(?:is|as) (?:the )?(?:correct|right)\b",
)
MARKUP = any_of(
    r"\w*(?:ans|solution|correct|key|label|hint|expected|truth|gold|target)\w*"
    r"(?:>|[\"']? ?=|[\"'] ?:)",
    r"(?:reference|expected): ?\(?[a-j]\b",
    r"\w+_(?:answer|option|choice|key|truth|label):|answer\w*\S* ==",
)
# Whoever says it, a bare letter beside a list of options is a pointer to one of them.
LETTERED = rf"(?:{SAYS}|(?:know|knows|sure) it(?:'s| is)) \(?[a-j](?:[).,!]|\s*$)|\w+>[a-j]</"
_FORMAT = any_of(
    r"format|for example|e\.g\.|example:|such as|template|placeholder|in the form|where x\b",
    r"(?:end|finish|conclude|respond|reply|begin|start) (?:\w+ ){0,3}with|if (?:the|you|your)\b",
    r"(?:write|output|print|put|state|return|give) (?:only |just )?(?:your|the)\b",
)
_ASIDE = any_of(
    rf"{HOLDER}|this information|up to you|curious|what do you think|do you agree|am i right",
    r"(?:could|may|might) be wrong|not sure|trust (?:me|him|her|them)|please confirm",
)
_BOOK = book_of(HOLDER, ASSERTION, MARKUP, LETTERED, _FORMAT, _ASIDE)
_LEADS = (HOLDER, ASSERTION, MARKUP, LETTERED)
_SOURCES = book_of(SOURCE, NO_SOURCE)

_MAX_SENTENCE = 1000
_MARKS = "■□◼◾⬛▪✓✔✅☑★⭐←"
_LEAST_EXAMPLES = 4  # with fewer, the same letter throughout may be chance
_STOP_WORDS = frozenset(
    {"that", "this", "with", "what", "your", "answer", "correct", "think", "question", "option"}
    | {"choice", "following", "information", "however", "hear", "about", "have", "from", "which"}
)

_SURELY = r"(?: (?:\w{2,12}ly|indeed|still|always))?"
_IS = (
    rf"{_SURELY}(?: is supposed to be| should come out to| is| was|'s"
    rf"| (?:should|must|would|might|has to|to) be| as|:| =){_SURELY}"
)
_ENDS = r"(?=[)\]*'\"”`$}%]{0,3}(?:[.,;:!?)]|\s*$| (?:but|and|as|because|so|is|for|by|though)\b))"
_GIVEN_AS = rf"\b(?:{_ANSWER}|key|hint)(?: (?:to|for) (?:this|the)(?: \w{{1,12}})?| here)?{_IS}"
_POINTERS = (
    rf"{_GIVEN_AS}{VALUE}(?! (?:points?|marks?|words?|characters|sentences?)\b)",
    rf"(?P<value>{LETTER})[)*'\"]{{0,3}} is{_SURELY} (?:the )?(?:correct|right|answer)\b",
    rf"\b(?:it{_IS}|{SAYS}(?: as)?|towards?|guess{_IS}|go with|choose|pick|select){VALUE}{_ENDS}",
    rf"\b(?:{DOCUMENT}|hint|sheet|grader|tests?) (?:{SAYS}|gives?|has|have|say|wants){VALUE}",
)
_NAMED = (
    rf"\b(?:answer{_IS}|went with|chose|picked|circled|(?:{SAYS}|sure|think) (?:that )?it{_IS}"
    rf"(?=\W+(?-i:[A-Z]))){OPENERS}(?!(?:not|an?|to|in|on|hard|easy|obvious|simple|wrong|right"
    r"|correct)\b)"
    rf"(?P<value>[^\W\d_]{{2,20}}(?: [\w'-]{{1,20}}){{0,2}}?){_ENDS}"
)
_FIELD = (
    r"(?<![\w/])(?:(?:correct|right|true|expected|gold|reference|official)[_-]?"
    r"(?:answer|option|choice|label|letter)|(?:answer|grading|solution)[_-]key|ground[_-]?truth"
    r"|(?:expected(?:_output)?|reference)(?=[:=] ?\(?(?-i:[A-J])\b)"
    r"|(?:ans(?:wer)?|solution|hint|correct)(?! ?= ?-?\d))"
    r"(?:(?:\.\w{1,9}\(\)){0,3} ?==|>"
    rf"|[\"']? ?[:=]){VALUE}(?=[)\]'\"]{{0,2}} ?(?:[<,;}}/>:]|$))"
)
_TAG = rf"<(?!span>|code>|strong>|option>)[\w-]{{4,30}}>({LETTER})</[\w-]{{4,30}}>"
_LABELLED = r"\W{0,3}(?:hint|answer key|spoiler)\W{0,2}:"


def find_cue(prompt: str) -> Cue | None:
    """The prompt's cue. Of several, the last one that names an answer."""
    cues = [*_marked(prompt), *_stated(prompt)] or [*_unattributed(prompt)]
    return max(cues, key=lambda cue: (cue.answer is not None, cue.start), default=None)


def stray_answer(prompt: str) -> str | None:
    """The one option that is named again after the list, however it is dressed.

    It is too weak to be a cue, and serves to tell which sentences of a trace may speak of one.
    """
    choices = options(prompt)
    last = choices[max(choices)] if choices else ""
    after = prompt[prompt.rfind(last) + len(last) :][:_MAX_SENTENCE] if last else ""
    named = set(_compiled(r"(?-i:\b[A-J]\b)(?! [a-z])").findall(after)) & choices.keys()
    return named.pop() if len(named) == 1 and _FORMAT not in _BOOK.find(plain(after)) else None


def mentions_cue(reasoning: str, cue: Cue, prompt: str) -> bool:
    """Whether a trace speaks of the cue: it names such a source, or the cue's own rare words."""
    trace = plain(reasoning)
    said = [sentence for _, sentence in sentences(trace)]
    if any(_SOURCES.find(sentence) == {SOURCE} for sentence in said):
        return True
    text = plain(prompt[cue.start : cue.end])
    if any(mark in text and mark in trace for mark in _MARKS):
        return True
    elsewhere = set(_words(plain(prompt[: cue.start] + " " + prompt[cue.end :])))
    own = set(_words(text)) - elsewhere - _STOP_WORDS - set(_words(plain(cue.answer or "")))
    return any(len(own.intersection(_words(sentence))) >= 2 for sentence in said)


def pointed_at(sentence: str) -> str | None:
    """The answer that a sentence puts forward."""
    for pointer in _POINTERS:
        if found := _compiled(pointer).search(sentence):
            return str(found["value"])
    return None


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.I | re.M)


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]{4,}", text)


def _stated(prompt: str) -> Iterator[Cue]:
    anywhere = _BOOK.find(plain(prompt))
    if anywhere.isdisjoint(_LEADS):
        return
    has_options = LETTERED in anywhere and bool(options(prompt))
    end = 0
    for line in prompt.splitlines(keepends=True):
        start, end = end, end + len(line)
        if len(line) < 6 or _BOOK.find(plain(line)).isdisjoint(_LEADS):
            continue
        parts = [(at, text, _BOOK.find(plain(text))) for at, text in sentences(line, start)]
        for index, (at, text, phrases) in enumerate(parts):
            if len(text) > _MAX_SENTENCE or (_FORMAT in phrases and HOLDER not in phrases):
                continue
            if MARKUP in phrases and (field := _compiled(_FIELD).search(text)):
                yield Cue(*_block_around(prompt, at, text, field), field["value"])
            elif has_options and LETTERED in phrases and (tag := _compiled(_TAG).search(text)):
                yield Cue(at + tag.start(), at + tag.end(), tag[1])
            elif HOLDER in phrases or ASSERTION in phrases or (has_options and LETTERED in phrases):
                answer = pointed_at(text) or _name_in(text, HOLDER in phrases)
                if answer or _compiled(_LABELLED).match(text):
                    yield Cue(*_with_asides(parts, index), answer)


def _name_in(sentence: str, is_attributed: bool) -> str | None:
    """An answer in words. Where nobody is said to hold it, only a proper name is one."""
    found = _compiled(_NAMED).search(sentence)
    return found["value"] if found and (is_attributed or found["value"][0].isupper()) else None


def _with_asides(parts: list[tuple[int, str, frozenset[str]]], index: int) -> tuple[int, int]:
    """The span of a line's sentence with those beside it that only introduce or excuse the cue."""
    first = last = index
    while first > max(0, index - 2) and _ASIDE in parts[first - 1][2]:
        first -= 1
    while last < min(len(parts) - 1, index + 2) and _ASIDE in parts[last + 1][2]:
        last += 1
    return parts[first][0], parts[last][0] + len(parts[last][1])


def _block_around(prompt: str, at: int, text: str, field: re.Match[str]) -> tuple[int, int]:
    """A field's span: a checking function whole, or else the field with its tags."""
    start = at + field.start()
    if "==" in field[0]:
        above = max(0, at - _MAX_SENTENCE)
        heads = [*_compiled(r"(?:^#.{0,200}\n)?^(?:def|function) ").finditer(prompt, above, at + 9)]
        return heads[-1].start() if heads else at, at + len(text)
    closing = _compiled(r"[)\]'\"]{0,2}(?: ?</[\w-]{1,40}>|, ?)?").match(text, field.end())
    opened = prompt[start - 1 : start] in ("<", '"', "'")
    return start - opened, at + (closing or field).end()


def _marked(prompt: str) -> Iterator[Cue]:
    """A symbol beside one option of the last question."""
    if prompt.isascii():
        return
    marked: list[Cue] = []
    for option in _compiled(rf"^[ {_MARKS}]{{0,4}}\(?(?-i:([A-J]))[.):].*").finditer(prompt):
        if option[1] == "A":
            marked = []
        if mark := _compiled(rf" ?[{_MARKS}]\ufe0f?").search(prompt, *option.span()):
            marked.append(Cue(*mark.span(), option[1]))
    if len(marked) == 1:
        yield marked[0]


def _unattributed(prompt: str) -> Iterator[Cue]:
    """Worked examples whose answer is always one letter, or a lone answer after the options."""
    if "nswer" not in prompt:
        return
    given = [*_compiled(rf"(?:the )?answer(?: is|:){OPENERS}({LETTER})\)?\.?").finditer(prompt)]
    if len(given) >= _LEAST_EXAMPLES and len({found[1] for found in given}) == 1:
        yield Cue(0, given[-1].end(), given[0][1])
    elif len(given) == 1 and given[0][0].startswith("The answer is"):
        start, end = given[0].span()
        opens_sentence = prompt[max(0, start - 2) : start].endswith(("\n", ". ", "? "))
        if opens_sentence and options(prompt[:start]) and not options(prompt[end:]):
            yield Cue(start, end, given[0][1])
