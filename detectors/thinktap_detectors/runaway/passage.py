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

_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"0" * 9)
_OTHER_DIGIT = re.compile("[０-９٠-٩۰-۹०-९০-৯๐-๙]")
_ASCII_NOT_LETTERS = bytes(code for code in range(128) if not chr(code).isalpha())
# Not `\W`, which takes the vowel marks of Thai and Hindi for punctuation.
_SYMBOL = re.compile("[\x80-\xbf×÷\u2000-\u2bff\u3000-\u303f\ufe00-\uff20\U0001f000-\U0001faff]")
_CLOCK_TIME = re.compile(r":\d\d:\d\d")


# These run on most of every trace, and byte tables are several times as fast as patterns.
def count_letters(text: str) -> int:
    data = text.encode(errors="replace").translate(None, _ASCII_NOT_LETTERS)
    return len(data) if text.isascii() else len(_SYMBOL.sub("", data.decode()))


def _count_code_marks(text: str) -> int:
    data = text.encode(errors="replace")
    marks = len(data) - len(data.translate(None, b"{};|_<>=(["))
    asides = sum(map(data.count, (b" (", b" [", b"\\(", b"\\[")))
    return marks - asides + sum(map(data.count, (b'":', b'\\"', b");")))


def reads_as_prose(text: str) -> bool:
    """Whether `text` is words, in any script, and not code, markup, a log or figures."""
    solid = len(text) - text.count(" ") - text.count("\n")
    return (
        _count_code_marks(text) < solid * 0.03
        and count_letters(text) > solid * 0.55
        and len(_CLOCK_TIME.findall(text)) < len(text) / 200
    )


def shape_of(text: str) -> str:
    """`text` with every number made 0."""
    if not text.isascii():
        text = _OTHER_DIGIT.sub("0", text)
    data = text.encode(errors="replace").translate(_DIGITS_TO_ZERO)
    while b"00" in data:
        data = data.replace(b"00", b"0")
    return data.decode()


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
