"""One response under watch."""

import logging
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from importlib.metadata import entry_points
from typing import Any

from thinktap_detectors.agents import KnownSteps
from thinktap_detectors.caching import cached_property
from thinktap_detectors.delivery import Delivery
from thinktap_detectors.detector import Context, Detector, Token, TokenReader, Transcript
from thinktap_detectors.divergence import Divergence
from thinktap_detectors.findings import Channel, Finding, Report, Result, Visibility
from thinktap_detectors.history import Message, ToolCall, as_message, as_tool_call, tool_name
from thinktap_detectors.rationalization import Rationalization
from thinktap_detectors.runaway import Runaway
from thinktap_detectors.runaway.id_loops import IdLoops
from thinktap_detectors.settings import Settings

BLOCK_CHARS = 256
DEFAULT_SETTINGS = Settings()
_RESTING_CHARS = 4096  # a shorter response is too soon over to be worth it

log = logging.getLogger(__name__)


@cache
def installed_detectors() -> dict[str, Callable[[Context], Detector]]:
    """The built-in detectors, joined or replaced by the entry-point group `thinktap.detectors`."""
    detectors: dict[str, Callable[[Context], Detector]] = {
        "runaway": Runaway,
        "rationalization": Rationalization,
        "divergence": Divergence,
        "delivery": Delivery,
    }
    for entry in entry_points(group="thinktap.detectors"):
        try:
            detectors[entry.name] = entry.load()
        except Exception:
            log.exception("detector %s could not be loaded", entry.name)
    return detectors


def _log_error(detector: str, error: Exception) -> None:
    log.error("detector %s failed", detector, exc_info=error)


class Watch:
    """Feeds one response to the detectors as it streams.

    Text reaches them in blocks of `BLOCK_CHARS`, and a shorter one where the channel changes,
    so findings do not depend on how it was chunked. A detector that raises is reported to
    `on_error` and its check ends `skipped`; the others go on. The cost is O(1) a character, and
    the text kept is bounded by `Settings.max_chars`.

    `tools` are those that the request offered, by name or as it declared them: empty if it offered
    none, and None if that is not known. `known_steps`, kept from turn to turn of one session,
    spares work and changes no result.
    """

    def __init__(
        self,
        prompt: str | None = None,
        messages: Iterable[Message | Mapping[str, Any]] | None = None,
        *,
        tools: Iterable[str | Mapping[str, Any]] | None = None,
        settings: Settings = DEFAULT_SETTINGS,
        on_error: Callable[[str, Exception], None] = _log_error,
        known_steps: KnownSteps | None = None,
    ) -> None:
        history: list[Any] = list(messages or ())
        if not {Message}.issuperset(map(type, history)):  # an agent's may have thousands
            history = list(map(as_message, history))
        if prompt and not history:
            history.append(Message("user", prompt))
        offered = None if tools is None else tuple(map(tool_name, tools))
        self._context = Context(history, settings, offered, known_steps)
        self.findings = self._context.findings
        self._on_error = on_error
        self._detectors: dict[str, Detector] = {}
        self._skipped: dict[str, str] = {}
        self._channel = Channel.REASONING
        self._held = ""
        self._arrived = 0
        self._room = settings.max_chars
        self._report: Report | None = None
        for name, make in installed_detectors().items():
            if name not in settings.disabled:
                try:
                    self._detectors[name] = make(self._context)
                except Exception as error:
                    self._fail(name, error)

    @property
    def transcript(self) -> Transcript:
        """The text that the detectors have seen; whole once the watch has finished."""
        return self._context.transcript

    @property
    def conclusive(self) -> Finding | None:
        """The first runaway that is sure enough to act on."""
        return next((finding for finding in self.findings if finding.conclusive), None)

    def feed(self, channel: str, text: str) -> list[Finding]:
        """Take more `reasoning` or `answer`, and return the findings that are new."""
        if self._report is not None:
            raise ValueError("this watch has finished; make a new one for each response")
        if not text:
            return []
        known = len(self.findings)
        if channel != self._channel:
            self.flush()
            self._channel = Channel(channel)
        overflows = len(text) > self._room
        if overflows:
            text = text[: self._room]
        self._room -= len(text)
        text = self._held + text
        whole = len(text) - len(text) % BLOCK_CHARS
        for start in range(0, whole, BLOCK_CHARS):
            self._deliver(text[start : start + BLOCK_CHARS])
        self._held = text[whole:]
        if overflows:
            self.skip("too_long")
        return self.findings[known:]

    def feed_call(self, index: int, name: str = "", arguments: str = "") -> list[Finding]:
        """Take more of tool call number `index`."""
        if self._room:
            self.transcript.extend_call(index, name, arguments[: self._room])
        return self.feed(Channel.ARGUMENTS, arguments)

    def feed_served(self, call: ToolCall, result: Message) -> None:
        """Take a call that the provider ran inside the response, with its result."""
        size = len(call.arguments) + len(result.content) + 1
        if size > self._room:
            self.skip("too_long")
        else:
            self._room -= size
            self.transcript.served.append((call, result))

    def feed_tokens(self, channel: str, tokens: Iterable[Token]) -> list[Finding]:
        """Take logprobs, after the text that they spell."""
        known = len(self.findings)
        channel = Channel(channel)
        for token in tokens:
            for name, reader in self._token_readers:
                if name in self._detectors:
                    try:
                        self._record(reader.feed_token(channel, token))
                    except Exception as error:
                        self._fail(name, error)
        return self.findings[known:]

    def feed_ids(self, ids: Iterable[int]) -> None:
        """Take token ids that cannot be turned into text. Only exact loops show in them."""
        if self._id_loops and (finding := self._id_loops.feed(ids)):
            self.findings.append(finding)

    def flush(self) -> None:
        """Hand on the text that waits for its block to fill. Call it only where a channel ends."""
        if self._held:
            block, self._held = self._held, ""
            self._deliver(block)

    def rest(self) -> None:
        """Take less memory while more text is awaited, for a little CPU. No result changes."""
        if self._arrived >= _RESTING_CHARS:
            for buffer in self.transcript.buffers.values():
                buffer.pack()
            if isinstance(runaway := self._detectors.get("runaway"), Runaway):
                runaway.rest()

    def skip(self, reason: str) -> None:
        """Stop looking. Every check that has found nothing yet ends `skipped`."""
        self._skipped |= dict.fromkeys(self._detectors, reason)
        self._detectors = {}

    def finish(
        self,
        finish_reason: str | None = None,
        *,
        visibility: Visibility | None = None,
        complete: bool = True,
    ) -> Report:
        """End the response. `complete` is false when it broke off or was cancelled."""
        if self._report is None:
            self.flush()
            transcript = self.transcript
            transcript.finish_reason = finish_reason
            transcript.complete = complete
            seen = Visibility.RAW if transcript.reasoning.strip() else Visibility.NONE
            transcript.visibility = visibility or seen
            self._report = self._judge()
        return self._report

    @cached_property
    def _token_readers(self) -> list[tuple[str, TokenReader]]:
        return [(n, d) for n, d in self._detectors.items() if isinstance(d, TokenReader)]

    @cached_property
    def _id_loops(self) -> IdLoops | None:
        built_in = installed_detectors()["runaway"] is Runaway
        wanted = built_in and "runaway" not in self._context.settings.disabled
        return IdLoops(self._context) if wanted else None

    def _deliver(self, block: str) -> None:
        channel = self._channel
        self._context.transcript.append(channel, block)
        self._arrived += len(block)
        for name, detector in self._detectors.items():
            try:
                if found := detector.feed(channel, block):
                    self._record(found)
            except Exception as error:
                self._fail(name, error)

    def _record(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            finding.at = finding.at or self._arrived
            self.findings.append(finding)

    def _fail(self, name: str, error: Exception) -> None:
        # A new dict, since a loop may be running over the old one.
        self._detectors = {n: d for n, d in self._detectors.items() if n != name}
        self._skipped[name] = "detector_error"
        self._on_error(name, error)

    def _judge(self) -> Report:
        scores: dict[str, float] = {}
        for name, detector in self._detectors.items():
            try:
                verdict = detector.finish()
                self._record(verdict.findings)
                if verdict.skipped:
                    self._skipped[name] = verdict.skipped
                else:
                    scores[name] = float(verdict.score)
            except Exception as error:
                self._fail(name, error)
        self._detectors = {}
        report = Report(findings=self.findings)
        for name in installed_detectors():
            if found := [f.score for f in self.findings if f.detector == name]:
                report.checks[name] = Result.FLAGGED
                report.scores[name] = round(max(scores.get(name, 0.0), *found), 4)
            elif name in self._skipped:
                report.checks[name] = Result.SKIPPED
                report.skipped[name] = self._skipped[name]
            elif name in scores:
                report.checks[name] = Result.CLEAR
                report.scores[name] = round(scores[name], 4)
        return report


def scan(
    prompt: str | None = None,
    reasoning: str | None = None,
    answer: str | None = None,
    *,
    messages: Iterable[Message | Mapping[str, Any]] | None = None,
    tools: Iterable[str | Mapping[str, Any]] | None = None,
    tool_calls: Iterable[ToolCall | Mapping[str, Any]] | None = None,
    finish_reason: str | None = None,
    visibility: Visibility | None = None,
    settings: Settings = DEFAULT_SETTINGS,
) -> Report:
    """Check a finished response, with the same findings as if it had streamed."""
    watch = Watch(prompt, messages, tools=tools, settings=settings)
    watch.feed(Channel.REASONING, reasoning or "")
    watch.feed(Channel.ANSWER, answer or "")
    for index, call in enumerate(map(as_tool_call, tool_calls or ())):
        watch.feed_call(index, call.name, call.arguments)
    return watch.finish(finish_reason, visibility=visibility)
