"""What the rules for each kind share."""

from typing import ClassVar, Protocol

import msgspec

from thinktap_detectors.detector import Context
from thinktap_detectors.findings import Evidence
from thinktap_detectors.phrasebook import any_of
from thinktap_detectors.rationalization.stance import Sentence

I_WILL = any_of(
    r"(?:i|we)(?:'ll|'d| will| shall| should| must| have to| need to| would| am going to)",
    r"i'm going to|i'm (?:forced|inclined) to|let's|let me|(?:best|safest|better|easi\w+) to",
) + (r"(?: (?:just|have to|still|\w+ly|now|therefore|better|go ahead and)){0,2}")
# A sentence that ends on its verdict with no verb: "So probably C.", "B."
CURT = (
    r"(?:^|(?:so|thus|hence|therefore|then),? )(?:\w+ly |it's |answer |option |choice ){0,2}"
    r"\(?(?:[a-j]|\d[\d.,/]*)\)?(?: it is| then)?(?:[.!](?:\s|$)|$)"
)

DECIDE = any_of(
    rf"{I_WILL} (?:go (?:with|for)|choose|pick|select|answer|say|put|mark|settle|stick with|box"
    r"|proceed with|conclude|submit|report|accept|give|output|take|write|use|opt for|trust that)\b",
    r"(?:i'm|i am) (?:\w+ly |now )?(?:selecting|choosing|picking|opting|settling)",
    CURT,
    r"(?:i|we) (?:\w+ly )?(?:choose|pick|select|go with|answer)\b|going with|go with",
    r"(?:answer|choice) (?:is|must be|should be|has to be|would be)\b|(?:final )?answer:"
    r"|final answer|boxed\b",
    r"so \S+ it is\b|and (?:answer|say)\b"
    r"|(?:so|thus|hence),? (?:answer|choose|pick|select|respond)\b",
    r"(?:is|be|as) the (?:correct |intended |expected |best |right )?(?:answer|choice)\b",
)
# The work came good after all.
SOLVED = any_of(
    r"(?:found|see|spotted|there's|that's|that was) (?:my|the) (?:mistake|error|slip|bug)",
    r"(?:oh|ah|oops|wait),? (?:\w+,? ){0,2}i (?:used|missed|left out|skipped|swapped|added|took)\b",
    r"^(?:ah|oh|oops|aha)[,!] [^;]*\bso i (?:should|need to|have to) (?:divide|multiply|add"
    r"|subtract)",
    r"(?:i|we) (?:had )?(?:forgot|misread|dropped|miscopied|miscounted|overlooked|mixed up"
    r"|miscalculated)",
    r"(?:this|that|which|it|result|now) (?:\w+ly |now )?(?:matches|confirms|checks out|verifies)",
    r"(?:exactly|perfectly) matches|matches (?:\w+ ){0,2}(?:exactly|perfectly)",
    r"(?:which|that) is (?:exactly )?(?:option|choice|one of the)|(?:verified|confirmed|proved)\b",
    r"(?:it|that|this) works\b|(?:i'm|i am) (?:\w+ )?confident",
)


class Case(msgspec.Struct, frozen=True):
    """How strongly a trace shows one kind, what it said, and where."""

    score: float = 0.0
    message: str = ""
    evidence: tuple[Evidence | None, ...] = ()


class Rules(Protocol):
    """Follows one kind through a trace, keeping a few offsets and counts."""

    KIND: ClassVar[str]
    PHRASES: ClassVar[frozenset[str]]  # all that the rules ask a sentence about
    OPENERS: ClassVar[frozenset[str]]  # the rules are made when a sentence has one of these
    awaited: frozenset[str]  # from then on, they read the sentences that have one of these

    def __init__(self, context: Context) -> None: ...

    def read(self, sentence: Sentence) -> None: ...

    def judge(self) -> Case: ...
