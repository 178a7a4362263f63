"""How much of a text is new."""

import re
from array import array
from zlib import crc32

from thinktap_detectors.runaway.cycle import low_bytes

_PHRASE_CHARS = 40
_LAST_SLOT = 8191
# Phrases start at these low bytes, so that a copy is cut as its original was wherever it lies.
# Together they are about one character in fifteen of prose, code or figures in any script.
_PHRASE = re.compile(
    rb"[dm,=(1\x02\x05\x90\xa0\xb5\xc0\xd5\xe0\xf0](?=(.{%d}+))...." % _PHRASE_CHARS, re.DOTALL
)
_CURVE_STEP = 64


class PhraseCounts:
    """Counts a sample of a stream's phrases, at O(1) a character and in 16 KB.

    A slot holds 14 bits of a phrase's hash and a count up to 3. Newer phrases push older ones
    out, so a phrase is remembered for some 100,000 characters.
    """

    def __init__(self) -> None:
        self._slots = array("H", [0]) * (_LAST_SLOT + 1)
        self._carried = b""

    def add(self, text: str) -> tuple[float, float]:
        """Count `text`. Return the shares of it that came before: at all, and 3 times or more."""
        data = self._carried + low_bytes(text)
        self._carried = data[-_PHRASE_CHARS:]
        phrases = _PHRASE.findall(data) or [data[-_PHRASE_CHARS:]]
        slots = self._slots
        seen = worn = 0
        for code in map(crc32, phrases):
            slot, mark = code & _LAST_SLOT, code >> 16 & 0xFFFC
            count = slots[slot] - mark
            if count > 3 or count < 1:
                slots[slot] = mark + 1
            elif count == 3:
                worn += 1
            else:
                seen += 1
                slots[slot] += 1
        return (seen + worn) / len(phrases), worn / len(phrases)


def novelty_curve(text: str, points: int = 200) -> list[tuple[int, float]]:
    """The share of new wording along `text`, as at most `points` pairs of (end offset, 0..1)."""
    step = max(-(-len(text) // points), _CURVE_STEP)
    phrases = PhraseCounts()
    curve = []
    for start in range(0, len(text), step):
        end = min(start + step, len(text))
        # Text with none of the sampled characters gives one phrase a call, out of step with its
        # copies, so such a stretch is looked up directly.
        seen, _ = phrases.add(text[start:end])
        if not seen and text.find(text[start:end], max(start - 4096, 0), end - 1) >= 0:
            seen = float(end - start >= _PHRASE_CHARS)
        curve.append((end, round(1 - seen, 3)))
    return curve
