"""The lettered options that a prompt offers."""

import re
import string
from itertools import pairwise

_PROMPT_CHARS = 16_000
_OPTION_CHARS = 600
_FIRST_LABEL = re.compile(r"[Aa][.):\]．）、]")
_LABEL = re.compile(r"(?<![^\s(\[*（{])[A-Za-z][.):\]．）、]")
_MOST_STARTS = 4


def options(prompt: str) -> dict[str, str]:
    """The last list of options in a prompt, by capital letter; empty if it has none."""
    prompt = prompt[-_PROMPT_CHARS:]
    starts = [m.start() for m in _FIRST_LABEL.finditer(prompt) if _LABEL.match(prompt, m.start())]
    if not starts:
        return {}
    # Small letters may number the parts of one option, so capitals come first.
    starts = [start for start in starts if prompt[start] == "A"] or starts
    lists = [_list_from(prompt, start) for start in reversed(starts[-_MOST_STARTS:])]
    longest = max(lists, key=len, default={})
    return longest if len(longest) > 1 else {}


def _list_from(prompt: str, start: int) -> dict[str, str]:
    letters = string.ascii_uppercase if prompt[start] == "A" else string.ascii_lowercase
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
