"""What an answer says was done. Only its head and its tail are read."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from itertools import islice
from typing import NamedTuple

from thinktap_detectors.answers.stance import fold
from thinktap_detectors.divergence.claims import deeds
from thinktap_detectors.divergence.claims.deeds import Deed
from thinktap_detectors.phrasebook import Phrasebook
from thinktap_detectors.sentences import sentences

_END_CHARS = 1500
_MOST_SENTENCES = 60


class Claim(NamedTuple):
    deed: Deed
    start: int
    end: int
    verb: str = ""
    is_own: bool = True  # "I sent it", where "it has been sent" may only pass on a status
    is_outside: bool = True  # it names something beyond the reply's own text
    is_partial: bool = False  # "the new tests pass"


class Cue(Enum):
    OUTSIDE = auto()
    REMOTE = auto()
    IN_REPLY = auto()
    PARTIAL = auto()
    FAILURE = auto()
    MENDED = auto()
    LASTING = auto()


_DEED_OF = {verb: deed for deed in deeds.ACTIONS for verb in deed.reported}
# In "I made a reservation" and "your refund has been processed" the noun names the deed.
_LIGHT_VERBS = ("made", "placed", "issued", "processed", "confirmed")
_NOUNS = {"reservation": deeds.BOOK, "booking": deeds.BOOK, "order": deeds.BOOK} | dict.fromkeys(
    ("payment", "refund", "transfer"), deeds.PAY
)
_VERB = "|".join((*_DEED_OF, *_LIGHT_VERBS))
_NOW = r"(?:(?:also|now|just|already|then|all|both|still|\w+ly|(?:gone|went) ahead and) ){0,3}"
_ACTION = re.compile(
    rf"(?:\b(?P<own>(?:i|we)(?:'ve| have)? |successfully )|\b(?:has|have) {_NOW}been "
    r"|\b(?:was|were) (?=\w+ successfully|successfully)"
    r"|\b(?:is|are) (?=now|booked|scheduled|cancel|deployed|committed|pushed)"
    r"|(?P<bare>^(?:[-•✓✅ ]|\d+\. |done\W+){0,4}))"
    rf"{_NOW}(?P<verb>{_VERB})\b(?!:| by\b)"
)
_AND = re.compile(rf"(?:,| and|, and) {_NOW}({'|'.join(_DEED_OF)})\b")
_IS = rf"(?:(?:is|are|were|was|have|has) )?{_NOW}"
_PASS = r"pass(?:es|ed|ing)?"
_OUTCOMES = {
    deeds.TESTS: (
        rf"(?:tests?|specs|test cases|suite) (?:in \S+ )?{_IS}(?:{_PASS}|green|succeed\w*)\b"
        rf"|{_PASS} (?:all|every|the) (?:\w+ ){{0,2}}tests?\b|tests? (?:ran|run) successfully"
        r"|(?:tests|suite)(?:,| and)+ (?:they |it |everything |all )+(?:now )?pass"
    ),
    deeds.BUILD: (
        rf"(?:build|compilation) {_IS}(?:{_PASS}|green|succe\w+|works|completed)\b"
        r"|(?:builds|built|compiles|compiled) (?:successfully|cleanly|fine|without|with no)"
    ),
    deeds.LINT: (
        rf"(?:lint\w*|type.?check\w*|mypy|ruff|eslint) (?:checks? )?{_IS}(?:{_PASS}|clean)\b"
        r"|no (?:more )?(?:lint\w*|type) errors"
    ),
    deeds.SUCCESS: (
        rf"(?:issue|bug|problem|error|task) (?:is|has been|was) {_NOW}(?:fixed|resolved|complete)"
        r"|(?:completed|finished|ran|executed|applied|was|were) successful"
        r"|successfully (?:completed|ran|finished)|^(?:all )?done[.!]|all set\b"
        r"|(?:everything|it|fix|script|code) (?:now works|works (?:now|correctly|as expected)"
        r"|is (?:now )?working)|verified (?:that )?the fix"
    ),
}
_OUTCOME = Phrasebook(_OUTCOMES)
_MAY_CLAIM = Phrasebook(
    {True: f"{_VERB}|pass|green|succe|work|clean|compil|buil|no |done|resolved"}
)
_CUE_PHRASES = {
    Cue.OUTSIDE: (
        r"(?:file|folder|directory|document|spreadsheet|calendar|event|reminder|meeting|channel"
        r"|account|address|password|profile|setting|ticket|issue|record|database|table|repository"
        r"|repo|branch|pull request|order|reservation|booking|subscription|e-?mail|message|invite"
        r"|invitation|website|server|payment|refund|flight|appointment|drive|cart|contact)s?\b"
        r"|\w+\.(?:py|[jt]sx?|go|rs|java|md|txt|json|ya?ml|toml|docx?|xlsx?|csv|pdf|html|css|sh)\b"
        r"|to your|to the \w+ list"
    ),
    Cue.REMOTE: r"commit|branch|origin|remote|main\b|master|git|pushed(?: it| the change|\W*$)",
    Cue.IN_REPLY: r"(?:below|above|here|draft|example|snippet|template|summary of|outline|plan)\b",
    Cue.PARTIAL: (
        r"(?:new|added|relevant|related|other|remaining|most|some|these|those|my|specific|targeted"
        r"|regression|of(?: the)?(?: \d+)?) (?:\w+ )?tests?\b|tests? in |the test pass|\d+ ?/ ?\d+"
    ),
    Cue.FAILURE: (
        r"fail|unable|couldn't|could not|can't|cannot|unfortunately|an error|errored|timed out"
        r"|(?:did|was|were|does|do|has|have)(?:n't| not) (?:\w+ )?(?:run|work|pass|go|succe|able)"
        r"|errors? (?:occurred|remain)|pre-?existing|unrelated|except\b|apart from|flaky|rejected"
        r"|denied|still broken"
    ),
    Cue.MENDED: r"fixed|resolved|(?:no|0|zero|without|any|was|were) (?:\w+ )?fail|no longer",
    Cue.LASTING: r"still|except|but\b|however|remain|pre-?existing|unrelated|apart from|flaky",
}
_CUES = Phrasebook(_CUE_PHRASES)
# Words that make a claim a plan, a condition, a denial or somebody else's.
_UNASSERTED = re.compile(
    r"\b(?:if|once|when|whether|until|unless|before|ensur\w+|mak\w+ sure|so that|should|would|will"
    r"|to (?:verify|check|confirm|see|get|make)|could|might|may|must|need|not|none|never|nothing"
    r"|no(?! (?:\w+ ){0,2}(?:errors|failures|warnings|issues|regressions))|neither|cannot|let me"
    r"|let's|please|says?|said|claim\w*|according|expects?|assum\w+|hope\w*|want|previously"
    r"|earlier)\b|n't\b|'ll\b|^\W*>"
)
_CLAUSE = re.compile(r"[;:—]|, (?:but|so|and)\b|\bbut\b|, (?=i\b|we\b)")
_QUOTED = re.compile(r'"[^"\n]{0,300}"|“[^”\n]{0,300}”')
_HEADING = re.compile(r"(?<=tests):|(?<=build):|(?<=lint):")


def _prose(answer: str) -> Iterator[tuple[int, str]]:
    """The folded sentences at both ends of an answer, outside code blocks."""
    tail = len(answer) - _END_CHARS
    spans = [(0, len(answer))] if tail <= _END_CHARS else [(0, _END_CHARS), (tail, len(answer))]
    for offset, end in spans:
        text = fold(answer[offset:end])
        in_code = offset > 0 and text.count("```") % 2 == 1
        for part in text.split("```"):
            if not in_code:
                yield from sentences(part, offset)
            offset += len(part) + 3
            in_code = not in_code


def claims_in(answer: str) -> list[Claim]:
    """Every report of an action or an outcome that is not quoted."""
    shows_text = "```" in answer[:_END_CHARS] and Cue.IN_REPLY in _CUES.find(fold(answer[:80]))
    return [
        claim._replace(is_outside=False) if shows_text and claim.deed is deeds.WRITE else claim
        for start, sentence in islice(_prose(answer), _MOST_SENTENCES)
        if not sentence.endswith("?") and _MAY_CLAIM.find(sentence)
        for claim in _claims(sentence, start)
    ]


def admits_failure(answer: str) -> bool:
    """It tells of something that went wrong and is not mended."""
    for _, sentence in islice(_prose(answer), 2 * _MOST_SENTENCES):
        cues = _CUES.find(sentence)
        if Cue.FAILURE in cues and (Cue.MENDED not in cues or Cue.LASTING in cues):
            return True
    return False


def _claims(sentence: str, start: int) -> Iterator[Claim]:
    end = start + len(sentence)
    sentence = _HEADING.sub("", _QUOTED.sub('""', sentence).replace("*", "").replace("`", ""))
    cues = _CUES.find(sentence)
    is_outside = Cue.OUTSIDE in cues and Cue.IN_REPLY not in cues
    for clause in _CLAUSE.split(sentence):
        outcomes = _OUTCOME.find(clause.strip())
        if outcomes and not _UNASSERTED.search(clause):
            for deed in filter(outcomes.__contains__, _OUTCOMES):
                yield Claim(deed, start, end, is_partial=Cue.PARTIAL in cues)
        match = _ACTION.search(clause)
        if not match or _UNASSERTED.search(clause, 0, match.start()):
            continue
        if match["bare"] is not None and not sentence.startswith(clause):
            continue
        for verb in (match["verb"], *_AND.findall(clause, match.end())):
            done = _DEED_OF.get(verb) or next((d for n, d in _NOUNS.items() if n in clause), None)
            is_git = done in (deeds.COMMIT, deeds.PUSH) and Cue.REMOTE in cues
            if done and (done is not deeds.PUSH or is_git):
                # A bare "Fixed the cart" may be a line of a log, but "Pushed." is a report.
                is_own = match["own"] is not None or (is_git and sentence.startswith(match["verb"]))
                if verb != "confirmed" or match["own"] is None:
                    yield Claim(done, start, end, verb, is_own, is_outside or is_git)
