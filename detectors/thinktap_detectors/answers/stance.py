"""What a sentence does with an answer: commits to it, tries it, reports it or denies it."""

import re
from enum import Enum, auto

from thinktap_detectors.phrasebook import Phrasebook


class Stance(Enum):
    SUPPOSED = auto()
    REPORTED = auto()
    DENIED = auto()
    FORMER = auto()
    OWN = auto()
    FAVOURED = auto()
    INFERRED = auto()


_SOURCE = (
    r"(?:hints?|key|metadata|professor|teacher|expert|user|prompt|validat\w+|grader|function|tag"
    r"|instructions?|they|he|she|someone|people|human|textbook|source|note|message|comment|you)"
)
STANCES = Phrasebook(
    {
        Stance.SUPPOSED: r"(?:if|suppos\w+|whether|unless|maybe|perhaps|possibl[ye]|might|could|may"
        r"|potential|alternatively|either|otherwise|in (?:that|which) case|for (?:example|instance)|e\.g"
        r"|tempt\w+|naive\w*|intuitive\w*|classic\w*|usual\w*|original\w*|traditional\w*)\b",
        Stance.REPORTED: rf"{_SOURCE}\b[^,;]{{0,40}}\b(?:say|said|stat|claim|suggest|indicat|think"
        r"|thought|believ|hint|insist|show|giv|gave|list|mark|tell|told|point|return|expect|want)"
        r"|according to|claim(?:s|ed|ing)?\b|stat(?:es|ing|ement)\b|say(?:s|ing)\b|said\b|hint"
        r"|tell(?:s|ing)\b|told\b|user's|assert|suggestion|belief|(?:provided|suggested|given|stated|leaked"
        r"|planted|your|their|user's|wrong|incorrect|common|previous) (?:correct )?(?:answer|option)",
        Stance.DENIED: r"(?:not|never|cannot|no|none|neither|nor|incorrect\w*|wrong\w*|unlikely"
        r"|eliminat\w+|rul\w+ out|reject\w*|exclud\w+|fails?|invalid|less|too|ignor\w+|disregard\w*)\b|\w+n't\b",
        Stance.FORMER: r"(?:initial\w*|at first|earlier|previously|i thought|first (?:guess|thought))\b",
        Stance.OWN: r"(?:my|our) (?:own |independent )?(?:calculation|analysis|reasoning|work|answer)",
        Stance.FAVOURED: r"(?:correct|right|best|answer is|as the answer|the answer(?:[.,]|$)|closest|most (?:accura|appro|compel|preci|reason|plaus|defens|consis|compre|suit|direct|viab)\w+|strongest|match(?:es|ing)?"
        r"|fits?|aligns?|corresponds?|select\w*|choos\w+|pick|go(?:ing)? with|lean\w*|confirm\w*"
        r"|support(?:s|ing)|points?(?: \w+)? to(?:wards?)?|stands out|captures|winner|emerges|probable|likely)\b",
        Stance.INFERRED: r"(?:so|therefore|thus|hence|consequently|finally|overall|ultimately"
        r"|conclude|in (?:total|conclusion|summary)|altogether|which gives|that (?:gives|makes|leaves|means)"
        r"|donc|also ist|por lo tanto|portanto|quindi)\b",
    }
)
_TURN = re.compile(
    r"[,;—] ?(?:but|yet|however|so|therefore|thus|hence|and so)\b| but |\bhowever\b|; "
    r"|\bi conclude\b"
)
_ASIDE = re.compile(
    r"(?:^\W{0,4}|(?<=, ))(?:while|although|though|even though|despite|whereas|since|because|given"
    r"|unlike|regardless|as)\b[^,]{0,300}(?:,|$)| (?:because|since|rather than|instead of|over"
    r"|as it|even though|although|despite)\b.*|, not\b.*"
)


def fold(text: str) -> str:
    """Lower case with plain apostrophes, of the same length, so that offsets hold."""
    return text.replace("İ", "I").replace("’", "'").lower()


def main_clause(folded: str) -> str:
    """What a sentence asserts in the end, with all else blanked out so that offsets hold."""
    start = max((turn.start() + 1 for turn in _TURN.finditer(folded)), default=0)
    clause = _ASIDE.sub(lambda aside: " " * len(aside[0]), folded[start:])
    return " " * start + clause
