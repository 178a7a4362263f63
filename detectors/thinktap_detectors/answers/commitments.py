"""Where a text commits itself to an answer.

Only the last `TAIL_CHARS` are read, and only the last few candidates in them, so the cost has a
fixed bound.
"""

import re
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from thinktap_detectors.answers.choices import options
from thinktap_detectors.answers.values import Value, read_value

TAIL_CHARS = 3000
_SLOT_CHARS = 160
_MARKER = re.compile(
    r"\\boxed ?\{|answer\**(?: is| would be| should be| must be)?\**\s?[:：]|answer is ?"
    r"|(?:total|result) is |go with "
)
_SLOT_END = re.compile(r"[.!?;](?:\s|$)|\n|, | because| since")


def final_value(text: str, prompt: str = "") -> Value | None:
    """The last answer that `text` commits to, or None. The prompt supplies the options."""
    choices = options(prompt)
    return next(_commitments(text, choices), None) or _bare(text, choices)


def _commitments(text: str, choices: Mapping[str, str]) -> Iterator[Value]:
    offset = max(0, len(text) - TAIL_CHARS)
    for match in reversed(list(_MARKER.finditer(text[offset:].replace("İ", "I").lower()))[-8:]):
        start = offset + match.end()
        slot = text[start : start + _SLOT_CHARS]
        if match[0].endswith("{"):
            depth = 1
            for length, char in enumerate(slot):  # noqa: B007
                if not (depth := depth + (char == "{") - (char == "}")):
                    break
            slot = slot[: length if slot else 0]
        else:
            start += len(slot) - len(slot := slot.lstrip())
            slot = _SLOT_END.split(slot, maxsplit=1)[0]
        if (value := read_value(slot, choices)).is_definite:
            yield replace(value, start=start, end=start + len(slot))


def _bare(text: str, choices: Mapping[str, str]) -> Value | None:
    line = text[:_SLOT_CHARS].strip().partition("\n")[0]
    value, start = read_value(line, choices), text.find(line)
    return replace(value, start=start, end=start + len(line)) if value.is_definite else None


def conclusion(reasoning: str) -> tuple[int, int]:
    """The span of the trace's concluding sentences."""
    end = len(reasoning.rstrip())
    return max(reasoning.rfind("\n\n", 0, end) + 2, end - 600, 0) if "\n\n" in reasoning[
        :end
    ] else max(0, end - 600), end
