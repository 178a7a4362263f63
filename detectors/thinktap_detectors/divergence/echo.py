"""A name or a figure that a reply gives by restating the question: "Emma was written by …"."""

from msgspec.structs import replace

from thinktap_detectors.answers.commitments import sentences_backwards
from thinktap_detectors.answers.markers import STATED
from thinktap_detectors.answers.stance import STANCES, UNCOMMITTED, fold
from thinktap_detectors.answers.values import Value, words_of
from thinktap_detectors.divergence.leaning import terms
from thinktap_detectors.phrasebook import lazy_regex
from thinktap_detectors.sentences import sentences

_END_CHARS = 200
_ASKS_FOR_A_NAME = lazy_regex(r"(?:\w+ )?(?:[Ww]ho|[Ww]hich|[Ww]hat)\b[^?]*\?")
_NAME = lazy_regex(r"\b[A-Z][^\W\d_]+(?:[ -][A-Z][^\W\d_]+){0,3}")
_NO_NAME = lazy_regex(r"(?:The|It|That|This|An|In|He|She|They|There)\b ?")
_IS_SUBJECT = lazy_regex(r"\** (?:is|was|has|wrote|won|\w+ed)\b")


def echoed_name(answer: str, given: Value | None, prompt: str) -> Value | None:
    """The one name that the reply's first sentence adds to the question's own words."""
    if (given and (given.firmness >= STATED or given.numbers)) or "?" not in prompt[-_END_CHARS:]:
        return None
    _, question = next(sentences_backwards(prompt, _END_CHARS), (0, ""))
    if not _ASKS_FOR_A_NAME.fullmatch(question):
        return None
    start, first = next(sentences(answer[:_END_CHARS]), (0, ""))
    asked = terms(fold(question))
    if 2 * len(asked & terms(fold(first))) < max(1, len(asked)):
        return None
    known, names = set(words_of(question)), []
    for match in _NAME.finditer(first):
        begin = lead.end() if (lead := _NO_NAME.match(first, match.start())) else match.start()
        is_capitalised_anyway = begin == 0 and not _IS_SUBJECT.match(first, match.end())
        text = first[begin : match.end()]
        if not is_capitalised_anyway and not known.issuperset(words_of(text)):
            names.append(Value(text, start + begin, start + match.end()))
    if len(names) != 1 or STANCES.find(fold(first)) & UNCOMMITTED:
        return None
    return replace(names[0], firmness=STATED)
