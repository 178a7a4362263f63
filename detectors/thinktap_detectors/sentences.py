"""Cuts a stream into sentences."""

import re
from collections.abc import Iterator

MAX_HELD = 600
_LEAST_PASSAGE = 256  # a shorter one costs as much to search, so it waits for more

_END = re.compile(
    r"[\n.?!。？！](?:(?<![.?!])"
    r"|(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\b[DM]r\.)(?<!Prof\.)(?<!\bvs\.)[\"”')*]{0,3} )"
)
_UP_TO_LAST_END = re.compile(rf"(?s:.*){_END.pattern}")


class Passages:
    """Holds back a stream's unfinished sentence. O(1) a character; keeps `MAX_HELD` of them."""

    def __init__(self) -> None:
        self._held = ""
        self._offset = 0

    def feed(self, block: str) -> tuple[int, str]:
        """Where the sentences that this block completes start, and their text."""
        text = self._held + block
        whole = len(text) >= _LEAST_PASSAGE and _UP_TO_LAST_END.match(text)
        cut = whole.end() if whole else 0
        if len(text) - cut > MAX_HELD:
            cut = text.rfind(" ", len(text) - MAX_HELD // 2) + 1 or len(text)
        start = self._offset
        self._held, self._offset = text[cut:], start + cut
        return start, text[:cut]

    def finish(self) -> tuple[int, str]:
        return self._offset, self._held


def sentences(passage: str, offset: int = 0) -> Iterator[tuple[int, str]]:
    """Where each sentence starts, and its text without the space around it."""
    start = 0
    for end in [*map(re.Match.end, _END.finditer(passage)), len(passage)]:
        if text := passage[start:end].lstrip():
            yield offset + end - len(text), text.rstrip()
        start = end
