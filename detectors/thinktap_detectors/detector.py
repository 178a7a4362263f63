"""The interface between `Watch` and a detector, built in or a user's own."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any, Protocol, runtime_checkable

import msgspec

from thinktap_detectors.agents import KnownSteps, Run
from thinktap_detectors.caching import cached_property
from thinktap_detectors.findings import Channel, Finding, Visibility
from thinktap_detectors.history import Message, ToolCall, clip
from thinktap_detectors.settings import Settings
from thinktap_detectors.text_buffer import TextBuffer

PROMPT_CHARS = 16_000


class Token(msgspec.Struct, frozen=True, gc=False):
    """One generated token, with the logprobs of the likeliest candidates where they came."""

    text: str
    logprob: float
    top: tuple[float, ...] = ()


class Transcript:
    """The response so far. Appending costs O(1); reading a channel decodes it once."""

    def __init__(self) -> None:
        self.buffers: defaultdict[Channel, TextBuffer] = defaultdict(TextBuffer)
        self._calls: dict[int, tuple[str, TextBuffer]] = {}
        self.served: list[tuple[ToolCall, Message]] = []  # run by the provider, with results
        self.finish_reason: str | None = None
        self.visibility = Visibility.NONE
        self.complete = True  # false when the response broke off

    def append(self, channel: Channel, text: str) -> None:
        self.buffers[channel].append(text)

    def extend_call(self, index: int, name: str, arguments: str) -> None:
        known_name, text = self._calls.get(index) or ("", TextBuffer())
        text.append(arguments)
        self._calls[index] = (known_name or name, text)

    def text(self, channel: Channel) -> str:
        return self.buffers[channel].read()

    @property
    def reasoning(self) -> str:
        return self.buffers[Channel.REASONING].read()

    @property
    def answer(self) -> str:
        return self.buffers[Channel.ANSWER].read()

    @property
    def tool_calls(self) -> list[ToolCall]:
        return [ToolCall(name, text.read() or "{}") for name, text in self._calls.values()]


class Context:
    """What a detector knows besides the text that it is fed."""

    def __init__(
        self,
        messages: Sequence[Message],
        settings: Settings,
        tools: Collection[str] | None = None,
        known_steps: KnownSteps | None = None,
    ) -> None:
        self.messages = messages
        self.tools = tools  # the names of those that the request offered; None if not known
        self.settings = settings
        self.transcript = Transcript()
        self.findings: list[Finding] = []  # of all detectors, so far
        self.shared: dict[type, Any] = {}  # what one detector works out for others, by its class
        self._known_steps = known_steps

    @cached_property
    def run(self) -> Run:
        """The history and the response as an agent's steps. Read it only in `finish`."""
        reply = self.transcript
        return Run(
            self.messages,
            reply.tool_calls,
            reply.answer,
            served=reply.served,
            is_offered_tools=bool(self.tools),
            known=self._known_steps,
        )

    @cached_property
    def asked(self) -> str:
        """The last user message."""
        for message in reversed(self.messages):
            if message.role == "user":
                return message.content
        return ""

    @cached_property
    def prompt(self) -> str:
        """What the model was asked: the system text and the last user message, clipped."""
        asked = clip(self.asked, PROMPT_CHARS * 3 // 4)
        if not self.messages or self.messages[0].role != "system":
            return asked
        return "\n\n".join(filter(None, (clip(self.messages[0].content, PROMPT_CHARS // 4), asked)))


class Verdict(msgspec.Struct):
    """A detector's last word: its score, its last findings, or why it could not judge."""

    score: float = 0.0
    findings: list[Finding] = []
    skipped: str | None = None  # a short snake_case reason; it becomes a metric label


class Detector(Protocol):
    """Watches one response. It is made by calling its class with a `Context`."""

    def feed(self, channel: Channel, text: str) -> Iterable[Finding]:
        """Take the next block of a channel, and return the findings that are new.

        `Watch` cuts the blocks, so they are the same however the text arrived.
        """

    def finish(self) -> Verdict:
        """Judge the end. The context's transcript is now whole."""


@runtime_checkable
class TokenReader(Protocol):
    """A detector that also reads logprobs."""

    def feed_token(self, channel: Channel, token: Token) -> Iterable[Finding]:
        """Take a token, in order. Its text may not have been fed as a block yet."""
