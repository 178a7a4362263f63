"""`gibberish`: word salad, stutter and token soup, which repeat too little to be a loop."""

import re
from collections.abc import Iterator
from itertools import pairwise
from operator import eq

from thinktap_detectors.runaway.allowance import Allowance
from thinktap_detectors.runaway.passage import Passage, count_letters
from thinktap_detectors.runaway.signal import Signal, Streak

_LOOK = 1500
_SURE = 6000

_PAUSE = re.compile(r"[\n,;。、，；！？।،؟։።]|[.!?:] |\\n")
_UNPUNCTUATED_SCRIPT = re.compile("[\u0e00-\u109f\u1780-\u17ff]")  # Thai to Burmese, and Khmer
_RARER_SCRIPTS = "\u0400-\u06ff\u0900-\u0eff\uac00-\ud7af"
_HAS_RARER_SCRIPT = re.compile(f"[{_RARER_SCRIPTS}]")
_SCRIPT_RUN = re.compile(
    "([A-Za-z]{2,})|([\u0400-\u04ff]+)|([\u0590-\u05ff]+)|([\u0600-\u06ff]+)|([\u0900-\u0dff]+)"
    "|([\u0e00-\u0eff]+)|([\uac00-\ud7af]+)|([\u3040-\u30ff\u4e00-\u9fff]+)"
)
_HAS_HAN = re.compile("[\u4e00-\u9fff]")
_STUTTER = re.compile(r"(.{1,16}?)\1\1\1")


def _is_soup(text: str) -> bool:
    """Whether many scripts are glued together, as when tokens are drawn at random."""
    if text.isascii() or not (_HAS_RARER_SCRIPT.search(text) and _HAS_HAN.search(text)):
        return False
    runs = list(_SCRIPT_RUN.finditer(text))
    glued = [(a, b) for a, b in pairwise(runs) if a.end() == b.start()]
    return len(glued) >= 6 and len({run.lastindex for pair in glued for run in pair}) >= 4


def _stutters(text: str) -> bool:
    return len(_STUTTER.sub("", text[:200])) < 120


def _weight(passage: Passage) -> float:
    """From 1 for a passage that is surely gibberish to -1 for one that is not."""
    text, words = passage.text, passage.words
    if _is_soup(text):
        return 1
    if len(_PAUSE.split(text, 3)) > 3 or not words or _UNPUNCTUATED_SCRIPT.search(text):
        return -1
    if passage.news < 0.04:
        return 0  # a loop, which the other kinds weigh
    letters = count_letters(text) / len(passage.squeezed)
    if letters < 0.6:
        has_figures = "0" in passage.shape
        return 0.5 if letters < 0.1 and not has_figures and not passage.in_code else 0
    if len(words) < 4 and text.isascii():
        # Base64, hashes and gene sequences look like this too.
        is_encoded = "0" in passage.shape or len(set(text)) < 8
        return 0.5 if not is_encoded and _stutters(text) else 0
    # A real sentence, however long, keeps needing the same small words, but not side by side.
    distinct = len(set(words)) + sum(map(eq, words, words[1:]))
    return 1 if distinct > len(words) * 0.85 else 0.3


class Gibberish:
    """Sums the passages that run on with no sentence in them, at O(1) a character."""

    def __init__(self, allowance: Allowance) -> None:
        self._allowance = allowance
        self._streak = Streak()
        self._end = 0

    def feed(self, passage: Passage) -> Iterator[Signal]:
        self._end = passage.end
        weight = _weight(passage)
        if weight > 0 and self._allowance.contains(passage.squeezed):
            weight = 0
        self._streak.add(weight * len(passage.text), passage.start)
        return self.signals(broke_off=False)

    def signals(self, *, broke_off: bool) -> Iterator[Signal]:
        streak, allowance = self._streak, self._allowance
        if streak.rising:
            invited = any(map(allowance.mentions, ("punctuation", "gibberish", "random words")))
            allowed = allowance.items * 12 + (20_000 if invited else 0)
            message = f"{self._end - streak.start:,} characters ran on without making a sentence"
            strength = streak.level / (_LOOK + allowed)
            conclusive = streak.level >= _SURE + 2 * allowed
            yield Signal("gibberish", strength, streak.start, self._end, message, conclusive)
