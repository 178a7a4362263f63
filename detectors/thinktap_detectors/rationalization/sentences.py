"""Cuts a stream into sentences."""

import re
from collections.abc import Iterator

MAX_SENTENCE = 600

_END = re.compile(
    r"\n|[.?!](?<!\be\.g\.)(?<!\bi\.e\.)(?<!\b[DM]r\.)(?<!Prof\.)(?<!\bvs\.)[\"”')*]{0,3} |[。？！]"
)
_ENDINGS = ("\n", ". ", "? ", "! ", "。")


class Passages:
    """Holds back a stream's unfinished sentence: O(1) a character, `MAX_SENTENCE` kept."""

    def __init__(self) -> None:
        self._held = ""
        self._offset = 0

    def feed(self, block: str) -> tuple[int, str]:
        """The whole sentences that this block completes, and where they start."""
        text = self._held + block
        cut = 0
        for end in _END.finditer(text, max(0, len(self._held) - 4)):
            cut = end.end()
        if len(text) - cut > MAX_SENTENCE:
            cut = text.rfind(" ", cut + MAX_SENTENCE // 2) + 1 or len(text)
        start = self._offset
        self._held, self._offset = text[cut:], start + cut
        return start, text[:cut]

    def finish(self) -> tuple[int, str]:
        return self._offset, self._held


def sentences(passage: str, offset: int = 0) -> Iterator[tuple[int, str]]:
    """Each sentence, without the space around it, and where it starts."""
    start = 0
    for end in [*(match.end() for match in _END.finditer(passage)), len(passage)]:
        if text := passage[start:end].lstrip():
            yield offset + end - len(text), text.rstrip()
        start = end
