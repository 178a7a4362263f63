"""The lettered or numbered options that a prompt offers."""

import string
from itertools import pairwise

from thinktap_detectors.phrasebook import lazy_regex

_PROMPT_CHARS = 16_000
_OPTION_CHARS = 600
_FIRST_LABEL = lazy_regex(r"[Aa][.):\]．）、]")
_LABEL = lazy_regex(r"(?<![^\s(\[*（{])(?:[A-Za-z]|\d(?=. ))[.):\]．）、]")
_MOST_STARTS = 4
# Numbers also count steps and tasks, so only short items straight after a question are options.
_FIRST_NUMBER = lazy_regex(r"(?:[?？]|(?:ptions|hoices):)\s{1,4}\(?(?=1[.)] )")
_NUMBERED_CHARS = 1200
_ITEM_CHARS = 60


def options(prompt: str) -> dict[str, str]:
    """The last list of options in a prompt, by capital letter or digit; empty if it has none."""
    return _lettered(prompt[-_PROMPT_CHARS:]) or _numbered(prompt[-_NUMBERED_CHARS:])


def _numbered(prompt: str) -> dict[str, str]:
    first = _FIRST_NUMBER.search(prompt) if "3" in prompt else None
    found = _list_from(prompt, first.end(), string.digits[1:]) if first else {}
    are_short = all(len(text) <= _ITEM_CHARS and "?" not in text for text in found.values())
    return found if len(found) > 2 and are_short else {}


def _lettered(prompt: str) -> dict[str, str]:
    starts = [m.start() for m in _FIRST_LABEL.finditer(prompt) if _LABEL.match(prompt, m.start())]
    if not starts:
        return {}
    # Small letters may number the parts of one option, so capitals come first.
    starts = [start for start in starts if prompt[start] == "A"] or starts
    letters = string.ascii_uppercase if prompt[starts[0]] == "A" else string.ascii_lowercase
    lists = [_list_from(prompt, start, letters) for start in reversed(starts[-_MOST_STARTS:])]
    longest = max(lists, key=len, default={})
    return longest if len(longest) > 1 else {}


def _list_from(prompt: str, start: int, letters: str) -> dict[str, str]:
    mark = prompt[start + 1]
    indent = prompt[prompt.rfind("\n", 0, start) + 1 : start]
    found, on_lines = {}, False
    for letter, following in pairwise(letters):
        start += 2
        limit = start + _OPTION_CHARS
        # A label that starts a line beats an initial in the option's own text.
        end = prompt.find(f"\n{indent}{following}{mark}", start, limit)
        if end >= 0:
            label, on_lines = end + 1 + len(indent), True
        elif not on_lines:
            end = label = _next_label(prompt, following + mark, start, limit)
        text = prompt[start : end if end >= 0 else limit].strip()
        found[letter.upper()] = text.partition("\n")[0].strip(" \t\r*([（,;").removesuffix(".")
        if end < 0:
            break
        start = label
    return found


def _next_label(prompt: str, label: str, start: int, limit: int) -> int:
    while (start := prompt.find(label, start, limit)) >= 0 and not _LABEL.match(prompt, start):
        start += 1
    return start
