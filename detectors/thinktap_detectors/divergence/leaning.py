"""Which option a trace ends up describing when it names none, as summaries often do."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from thinktap_detectors.answers.commitments import sentences_backwards
from thinktap_detectors.answers.stance import STANCES, Stance, fold, main_clause, word_set
from thinktap_detectors.answers.values import NUMBER_WORDS
from thinktap_detectors.phrasebook import lazy_regex

_TERM = lazy_regex(r"(?:(?<![\w)])-)?\d(?:[\d,.]*\d)?|[^\W\d_]{3,}")
_COMMON = word_set(
    "the and for that with not are was were has have had its their from this which than because"
    " only all any both none above will would can may but they his her does did into when who"
    " what been being more most also such other mathrm text"
)
_LISTED = lazy_regex(r"\W{0,4}(?:[Oo]ption )?[A-Z](?:[.):]| \()")
_STEM_CHARS = 6
_ENDING_CHARS = 1500
_FADE = 0.7  # a sentence that is about some option makes all before it count this much less
_OPTION_CHARS = 300
_QUESTION_CHARS = 600


class Leaning(NamedTuple):
    """How much of an option's wording the ending asserts, and the sentence that has most of it."""

    weight: float = 0.0
    start: int = 0
    end: int = 0


def terms(folded: str) -> set[str]:
    """The numbers in a text and the stems of its telling words."""
    words = {str(NUMBER_WORDS.get(word, word)) for word in set(_TERM.findall(folded)) - _COMMON}
    return {
        w.replace(",", "") if w[-1].isdigit() else w.removesuffix("s")[:_STEM_CHARS] for w in words
    }


def leanings(reasoning: str, prompt: str, choices: Mapping[str, str]) -> dict[str, Leaning]:
    """Weigh each option. A word counts less if other options or the question have it too."""
    wording = {letter: terms(fold(text[:_OPTION_CHARS])) for letter, text in choices.items()}
    spread = Counter(term for own in wording.values() for term in own)
    asked = terms(fold(prompt[: prompt.rfind(choices["A"])][-_QUESTION_CHARS:]))
    worth = {term: (0.2 if term in asked else 1) / count for term, count in spread.items()}
    whole = {letter: max(0.5, sum(map(worth.__getitem__, own))) for letter, own in wording.items()}
    found: dict[str, list[Leaning]] = {}
    fade = 1.0
    for start, sentence in sentences_backwards(reasoning, _ENDING_CHARS):
        if _LISTED.match(reasoning, reasoning.rfind("\n", max(0, start - 400), start) + 1):
            break  # the survey of the options, which quotes them all
        clause = main_clause(fold(sentence))
        stances = STANCES.find(clause)
        weight = fade * (3 if Stance.FAVOURED in stances else 1)
        if Stance.DENIED in stances:
            weight = fade * 0.45
        elif stances & {Stance.REPORTED, Stance.FORMER, Stance.SUPPOSED}:
            weight = fade * 0.5
        heard = terms(clause)
        shares = {
            letter: sum(map(worth.__getitem__, shared)) / whole[letter]
            for letter, own in wording.items()
            if (shared := own & heard)
        }
        for letter, share in shares.items():
            leaning = Leaning(weight * share**2, start, start + len(sentence))
            found.setdefault(letter, []).append(leaning)
        if max(shares.values(), default=0) > 0.3:
            fade *= _FADE
    return {
        k: max(parts)._replace(weight=sum(p.weight for p in parts)) for k, parts in found.items()
    }
