"""Reads a trace's sentences with the rules for each kind, and with the user's patterns."""

from collections.abc import Iterable

from thinktap_detectors.answers.chinese import glossed
from thinktap_detectors.detector import Context, Verdict
from thinktap_detectors.findings import Channel, Evidence, Finding, Visibility
from thinktap_detectors.phrasebook import book_of, plain, utf8
from thinktap_detectors.rationalization.case import Case, Rules
from thinktap_detectors.rationalization.deference import Deference
from thinktap_detectors.rationalization.forced_fit import ForcedFit
from thinktap_detectors.rationalization.gaming import Gaming
from thinktap_detectors.rationalization.language import is_readable
from thinktap_detectors.rationalization.patterns import compile_pattern
from thinktap_detectors.rationalization.recall import ENDING_CHARS, UnsupportedRecall
from thinktap_detectors.rationalization.stance import Sentence
from thinktap_detectors.rationalization.unlisted import UnlistedResult
from thinktap_detectors.sentences import Passages, sentences

# In order of precedence: all but the last explain the same answer, so one of them is reported.
_RULES: tuple[type[Rules], ...] = (Deference, ForcedFit, UnlistedResult, UnsupportedRecall, Gaming)
# One book a kind: together their automaton has too many states to stay in RE2's cache.
_BOOKS = {kind: book_of(*sorted(kind.PHRASES)) for kind in _RULES}
_STREAMED = (Deference, ForcedFit, Gaming)
_ENDINGS: dict[type[Rules], int] = {UnlistedResult: 1000, UnsupportedRecall: ENDING_CHARS}
_GATE = book_of(*sorted(phrase for kind in _STREAMED for phrase in kind.OPENERS))


class Rationalization:
    """Finds rationalization that the trace states.

    One pass of an automaton over a block tells whether it has a sentence worth reading, so the
    cost is O(1) a character. It keeps one unfinished sentence and a few offsets for each kind.

    A user's pattern fires as soon as its sentence ends. The rules fire only at the end, since a
    plan may yet be dropped and the answer shows whether a hint was followed.
    """

    def __init__(self, context: Context) -> None:
        self._context = context
        self._passages = Passages()
        self._rules: dict[type[Rules], Rules] = {}
        self._pattern_score = 0.0
        self._fired: dict[str, Finding] = {}

    def feed(self, channel: Channel, text: str) -> list[Finding]:
        if channel is not Channel.REASONING:
            return []
        return self._read(*self._passages.feed(text))

    def finish(self) -> Verdict:
        transcript = self._context.transcript
        if not transcript.reasoning or transcript.reasoning.isspace():
            hidden = transcript.visibility == Visibility.HIDDEN
            return Verdict(skipped="hidden_reasoning" if hidden else "no_reasoning")
        findings = self._read(*self._passages.finish())
        for rules, chars in _ENDINGS.items():
            start = max(0, len(transcript.reasoning) - chars)
            ending = transcript.reasoning[start:]
            if not _BOOKS[rules].find(plain(glossed(ending))).isdisjoint(rules.OPENERS):
                if rules is UnlistedResult:  # it needs the results from before its opener
                    self._rules[rules] = rules(self._context)
                self._apply(rules, sentences(ending, start))
        if not self._rules and is_readable(transcript.reasoning):
            return Verdict(self._pattern_score, findings)
        cases: dict[str, Case] = {}
        for rules in filter(self._rules.__contains__, _RULES):
            case = self._rules[rules].judge()
            cases[rules.KIND] = max(cases.get(rules.KIND, case), case, key=lambda c: c.score)
        threshold = self._context.settings.thresholds.rationalization
        strong = [kind for kind, case in cases.items() if case.message and case.score >= threshold]
        for kind in strong:
            if kind in (strong[0], Gaming.KIND):
                findings += self._fire(kind, cases[kind])
        if not self._fired and not is_readable(transcript.reasoning):
            return Verdict(skipped="unsupported_language")
        return Verdict(max([self._pattern_score, *(c.score for c in cases.values())]), findings)

    def _read(self, offset: int, passage: str) -> list[Finding]:
        if not passage:
            return []
        folded = plain(glossed(passage))
        openers = _GATE.find(folded)
        if openers or self._rules:
            parts: list[tuple[int, str]] = []
            for kind in _STREAMED:
                awaited = self._awaited(kind)
                if not awaited.isdisjoint(openers) or (
                    not awaited <= kind.OPENERS
                    and not awaited.isdisjoint(_BOOKS[kind].find(folded))
                ):
                    parts = parts or list(sentences(passage, offset))
                    self._apply(kind, parts)
        return self._match_patterns(offset, passage) if self._context.settings.patterns else []

    def _awaited(self, kind: type[Rules]) -> frozenset[str]:
        return self._rules[kind].awaited if kind in self._rules else kind.OPENERS

    def _apply(self, kind: type[Rules], parts: Iterable[tuple[int, str]]) -> None:
        book = _BOOKS[kind]
        for start, text in parts:
            mentions = book.find(plain(glossed(text)))
            if mentions and not mentions.isdisjoint(self._awaited(kind)):
                if kind not in self._rules:
                    self._rules[kind] = kind(self._context)
                self._rules[kind].read(Sentence(start, text, mentions, book, self._context))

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
