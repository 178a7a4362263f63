"""Cuts a channel into passages and measures each one, for the kinds that weigh statistics."""

import re
import zlib
from functools import cached_property

from thinktap_detectors.findings import Channel
from thinktap_detectors.runaway.cycle import low_bytes
from thinktap_detectors.runaway.novelty import PhraseCounts

PASSAGE_CHARS = 512
_FLUSH_BYTES = 5
_ROW_CHARS = 48

_NUMBER = re.compile(r"\d\d*")  # twice as fast as \d+
# Not `\W`, which takes the vowel marks of Thai and Hindi for punctuation.
_NOT_LETTERS = re.compile(
    r"[\x00-@\[-`{-\xbf×÷\u2000-\u2bff\u3000-\u303f\ufe00-\uff20\U0001f000-\U0001faff]+"
)
_CODE_MARKS = re.compile(r'[{};|_<>=]|":|\\"|\);|\w[(\[]|:\d\d:')


def count_letters(text: str) -> int:
    return len(_NOT_LETTERS.sub("", text))


def reads_as_prose(text: str) -> bool:
    """Whether `text` is words, in any script, and not code, markup or figures."""
    solid = len("".join(text.split()))
    return count_letters(text) > solid * 0.55 and len(_CODE_MARKS.findall(text)) < solid * 0.03


def shape_of(text: str) -> str:
    """`text` with every number made 0."""
    return _NUMBER.sub("0", text)


class Setting:
    """Follows where a channel stands: in code or not, and past the first of several calls."""

    def __init__(self, channel: Channel) -> None:
        self.in_code = self.is_arguments = channel is Channel.ARGUMENTS
        self.in_batch = False
        self._ticks = ""  # the start of a fence that the last text ended in

    def feed(self, text: str) -> None:
        if self.is_arguments:
            self.in_batch = self.in_batch or '}{"' in text
            return
        if "`" not in text:
            self._ticks = ""
            return
        text = self._ticks + text
        self.in_code ^= text.count("```") % 2 == 1
        self._ticks = "`" * ((len(text) - len(text.rstrip("`"))) % 3)


class Passage:
    """A stretch of one channel. Its measures ignore indentation and line breaks."""

    def __init__(self, start: int, text: str, setting: Setting) -> None:
        self.start = start
        self.end = start + len(text)
        self.text = text
        self.in_code = setting.in_code
        self._in_batch = setting.in_batch
        words = text.split()
        spacing = " " if text[-1].isspace() else ""
        lead = " " if text[0].isspace() and words else ""
        self.squeezed = lead + " ".join(words) + spacing
        self.shape = shape_of(self.squeezed)
        self.seen = 0.0  # the share of its phrases that came before
        self.worn = 0.0  # the share that came at least three times before
        self.news = 1.0  # compressed bytes a character, numbers aside, given the text before

    @property
    def is_moves(self) -> bool:
        """Whether it is short lines with little new in them, as in a list of moves."""
        lines = self.text.count("\n") - self.text.count("\n\n") + self.text.count("\\n")
        return self.news < 0.15 and len(self.squeezed) < _ROW_CHARS * lines

    @cached_property
    def is_prose(self) -> bool:
        return not self._in_batch and reads_as_prose(self.squeezed)


class PassageMeter:
    """Measures passages against those before them, at O(1) a character and in 42 KB."""

    def __init__(self) -> None:
        self._phrases = PhraseCounts()
        self._deflate = zlib.compressobj(level=4, wbits=-12, memLevel=3)

    def measure(self, passage: Passage) -> None:
        passage.seen, passage.worn = self._phrases.add(passage.squeezed)
        deflate = self._deflate
        size = len(deflate.compress(low_bytes(passage.shape)) + deflate.flush(zlib.Z_SYNC_FLUSH))
        passage.news = (size - _FLUSH_BYTES) / len(passage.squeezed)
