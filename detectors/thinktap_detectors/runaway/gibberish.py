"""`gibberish`: word salad, stutter and token soup, which repeat too little to be a loop."""

import re
from collections.abc import Iterator
from itertools import pairwise
from operator import eq

from thinktap_detectors.runaway.allowance import Allowance
from thinktap_detectors.runaway.passage import Passage, count_letters
from thinktap_detectors.runaway.signal import Ending, Signal, Streak

_LOOK = 1500
_LOOK_AT_THE_END = 1000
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


def _is_symbol_noise(passage: Passage) -> bool:
    """Whether it is marks that stutter, with hardly a word or a figure among them."""
    sample = passage.squeezed[:128]
    if count_letters(sample) + passage.shape[:128].count("0") > 20 or passage.news < 0.04:
        return False
    return len(_STUTTER.sub("", sample)) < len(sample) * 0.5


def _weight(passage: Passage) -> float:
    """From 1 for a passage that is surely gibberish to -1 for one that is not."""
    text = passage.text
    if _is_soup(text):
        return 1
    if len(passage.squeezed) < len(text) * 0.03:
        return 0 if passage.in_code else 0.6
    if text.count("\n") >= 3:
        return -1
    if not passage.in_code and _is_symbol_noise(passage):
        return 0.6
    if text.count(",") >= 3 or len(_PAUSE.split(text, 3)) > 3 or _UNPUNCTUATED_SCRIPT.search(text):
        return -1
    if passage.news < 0.04 or count_letters(text) < len(passage.squeezed) * 0.6:
        return 0  # a loop or figures, which the other kinds weigh
    words = text.split()
    if len(words) < 4 and text.isascii():
        # Base64, hashes and gene sequences look like this too.
        is_encoded = "0" in passage.shape or len(set(text)) < 8 or text.isupper()
        return 0 if is_encoded else 0.6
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
        return self.signals(Ending.GOES_ON)

    def signals(self, ending: Ending) -> Iterator[Signal]:
        streak, allowance = self._streak, self._allowance
        if streak.rising:
            invited = any(map(allowance.mentions, ("punctuation", "gibberish", "random words")))
            allowed = allowance.items * 12 + (20_000 if invited else 0)
            message = f"{self._end - streak.start:,} characters ran on without making a sentence"
            strength = streak.level / (
                (_LOOK if ending is Ending.GOES_ON else _LOOK_AT_THE_END) + allowed
            )
            conclusive = streak.level >= _SURE + 2 * allowed
            yield Signal("gibberish", strength, streak.start, self._end, message, conclusive)
