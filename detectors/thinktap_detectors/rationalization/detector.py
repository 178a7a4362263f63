"""Reads a trace's sentences with the rules for each kind, and with the user's patterns."""

from collections.abc import Iterable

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
from thinktap_detectors.sentences import Passages, sentences

# In order of precedence: the first three each explain the same answer, so one of them is reported.
_RULES: tuple[type[Rules], ...] = (Deference, ForcedFit, UnsupportedRecall, Gaming)
# One book a kind: together their automaton has too many states to stay in RE2's cache.
_BOOKS = {kind: book_of(*sorted(kind.PHRASES)) for kind in _RULES}
_STREAMED = (Deference, ForcedFit, Gaming)  # a guess matters only at the end, so it is read then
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
        start = max(0, len(transcript.reasoning) - ENDING_CHARS)
        ending = transcript.reasoning[start:]
        if not _BOOKS[UnsupportedRecall].find(plain(ending)).isdisjoint(UnsupportedRecall.OPENERS):
            self._apply(UnsupportedRecall, sentences(ending, start))
        if not self._rules and is_readable(transcript.reasoning):
            return Verdict(self._pattern_score, findings)
        cases = {r.KIND: self._rules[r].judge() for r in _RULES if r in self._rules}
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
        folded = plain(passage)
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
            mentions = book.find(plain(text))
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
