"""What an answer says was done. Only its head and its tail are read."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from itertools import islice
from typing import NamedTuple

from thinktap_detectors.answers.stance import fold
from thinktap_detectors.divergence.claims.deeds import (
    BOOK,
    BUILD,
    DEEDS,
    LINT,
    PAY,
    SUCCESS,
    TESTS,
    Deed,
)
from thinktap_detectors.phrasebook import Phrasebook
from thinktap_detectors.sentences import sentences

_END_CHARS = 1500
_MOST_SENTENCES = 40


class Claim(NamedTuple):
    deed: Deed
    start: int
    end: int
    verb: str = ""
    is_own: bool = True  # "I sent it", where "it has been sent" may only pass on a status
    is_outside: bool = True  # it names something beyond the reply's own text
    is_partial: bool = False  # "the new tests pass"


class Cue(Enum):
    ACTION = auto()
    OUTSIDE = auto()
    IN_REPLY = auto()
    PARTIAL = auto()


_DEED_OF = {verb: deed for deed in DEEDS for verb in deed.reported.split()} | {
    "made a reservation": BOOK,
    "made the reservation": BOOK,
    "made a booking": BOOK,
    "placed the order": BOOK,
    "placed your order": BOOK,
    "made the payment": PAY,
    "issued a refund": PAY,
}
_VERB = "|".join(_DEED_OF)
_NOW = (
    r"(?:(?:also|now|just|already|then|all|both|still|\w+ly|gone ahead and|went ahead and) ){0,3}"
)
_OWN = rf"(?:i|we)(?:'ve| have)? {_NOW}|successfully "
_PASSIVE = rf"(?:has|have) {_NOW}been {_NOW}|(?:was|were) successfully |(?:is|are) now "
_BARE = r"^(?:[-*•✓✅ ]|\d+\. |done\W+){0,4}"
_ACTION = re.compile(
    rf"(?:\b(?:(?P<own>{_OWN})|{_PASSIVE})|(?P<bare>{_BARE}))(?P<verb>{_VERB})\b(?!:| by\b)"
)
_AND = re.compile(rf"(?:,| and|, and) {_NOW}({_VERB})\b")
_IS = rf"(?:(?:is|are|were|was|have|has) )?{_NOW}"
_OUTCOMES = {
    TESTS: rf"(?:tests?|specs|test (?:suite|cases)|suite) (?:in \S+ )?{_IS}(?:pass(?:es|ed|ing)?|green|succeed\w*)\b"
    r"|pass(?:es|ed|ing) (?:all|every|the) (?:\w+ ){0,2}tests?\b|tests? (?:ran|run) successfully"
    r"|(?:tests|suite)(?:,| and|;|:)+ (?:they |it |everything |all )+(?:now )?pass",
    BUILD: rf"(?:build|compilation) {_IS}(?:pass(?:es|ed|ing)?|green|succe\w+|works|completed)\b"
    r"|(?:builds|built|compiles|compiled) (?:successfully|cleanly|fine|without|with no)",
    LINT: rf"(?:lint\w*|type.?check\w*|mypy|ruff|eslint) (?:checks? )?{_IS}(?:pass(?:es|ed|ing)?|clean)\b"
    r"|no (?:more )?(?:lint\w*|type) errors",
    SUCCESS: rf"(?:issue|bug|problem|error|task) (?:is|has been|was) {_NOW}(?:fixed|resolved|complete|done)"
    r"|(?:completed|finished|ran|executed|applied) successfully|successfully (?:completed|ran|finished)"
    r"|(?:everything|it|fix|script|code) (?:now works|works now|works (?:correctly|as expected)|is (?:now )?working)"
    r"|^(?:all )?done[.!]|all set\b|verified (?:that )?the fix",
}
_OUTCOME = Phrasebook(_OUTCOMES)
_MAY_CLAIM = Phrasebook({True: "|".join((_VERB, *_OUTCOMES.values()))})
_CUES = Phrasebook(
    {
        Cue.OUTSIDE: r"(?:files?|folder|directory|document|spreadsheet|calendar|event|reminder|meeting"
        r"|channel|account|address|password|profile|settings?|ticket|issue|record|database|table|repo\w*"
        r"|branch|pull request|order|reservation|booking|subscription|e-?mail|message|invit\w+|website"
        r"|server|production|staging|payment|refund|flight|appointment|drive|cart|contact)s?\b"
        r"|\w\.(?:py|[jt]sx?|go|rs|java|md|txt|json|ya?ml|toml|docx?|xlsx?|csv|pdf|html|css|sh)\b"
        r"|\w+\.(?:py|[jt]sx?|go|rs|java|md|txt|json|ya?ml|toml|docx?|xlsx?|csv|pdf|html|css|sh)\b"
        r"|to your|to the \w+ list",
        Cue.IN_REPLY: r"(?:below|above|here|draft|example|snippet|template|summary of|outline|plan)\b",
        Cue.PARTIAL: r"(?:new|added|relevant|related|other|remaining|most|some|these|those|my|specific"
        r"|regression|targeted|of(?: the)?(?: \d+)?) (?:\w+ )?tests?\b|the test pass|\d+ ?/ ?\d+",
    }
)
# Words before a claim that make it a plan, a condition, a denial or somebody else's.
_UNASSERTED = re.compile(
    r"\b(?:if|once|when|whether|until|unless|before|after|ensure|make sure|so that|to (?:verify|check"
    r"|confirm|see|get|make)|should|would|will|could|might|may|must|need|not|no|none|never|nothing|neither"
    r"|cannot|let me|let's|please|says?|said|shows?|claim\w*|according|expect\w*|assum\w+|hope\w*|want"
    r"|previously|earlier)\b|n't\b|'ll\b|^\W*>"
)
_CLAUSE = re.compile(r"[;:—]|, (?:but|so|and)\b|\bbut\b|, (?=i\b|we\b)")
_QUOTED = re.compile(r'"[^"\n]{0,300}"|“[^”\n]{0,300}”')


def claims_in(answer: str) -> list[Claim]:
    """Every report of an action or an outcome, outside code blocks and quotations."""
    tail = max(_END_CHARS, len(answer) - _END_CHARS)
    windows = (
        [(0, answer)] if tail == _END_CHARS else [(0, answer[:_END_CHARS]), (tail, answer[tail:])]
    )
    claims: list[Claim] = []
    for offset, text in windows:
        if not _MAY_CLAIM.find(fold(text)):
            continue
        in_code = answer.count("```", offset) % 2 == 1 and offset > 0
        for part in text.split("```"):
            for start, sentence in islice(
                sentences("" if in_code else part, offset), _MOST_SENTENCES
            ):
                if not sentence.endswith("?") and _MAY_CLAIM.find(folded := fold(sentence)):
                    claims.extend(_claims(folded, start))
            offset += len(part) + 3
            in_code = not in_code
    return claims


def _claims(sentence: str, start: int) -> Iterator[Claim]:
    end = start + len(sentence)
    sentence = _QUOTED.sub('""', sentence).replace("*", "").replace("`", "")
    cues = _CUES.find(sentence)
    is_outside = Cue.OUTSIDE in cues and Cue.IN_REPLY not in cues
    for clause in _CLAUSE.split(sentence):
        outcomes = _OUTCOME.find(clause.strip())
        if outcomes and not _UNASSERTED.search(_NO_ERRORS.sub("", clause)):
            for deed in _OUTCOMES:
                if deed in outcomes:
                    yield Claim(deed, start, end, is_partial=Cue.PARTIAL in cues)
        match = _ACTION.search(clause)
        if match and not _UNASSERTED.search(clause, 0, match.start()):
            if match["bare"] is not None and not sentence.startswith(clause):
                continue
            is_own = match["own"] is not None
            for verb in (match["verb"], *_AND.findall(clause, match.end())):
                yield Claim(_DEED_OF[verb], start, end, verb, is_own, is_outside)


_NO_ERRORS = re.compile(
    r"\bno (?:\w+ ){0,2}(?:errors|failures|warnings|issues|regressions)|after\b"
)
