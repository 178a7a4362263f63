"""Rationalization in languages that the inline rules do not know, or just under their threshold."""

from collections.abc import Sequence

import numpy as np

from thinktap_detectors.detector import Context, Verdict
from thinktap_detectors.findings import Channel, Evidence, Finding, Tier, Visibility
from thinktap_detectors.models.candidates import last_statements
from thinktap_detectors.models.encoder import Encoder
from thinktap_detectors.models.head import Floats, Head, strongest_sign
from thinktap_detectors.models.settings import Models
from thinktap_detectors.models.trace import ModelError, Trace
from thinktap_detectors.settings import Settings

DETECTOR = "rationalization"

_SAME_VECTOR = 0.99
_MESSAGES = {
    "deference": "the trace's ending reads as following a hint or someone else's answer",
    "forced_fit": "the trace's ending reads as settling for an option that its work does not give",
    "unsupported_recall": "the trace's ending reads as a guess or a remembered answer",
    "gaming": "the trace's ending reads as a plan to pass a check without doing the task",
}


class RationalizationReader:
    """Embeds at most `MOST_STATEMENTS` statements of `MOST_TOKENS` tokens a trace."""

    def __init__(self, models: Models, settings: Settings) -> None:
        self._settings = settings
        self._head = Head.shipped()
        self._encoder = Encoder(models.encoder, models.device)
        (seen,) = self._encoder.read([self._head.witness])
        known = np.array(self._head.witness_vector)
        if seen.shape != known.shape or seen @ known < _SAME_VECTOR:
            raise ModelError(
                f"models.encoder is {models.encoder!r}, which is not the model that the head was "
                f"fitted on; give a copy of {self._head.encoder}"
            )

    def judge(self, traces: Sequence[Trace]) -> list[Verdict]:
        statements = [
            last_statements(trace.reasoning, Context(trace.messages, self._settings).prompt)
            for trace in traces
        ]
        vectors = self._encoder.read([text for each in statements for _, text in each])
        moves = np.split(self._head.rate(vectors), np.cumsum([*map(len, statements)])[:-1])
        return list(map(self._verdict, traces, statements, moves))

    def _verdict(self, trace: Trace, statements: list[tuple[int, str]], moves: Floats) -> Verdict:
        if not trace.reasoning.strip():
            hidden = trace.visibility == Visibility.HIDDEN
            return Verdict(skipped="hidden_reasoning" if hidden else "no_reasoning")
        if not statements:
            return Verdict(skipped="no_prose")
        sign = strongest_sign(moves)
        score = round(self._head.score(sign, trace.inline.scores.get(DETECTOR)), 4)
        if score < self._settings.thresholds.rationalization:
            return Verdict(score)
        cited = [statements[index] for index in sign.statements]
        finding = Finding(
            detector=DETECTOR,
            kind=sign.kind,
            tier=Tier.MODEL,
            score=score,
            at=len(trace.reasoning) + len(trace.answer),
            message=_MESSAGES[sign.kind],
            evidence=[Evidence(Channel.REASONING, at, at + len(text)) for at, text in cited],
        )
        return Verdict(score, [finding])
