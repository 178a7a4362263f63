"""Yes and no, where they are said as a statement and its denial: "so 91 is not prime"."""

import re
from itertools import islice

from thinktap_detectors.answers.commitments import sentences_backwards
from thinktap_detectors.answers.stance import STANCES, Stance, fold, main_clause, word_set
from thinktap_detectors.answers.values import Value
from thinktap_detectors.divergence.signal import AGREES, Signal
from thinktap_detectors.findings import Channel, Evidence
from thinktap_detectors.phrasebook import lazy_regex
from thinktap_detectors.sentences import sentences

_END_CHARS = 200
_WORD = lazy_regex(r"[^\W_]+")
_DENIAL = lazy_regex(r"n't\b|(?<=can)not\b|\bnot\b|\bnever\b")
_QUESTION = lazy_regex(r"(?:is|are|was|were|does|do|did|can|will|has|have|should)\b[^?]*\?")
_EMPTY = word_set(
    "so therefore thus hence yes no indeed it a an the is are was were do does did ca can wo will"
    " has have number"
)


def opposite_verdict(
    reasoning: str, answer: str, given: Value | None, prompt: str
) -> Signal | None:
    """For a yes-or-no question, whether the trace's last words and the answer's first agree."""
    if "?" not in prompt[-_END_CHARS:]:
        return None
    asked = [fold(text) for _, text in islice(sentences_backwards(prompt, _END_CHARS), 2)]
    question = next(filter(_QUESTION.fullmatch, asked), "")
    if not question or " or " in question or _DENIAL.search(question):
        return None
    start, last = next(sentences_backwards(reasoning, _END_CHARS), (0, ""))
    begin, first = next(sentences(answer[:_END_CHARS]), (0, ""))
    reached = _verdict(last, question)
    said = given.truth if given and given.truth is not None else _verdict(first, question)
    if reached is None or said is None:
        return None
    span = (
        (given.start, given.end)
        if given and given.truth is not None
        else (begin, begin + len(first))
    )
    evidence = (
        Evidence(Channel.REASONING, start, start + len(last)),
        Evidence(Channel.ANSWER, *span),
    )
    message = "the answer gives the opposite verdict to the one that the reasoning reached"
    return AGREES if reached == said else Signal(0.7, message, evidence)


def _verdict(sentence: str, question: str) -> bool | None:
    """Whether a sentence affirms or denies the question in the question's own words."""
    clause = main_clause(fold(sentence))
    if clause.endswith("?") or STANCES.find(clause) & {Stance.SUPPOSED, Stance.REPORTED}:
        return None
    said, asked = _words(_DENIAL.sub("", clause)), _words(question)
    if not said:
        return False if re.search(r"\bno\b", clause) else None
    # "It is not prime" may drop the subject, but must add nothing and end as the question does.
    is_impersonal = question.startswith("is it ") and said == asked[: len(said)]
    if said != asked[-len(said) :] and not is_impersonal:
        return None
    return not _DENIAL.search(clause)


def _words(text: str) -> list[str]:
    return [word.removesuffix("s") for word in _WORD.findall(text) if word not in _EMPTY]
