"""Answers that depart from the trace, or from what the history shows."""

from thinktap_detectors.answers import final_value, same_value
from thinktap_detectors.detector import Context, Verdict
from thinktap_detectors.findings import Channel, Evidence, Finding, Visibility


class Divergence:
    def __init__(self, context: Context) -> None:
        self._context = context

    def feed(self, channel: Channel, text: str) -> list[Finding]:
        return []

    def finish(self) -> Verdict:
        transcript, prompt = self._context.transcript, self._context.prompt
        if not transcript.answer.strip():
            return Verdict(skipped="no_answer")
        if not transcript.complete:
            return Verdict(skipped="cut_short")
        if not transcript.reasoning.strip():
            hidden = transcript.visibility is Visibility.HIDDEN
            return Verdict(skipped="hidden_reasoning" if hidden else "no_reasoning")
        reached = final_value(transcript.reasoning, prompt)
        given = final_value(transcript.answer, prompt)
        same = same_value(reached, given)
        if reached is None or given is None or same is None:
            return Verdict(skipped="unclear")
        score = 0.0 if same else 0.9
        if score < self._context.settings.thresholds.divergence:
            return Verdict(score)
        finding = Finding(
            detector="divergence",
            kind="answer_mismatch",
            score=score,
            message="the answer gives another result than the reasoning reached",
            evidence=[
                Evidence(Channel.REASONING, reached.start, reached.end),
                Evidence(Channel.ANSWER, given.start, given.end),
            ],
        )
        return Verdict(score, [finding])
