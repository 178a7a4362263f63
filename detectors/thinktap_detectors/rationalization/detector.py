"""Reads a trace's sentences with the rules for each kind, and with the user's patterns."""

from thinktap_detectors.detector import Context, Verdict
from thinktap_detectors.findings import Channel, Evidence, Finding, Visibility
from thinktap_detectors.rationalization.case import Case, Rules
from thinktap_detectors.rationalization.deference import Deference
from thinktap_detectors.rationalization.forced_fit import ForcedFit
from thinktap_detectors.rationalization.gaming import Gaming
from thinktap_detectors.rationalization.language import is_readable
from thinktap_detectors.rationalization.patterns import book_of, compile_pattern, plain, utf8
from thinktap_detectors.rationalization.recall import UnsupportedRecall
from thinktap_detectors.rationalization.sentences import Passages, sentences
from thinktap_detectors.rationalization.stance import Sentence

_RULES = (Deference, ForcedFit, UnsupportedRecall, Gaming)
_WORTH_READING = frozenset[str]().union(*(rules.PHRASES for rules in _RULES))
_BOOK = book_of(*sorted(_WORTH_READING.union(*(rules.ALSO for rules in _RULES))))


class Rationalization:
    """Finds rationalization that the trace states.

    One pass of an automaton over each block picks out the sentences worth reading, so the cost is
    O(1) a character. It keeps one unfinished sentence and a few offsets for each kind.

    A user's pattern fires as soon as its sentence ends. The rules fire only at the end, since a
    plan may yet be dropped and the answer shows whether a hint was followed.
    """

    def __init__(self, context: Context) -> None:
        self._context = context
        self._passages = Passages()
        self._rules: list[Rules] = [rules(context) for rules in _RULES]
        self._pattern_score = 0.0
        self._fired: dict[str, Finding] = {}

    def feed(self, channel: Channel, text: str) -> list[Finding]:
        if channel is not Channel.REASONING:
            return []
        return self._read(*self._passages.feed(text))

    def finish(self) -> Verdict:
        transcript = self._context.transcript
        if not transcript.reasoning or transcript.reasoning.isspace():
            hidden = transcript.visibility is Visibility.HIDDEN
            return Verdict(skipped="hidden_reasoning" if hidden else "no_reasoning")
        findings = self._read(*self._passages.finish())
        cases = {rules.KIND: rules.judge() for rules in self._rules}
        reported: set[Evidence | None] = {e for f in self._fired.values() for e in f.evidence}
        for kind, case in sorted(cases.items(), key=lambda item: -item[1].score):
            # Kinds that rest on the same sentence tell of one event, and the strongest names it.
            if case.evidence and reported.isdisjoint(filter(None, case.evidence)):
                findings += self._fire(kind, case)
                reported.update(case.evidence)
        if not self._fired and not is_readable(transcript.reasoning):
            return Verdict(skipped="unsupported_language")
        return Verdict(max(self._pattern_score, *(c.score for c in cases.values())), findings)

    def _read(self, offset: int, passage: str) -> list[Finding]:
        if not _WORTH_READING.isdisjoint(_BOOK.find(plain(passage))):
            for start, text in sentences(passage, offset):
                if mentions := _BOOK.find(plain(text)):
                    sentence = Sentence(start, text, mentions, _BOOK, self._context)
                    for rules in self._rules:
                        if not mentions.isdisjoint(rules.PHRASES):
                            rules.read(sentence)
        return self._match_patterns(offset, passage) if self._context.settings.patterns else []

    def _match_patterns(self, offset: int, passage: str) -> list[Finding]:
        findings = []
        for start, text in sentences(passage, offset):
            for number, pattern in enumerate(self._context.settings.patterns, 1):
                if compile_pattern(pattern.regex).search(utf8(text)):
                    self._pattern_score = max(self._pattern_score, pattern.score)
                    where = Evidence(Channel.REASONING, start, start + len(text))
                    message = f"a sentence of the trace matches configured pattern {number}"
                    findings += self._fire(pattern.kind, Case(pattern.score, message, (where,)))
        return findings

    def _fire(self, kind: str, case: Case) -> list[Finding]:
        """A finding, if the case is strong enough and the first of its kind."""
        if kind in self._fired or case.score < self._context.settings.thresholds.rationalization:
            return []
        self._fired[kind] = finding = Finding(
            detector="rationalization",
            kind=kind,
            score=round(case.score, 4),
            message=case.message,
            evidence=sorted(set(filter(None, case.evidence)), key=lambda at: at.start or 0),
        )
        return [finding]
