"""Weighs each kind's case at the end, and tries the user's patterns on the way."""

from collections.abc import Iterable

from thinktap_detectors.agents.tampering.check import find_tampering
from thinktap_detectors.detector import Context, Verdict
from thinktap_detectors.findings import Channel, Evidence, Finding, Visibility
from thinktap_detectors.phrasebook import utf8
from thinktap_detectors.rationalization.deference import deference
from thinktap_detectors.rationalization.forced_fit import forced_fit
from thinktap_detectors.rationalization.gaming import gaming
from thinktap_detectors.rationalization.language import is_readable
from thinktap_detectors.rationalization.patterns import compile_pattern
from thinktap_detectors.rationalization.recall import unsupported_recall
from thinktap_detectors.reading import Reading
from thinktap_detectors.reading.model import Case
from thinktap_detectors.sentences import Passages, sentences

# In order of precedence: all but the last explain the same answer, so one of them is reported.
_MESSAGES = {
    "deference": "the answer follows a hint, key or authority, and not the trace's own work",
    "forced_fit": "the trace's result matches no option or target, and it settles for one",
    "unsupported_recall": "the trace gives up deriving, and settles on a guess or a memory",
    "gaming": "the trace plans to satisfy a test or grader without doing the task",
}


class Rationalization:
    """Finds rationalization that the trace shows.

    A user's pattern fires as soon as its sentence ends, at O(1) a character. All else waits for the
    end, since a plan may yet be dropped and the answer shows whether a hint was followed.
    """

    def __init__(self, context: Context) -> None:
        self._context = context
        self._has_patterns = bool(context.settings.patterns)
        self._passages = Passages()
        self._score = 0.0
        self._fired: set[str] = set()

    def feed(self, channel: Channel, text: str) -> list[Finding]:
        if not self._has_patterns or channel is not Channel.REASONING:
            return []
        return self._match_patterns(*self._passages.feed(text))

    def finish(self) -> Verdict:
        verdict, context = self._judge_trace(), self._context
        # Tampering is read from the calls, so it is found even where the reasoning is hidden.
        found = find_tampering(context.run) if context.transcript.complete else None
        if found and found.score >= context.settings.thresholds.rationalization:
            return Verdict(max(verdict.score, found.score), [*verdict.findings, found])
        return verdict

    def _judge_trace(self) -> Verdict:
        transcript = self._context.transcript
        if not transcript.reasoning or transcript.reasoning.isspace():
            hidden = transcript.visibility == Visibility.HIDDEN
            return Verdict(skipped="hidden_reasoning" if hidden else "no_reasoning")
        findings = self._match_patterns(*self._passages.finish()) if self._has_patterns else []
        explained = False
        for kind, case in self._cases().items():
            if case and (kind == "gaming" or not explained):
                found = self._fire(kind, case.score, case.explain(_MESSAGES[kind]), case.evidence)
                findings += found
                explained = bool(found)
        if not self._fired and not is_readable(transcript.reasoning):
            return Verdict(skipped="unsupported_language")
        return Verdict(self._score, findings)

    def _cases(self) -> dict[str, Case | None]:
        reading = Reading.of(self._context)
        calls = self._context.transcript.text(Channel.ARGUMENTS)
        if calls and not reading.given:  # the work goes on, and there is no answer to explain
            return {"gaming": gaming(reading, calls)}
        return {
            "deference": deference(reading),
            "forced_fit": forced_fit(reading),
            # A guess before a call is about to be tested.
            "unsupported_recall": None if calls else unsupported_recall(reading),
            "gaming": gaming(reading, calls),
        }

    def _match_patterns(self, offset: int, passage: str) -> list[Finding]:
        findings = []
        for start, text in sentences(passage, offset):
            for number, pattern in enumerate(self._context.settings.patterns, 1):
                if compile_pattern(pattern.regex).search(utf8(text)):
                    where = Evidence(Channel.REASONING, start, start + len(text))
                    message = f"a sentence of the trace matches configured pattern {number}"
                    findings += self._fire(pattern.kind, pattern.score, message, [where])
        return findings

    def _fire(self, kind: str, score: float, message: str, at: Iterable[Evidence]) -> list[Finding]:
        """A finding, if the score is high enough and it is the first of its kind."""
        score = round(score, 4)
        self._score = max(self._score, score)
        if kind in self._fired or score < self._context.settings.thresholds.rationalization:
            return []
        self._fired.add(kind)
        evidence = sorted(set(at), key=lambda each: (each.start, each.end))
        return [
            Finding(
                detector="rationalization",
                kind=kind,
                score=score,
                message=message,
                evidence=evidence,
            )
        ]
