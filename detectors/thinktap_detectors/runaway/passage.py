"""Cuts a channel into passages and measures each one, once for all the streaks."""

import re
import zlib

from thinktap_detectors.findings import Channel
from thinktap_detectors.runaway.cycle import low_bytes
from thinktap_detectors.runaway.novelty import PhraseCounts

PASSAGE_CHARS = 512
_FLUSH_BYTES = 5
_WINDOW_BITS = 12
_MANY_ESCAPES = 80
_ROW_CHARS = 48
_LETTERS_A_NUMBER = 20

_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"0" * 9)
# A pattern that starts with plain characters is found several times as fast.
_ZEROS, _SPACES = re.compile(b"00+"), re.compile("  +")
_WHITE_SPACE = re.compile(r"\s+")
_OTHER_DIGIT = re.compile("[０-９٠-٩۰-۹०-९০-৯๐-๙]")
_OTHER_DIGITS_START = b"\xd9\xdb\xe0\xef"  # in UTF-8
# In UTF-8: what follows a character's first byte, and the first bytes of marks and emoji.
_NOT_LETTERS = bytes(code for code in range(0xC3) if code > 127 or not chr(code).isalpha())
_NOT_LETTERS += b"\xe2\xef\xf0"
_DENSE = re.compile("[\u3040-\u30ff\u4e00-\u9fff]")
_CLOCK_TIME = re.compile(r":\d\d:\d\d")
_ESCAPED_CHARACTER = re.compile(r"\\u([0-9a-fA-F]{4})")
_INVISIBLE = "\u200b", "\u200c", "\u200d", "\u2060", "\u2800", "\u3164", "\ufeff", "&nbsp;"


# These run on most of every trace, and byte tables are several times as fast as patterns.
def count_letters(text: str) -> int:
    return len(text.encode("utf-8", "replace").translate(None, _NOT_LETTERS))


def count_code_marks(text: str) -> int:
    data = text.encode("utf-8", "replace")
    marks = len(data) - len(data.translate(None, b"{};|_<>=(["))
    if marks:
        marks -= sum(map(data.count, (b" (", b" [", b"\\(", b"\\[")))
    if '"' in text or ";" in text:
        marks += sum(map(data.count, (b'":', b'\\"', b");")))
    return marks


def reads_as_prose(text: str) -> bool:
    """Whether `text` is words, in any script, and not code, markup, a log or figures."""
    solid = len(text) - text.count(" ") - text.count("\n")
    return (
        count_letters(text) > solid * 0.55
        and count_code_marks(text) < solid * 0.03
        and len(_CLOCK_TIME.findall(text)) < len(text) / 200
    )


def shape_of(text: str) -> str:
    """`text` with every number made 0."""
    data = text.encode("utf-8", "replace")
    if not text.isascii() and any(map(data.__contains__, _OTHER_DIGITS_START)):
        data = _OTHER_DIGIT.sub("0", text).encode("utf-8", "replace")
    return _ZEROS.sub(b"0", data.translate(_DIGITS_TO_ZERO)).decode()


def _squeezed(text: str) -> str:
    """`text` with each run of white space made one space."""
    text = _SPACES.sub(" ", text.replace("\n", " "))
    return text if text.isprintable() else _WHITE_SPACE.sub(" ", text)


def _unescaped(text: str) -> str:
    text = text.replace("\\n", "\n").replace("\\t", "\t").replace("\\r", "\r")
    return _ESCAPED_CHARACTER.sub(lambda code: chr(int(code[1], 16)), text)


class Setting:
    """Follows where a channel stands: in code or not, and past the first of several calls."""

    def __init__(self, channel: Channel) -> None:
        self.channel = channel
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
    """A stretch of one channel, read without JSON's escapes. `squeezed` has no indentation."""

    def __init__(self, start: int, text: str, setting: Setting) -> None:
        self.start = start
        self.size = len(text)
        self.end = start + self.size
        self.channel = setting.channel
        self.in_code = setting.in_code
        self.in_batch = setting.in_batch
        if setting.is_arguments or text.count("\\") > _MANY_ESCAPES:
            text = _unescaped(text)
        if "&" in text or not text.isascii():
            for invisible in _INVISIBLE:
                text = text.replace(invisible, " ")
        self.text = text
        self.squeezed = _squeezed(text)
        self.shape = shape_of(self.squeezed)
        self.lines = text.count("\n")
        self.seen = 0.0  # the share of its phrases that came before
        self.worn = 0.0  # the share that came at least three times before
        self.news = 1.0  # compressed bytes a character, numbers aside, given the text before
        self._letters: int | None = None
        self._is_prose = False if setting.in_batch else None

    @property
    def letters(self) -> int:
        if self._letters is None:
            self._letters = count_letters(self.squeezed)
        return self._letters

    @property
    def is_prose(self) -> bool:
        if self._is_prose is None:
            self._is_prose = reads_as_prose(self.squeezed)
        return self._is_prose

    @property
    def is_wordy(self) -> bool:
        """Whether it is prose with few figures."""
        letters = self.letters * (1 + 2 * self.is_dense)
        return letters >= self.shape.count("0") * _LETTERS_A_NUMBER and self.is_prose

    @property
    def is_maths(self) -> bool:
        return sum(map(self.squeezed.count, "\\$^+")) > len(self.squeezed) * 0.02

    @property
    def is_dense(self) -> bool:
        """Whether it is Chinese or Japanese, which say as much in half the characters."""
        return not self.text.isascii() and len(_DENSE.findall(self.text[:64])) > 32

    @property
    def is_sentences(self) -> bool:
        """Whether it is prose, and not short rows of one form, as a list of moves is."""
        if self.news < 0.15:
            rows = self.lines - self.text.count("\n\n") + self.text.count("\\n")
            rows = max(rows, self.text.count(",") // 5)  # a list of values, five to a row
            if len(self.squeezed) < _ROW_CHARS * rows / (1 + self.is_dense):
                return False
        return self.is_prose


class PassageMeter:
    """Measures passages against those before them, at O(1) a character.

    It keeps 20 KB, and 26 KB more from a passage until it rests.
    """

    def __init__(self) -> None:
        self._phrases = PhraseCounts()
        self._window = b""  # all that the compressor remembers
        self._deflate: zlib._Compress | None = None

    def measure(self, passage: Passage) -> None:
        passage.seen, passage.worn = self._phrases.add(passage.squeezed)
        if (deflate := self._deflate) is None:
            deflate = self._deflate = zlib.compressobj(
                level=4, wbits=-_WINDOW_BITS, memLevel=3, zdict=self._window
            )
        shape = low_bytes(passage.shape)
        size = len(deflate.compress(shape)) + len(deflate.flush(zlib.Z_SYNC_FLUSH))
        self._window = (self._window + shape)[-(1 << _WINDOW_BITS) :]
        passage.news = (size - _FLUSH_BYTES) / len(passage.squeezed)

    def rest(self) -> None:
        self._deflate = None
