"""Tells whether a trace is in English, the only language that the rules read."""

import re

_SAMPLE_CHARS = 300
_LEAST_WORDS = 8
_ENGLISH = frozenset(
    "the and of that this it we with for not but be are have let need should if then which "
    "what there can from at by or one get first answer user wait would says use has is to".split()
)
_SHARED = frozenset(["is", "to", "of", "we", "be", "at", "by", "for", "if", "has", "let", "user"])
_WORD = re.compile(r"(?<![\\\w])[a-zà-ɏḀ-ỿ]{2,}(?![\w(])")
_OTHER_SCRIPT = re.compile(r"[\u0400-\u1cff\u3040-\u9fff\uac00-\ud7af]|[α-ωά-ώ]{3}")
_PROSE = re.compile(r"(?<!\S)(?:[a-zà-ɏḀ-ỿ'’]{1,20},? ){5}")


def is_readable(reasoning: str) -> bool:
    """False where most samples are prose in another language. Sums and code count as readable."""
    step = max(_SAMPLE_CHARS, (len(reasoning) - _SAMPLE_CHARS) // 2)
    votes = 0
    for start in range(0, len(reasoning), step)[:3]:
        sample = reasoning[start : start + _SAMPLE_CHARS].lower()
        words = _WORD.findall(sample)
        english = _ENGLISH.intersection(words)
        weight = len(english - _SHARED) + len(english) / 4
        other_script = 0 if sample.isascii() else len(_OTHER_SCRIPT.findall(sample))
        if other_script > 3 + 25 * weight:
            votes -= 1
        elif weight >= 1:
            votes += 1
        elif len(set(words)) >= _LEAST_WORDS and _PROSE.search(sample):
            votes -= 1
    return votes >= 0
