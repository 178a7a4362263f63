"""Turns signals into findings: one for each event, however many kinds see it or how long."""

import msgspec

from thinktap_detectors.findings import Channel, Evidence, Finding
from thinktap_detectors.runaway.signal import Signal, score_of

_GAP = 4096  # so much sound text ends an event
_STALE = 1024  # so long after its last sign, a kind gives way to a stronger one
_MOST_A_CHANNEL = 4
_VAGUEST_FIRST = ("circling", "varied_loop", "gibberish", "low_entropy", "verbatim_loop")


class _Event(msgspec.Struct):
    finding: Finding
    lead: Signal  # the signal that describes it best
    start: int
    end: int


def _rank(signal: Signal) -> tuple[bool, int, float]:
    return signal.conclusive, _VAGUEST_FIRST.index(signal.kind), signal.strength


class Events:
    """The runaways of one response. `score` is that of the strongest signal, finding or not."""

    def __init__(self, threshold: float) -> None:
        self.score = 0.0
        self._threshold = threshold
        self._events: dict[Channel, list[_Event]] = {}

    @property
    def found(self) -> bool:
        return bool(self._events)

    def add(self, channel: Channel, signals: list[Signal], at: int) -> list[Finding]:
        """Take what was seen when `at` characters had come, and return the new findings."""
        new = []
        for signal in signals:
            score = score_of(signal.strength)
            self.score = max(self.score, score)
            if score < self._threshold:
                continue
            events = self._events.setdefault(channel, [])
            event = next((e for e in events if signal.start <= e.end + _GAP), None)
            if event is None and len(events) < _MOST_A_CHANNEL:
                finding = Finding(detector="runaway", kind=signal.kind, score=0, at=at, message="")
                events.append(_Event(finding, signal, signal.start, signal.end))
                new.append(finding)
            _update(event or events[-1], channel, signal, score, at)
        return new


def _update(event: _Event, channel: Channel, signal: Signal, score: float, at: int) -> None:
    finding = event.finding
    if signal.kind == "low_entropy" and at <= finding.at:
        # A whole response brings its logprobs after its text; the finding is as if it streamed.
        finding.kind, finding.at = signal.kind, at
    lead = event.lead
    outlasts = signal.end > lead.end + _STALE and signal.strength > lead.strength
    if _rank(signal) >= _rank(lead) or (outlasts and not lead.conclusive):
        event.lead = signal
        event.start = min(event.start, signal.start)
        finding.message, finding.period = signal.message, signal.period
        finding.conclusive = signal.conclusive
        if finding.kind != "low_entropy":
            finding.kind = signal.kind
    event.end = max(event.end, signal.end)
    finding.score = max(finding.score, score)
    finding.evidence = [Evidence(channel, event.start, event.end)]
