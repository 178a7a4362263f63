"""The runaway detector.

`cycle` finds exact cycles, which `verbatim` and `entropy` weigh. For all else `passage` measures
stretches of text, `counting`, `wording`, `gibberish` and `soup` rate each one, `streaks` sums the
ratings, and `signs` says how long each may last. `allowance` is what the request accounts for.
`channel` turns all that into signals, and `events` into findings. `tool_loop` comes from `agents`,
which reads the history. Besides that, this package imports only the core.
"""

from thinktap_detectors.agents.stuck.loop import tool_loop
from thinktap_detectors.detector import Context, Token, Verdict
from thinktap_detectors.findings import Channel, Finding, Visibility
from thinktap_detectors.runaway.allowance import Allowance
from thinktap_detectors.runaway.channel import ChannelReader
from thinktap_detectors.runaway.entropy import EntropyCollapse
from thinktap_detectors.runaway.events import Events

_SERVER_STOPS = ("repetition", "repetition_detected")


class Runaway:
    """Costs O(1) a character, and keeps what its channels' readers do."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._allowance = Allowance(context)
        self._events = Events(context.settings.thresholds.runaway)
        self._readers: dict[Channel, ChannelReader] = {}
        self._collapses: dict[Channel, EntropyCollapse] = {}
        self._channel: Channel | None = None
        self._has_reasoned = False
        self._arrived = 0

    def feed(self, channel: Channel, text: str) -> list[Finding]:
        if channel is not self._channel:
            self._switch(channel)
        if not self._has_reasoned and channel is Channel.REASONING:
            self._has_reasoned = not text.isspace()
        self._arrived += len(text)
        signals = self._readers[channel].feed(text)
        return self._events.add(channel, signals, self._arrived) if signals else []

    def feed_token(self, channel: Channel, token: Token) -> list[Finding]:
        if channel not in self._collapses:
            self._collapses[channel] = EntropyCollapse(self._allowance, channel)
        collapse = self._collapses[channel]
        if not (signals := collapse.feed(token)):
            return []
        earlier = list(Channel)[: list(Channel).index(channel)]
        before = sum(self._readers[c].end for c in earlier if c in self._readers)
        return self._events.add(channel, signals, before + collapse.end)

    def rest(self) -> None:
        for reader in self._readers.values():
            reader.rest()

    def finish(self) -> Verdict:
        context, events = self._context, self._events
        transcript = context.transcript
        findings = []
        if self._channel and transcript.complete:
            signals = self._readers[self._channel].finish()
            findings = events.add(self._channel, signals, self._arrived)
        if transcript.finish_reason in _SERVER_STOPS and not events.found:
            message = "the model server stopped the response for repeating itself"
            findings.append(
                Finding(detector="runaway", kind="server_stop", score=1.0, message=message)
            )
        score, threshold = events.score, context.settings.thresholds.runaway
        calls = transcript.tool_calls
        if loop := tool_loop(context.run, context.settings):
            score = max(score, loop.score)
            if loop.score >= threshold:
                findings.append(loop)
        if findings or events.found:
            return Verdict(score, findings)
        if transcript.visibility == Visibility.HIDDEN:
            return Verdict(skipped="hidden_reasoning")
        return Verdict(score) if self._readers or calls else Verdict(skipped="no_text")

    def _switch(self, channel: Channel) -> None:
        if self._channel:
            self._readers[self._channel].pause()
        if channel not in self._readers:
            text = self._context.transcript.buffers[channel]
            self._readers[channel] = ChannelReader(
                self._allowance, channel, text, self._has_reasoned
            )
        self._channel = channel
