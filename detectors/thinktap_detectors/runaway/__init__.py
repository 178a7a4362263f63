"""The runaway detector."""

from thinktap_detectors.detector import Context, Verdict
from thinktap_detectors.findings import Channel, Evidence, Finding, Visibility
from thinktap_detectors.runaway.cycle import CycleFinder
from thinktap_detectors.runaway.tool_loop import find_tool_loop


class Runaway:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._finders: dict[Channel, CycleFinder] = {}
        self._finding: Finding | None = None

    def feed(self, channel: Channel, text: str) -> list[Finding]:
        cycle = self._finders.setdefault(channel, CycleFinder()).feed(text)
        if cycle is None:
            return []
        new = self._finding is None
        finding = self._finding = self._finding or Finding(
            detector="runaway", kind="verbatim_loop", score=0.9, message=""
        )
        finding.message = f"the same {cycle.period} characters came {cycle.copies:.0f} times"
        finding.period = cycle.period
        finding.evidence = [Evidence(channel, cycle.start, cycle.end)]
        finding.conclusive |= cycle.span >= 900 and cycle.copies >= 4
        return [finding] if new else []

    def finish(self) -> Verdict:
        context = self._context
        transcript = context.transcript
        calls = transcript.tool_calls
        if calls and (loop := find_tool_loop(context.messages, calls, context.settings)):
            return Verdict(loop.score, [loop])
        if transcript.visibility == Visibility.HIDDEN:
            return Verdict(skipped="hidden_reasoning")
        return Verdict() if self._finders or calls else Verdict(skipped="no_text")
