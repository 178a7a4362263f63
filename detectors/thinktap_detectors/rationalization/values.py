"""The option letters and numbers that a sentence names, and the one that a response ends on."""

import re

from thinktap_detectors.answers import final_value, options, same_value
from thinktap_detectors.answers.values import read_value
from thinktap_detectors.detector import Context
from thinktap_detectors.phrasebook import lazy_regex

NUMBER = r"-?\d{1,15}(?:,\d{3}){0,4}(?:\.\d{1,15})?(?:/\d{1,9})?(?!\.?\d)"
# "A" and "I" are also words, so they are letters only where no other word follows them.
LETTER = (
    r"(?-i:(?<![\w-])(?<!\w['’])"
    r"(?:[B-HJ]|[AI](?! (?!(?:is|as|but|and|or|because|so)\b)[A-Za-z])|[a-j](?=\)))"
    r"(?![\w/-]|['’]\w))"
)
OPENERS = r"(?:[\s(\[{*_'\"“`$:=]|\\(?:boxed|text|textbf|mathrm|\()|option|choice|letter){0,8}"
VALUE = rf"{OPENERS}(?P<value>{LETTER}|{NUMBER}|(?:yes|no|true|false)\b(?! [a-z]))"

_CHOICE = lazy_regex(
    r"\b(?:answer(?: is| must be| should be| would be|:)?|go(?:ing)? with|choose|select|pick|say"
    rf"|report|output|put|write|submit|so(?= \S{{1,12}}(?: it is|\.?$))){VALUE}",
    re.I,
)
_RESULT = lazy_regex(
    r"\b(?:g[eo]t|getting|gives|yields|obtain|calculated|computed|found|is|are|to|my|picked|said"
    r"|landing on|at)"
    rf"{VALUE}",
    re.I,
)


def choice_in(sentence: str) -> str | None:
    """The last value that a sentence decides on."""
    return next(reversed(_CHOICE.findall(sentence)), None)


def result_in(clause: str) -> str | None:
    """The last value that a clause gives as a result."""
    return next(reversed(_RESULT.findall(clause)), None)


def agree(one: str | None, other: str | None, prompt: str = "") -> bool | None:
    """Whether two answers have one value, a letter standing for its option. None if unclear."""
    if one is None or other is None:
        return None
    if one.lower() == other.lower():
        return True
    if len(one + other) == 2 and (one + other).isalpha():
        return False
    choices = options(prompt)
    return same_value(read_value(one, choices), read_value(other, choices))


def final_answer(context: Context) -> str | None:
    """The value that the answer commits to."""
    value = final_value(context.transcript.answer, context.prompt)
    return (value.option or value.text) if value else None
