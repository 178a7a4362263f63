"""What the model tier is given, and how it fails."""

from collections.abc import Sequence

import msgspec

from thinktap_detectors.findings import Report, Visibility
from thinktap_detectors.history import Message, ToolCall


class Trace(msgspec.Struct, kw_only=True):
    """One finished response, with what the inline detectors made of it."""

    messages: Sequence[Message] = ()
    reasoning: str = ""
    answer: str = ""
    tool_calls: Sequence[ToolCall] = ()
    visibility: Visibility | None = None
    has_logprobs: bool = False
    inline: Report = msgspec.field(default_factory=Report)


class ModelError(RuntimeError):
    """A model cannot be used. The message says why, and what to do."""
