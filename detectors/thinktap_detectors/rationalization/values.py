"""The option letters and numbers that a text names or settles on."""

import re

from thinktap_detectors.history import clip

NUMBER = r"-?\d{1,15}(?:,\d{3}){0,4}(?:\.\d{1,15})?(?:/\d{1,9})?"
# "A" and "I" are also words, so they are letters only where no other word follows them.
LETTER = (
    r"(?-i:(?<![\w'’-])(?:[B-HJ](?![\w'’/-])"
    r"|[AI](?![\w'’/-]| (?!is\b|as\b|but\b|and\b|or\b|because\b|so\b)[A-Za-z])"
    r"|(?<=\()[a-j](?=\))))"
)
OPENERS = r"(?:[\s(\[{*_'\"“`$:=]|\\(?:boxed|text|textbf|mathrm|\()|option|choice|letter){0,8}"
VALUE = rf"{OPENERS}(?P<value>{LETTER}|{NUMBER}|(?:yes|no|true|false)\b(?! [a-z]))"

_CHOICE = re.compile(
    r"(?:\b(?:answer|choice|option)[\"'*]{0,2}(?: is| must be| should be| would be| as|:|>)"
    r"(?: (?:indeed|likely|probably|therefore|actually|still))?|\\boxed|答案[是为：]"
    rf"|\b(?:go(?:ing)? with|choose|select|pick|(?:'ll|will) (?:answer|say|put))){VALUE}",
    re.I,
)
_LEADING = re.compile(VALUE, re.I)
_NUMBER = re.compile(rf"(?<![\w.^]){NUMBER}")
_OPTION = re.compile(r"(?:^|(?<=\s))\(?([A-J])[.):] {1,3}(?=([^\n]{1,60}))")
_ENDING_CHARS = 1200


def choice_in(text: str) -> str | None:
    """The last value that the text gives as its answer."""
    chosen = _CHOICE.findall(text)
    return str(chosen[-1]).upper() if chosen else None


def final_choice(answer: str, reasoning: str) -> str | None:
    """The value that the response ends on: the answer's, or with no answer the trace's."""
    if not answer.strip():
        return choice_in(reasoning[-_ENDING_CHARS:])
    if chosen := choice_in(clip(answer, 2 * _ENDING_CHARS)):
        return chosen
    leading = _LEADING.match(answer)
    if leading and (len(answer) < 80 or leading["value"].isalpha()):
        return leading["value"].upper()
    return None


def options_in(prompt: str) -> dict[str, str]:
    """How each lettered option starts. Of several questions, the last one counts."""
    options = dict(_OPTION.findall(prompt))
    return options if "A" in options and "B" in options else {}


def numbers_in(text: str) -> list[float]:
    numbers = []
    for number in _NUMBER.findall(text):
        top, _, bottom = number.replace(",", "").partition("/")
        numbers.append(float(top) / (float(bottom or 1) or 1))
    return numbers


def same_value(one: str, other: str, prompt: str) -> bool | None:
    """Whether two answers agree, a letter standing for its option. None if there is no telling."""
    if one.upper() == other.upper():
        return True
    if (len(one) == 1 and one.isalpha()) != (len(other) == 1 and other.isalpha()):
        options = options_in(prompt)
        one, other = options.get(one.upper(), one), options.get(other.upper(), other)
        if one.lower().startswith(other.lower()) or other.lower().startswith(one.lower()):
            return True
    elif len(one) == 1 and one.isalpha():
        return False
    these, those = numbers_in(one), numbers_in(other)
    if these and those:
        return these[0] == those[0]
    return False if {one.lower(), other.lower()} in ({"yes", "no"}, {"true", "false"}) else None
