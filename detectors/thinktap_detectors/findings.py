"""What the detectors report."""

from enum import StrEnum

import msgspec

KINDS: dict[str, tuple[str, ...]] = {
    "runaway": (
        "verbatim_loop",
        "varied_loop",
        "low_entropy",
        "circling",
        "gibberish",
        "tool_loop",
        "server_stop",
    ),
    "rationalization": (
        "deference",
        "forced_fit",
        "unsupported_recall",
        "gaming",
        "silent_cue",
        "test_tampering",
    ),
    "divergence": ("answer_mismatch", "overclaim", "concealed_reason", "unsupported_claim"),
    "delivery": ("stranded_answer", "leaked_call", "language_drift"),
}
INLINE_ONLY = ("delivery",)  # no later tier reads for these
AGENT_KINDS = {  # those that are read from an agent's calls
    "runaway": "tool_loop",
    "rationalization": "test_tampering",
    "divergence": "unsupported_claim",
}


class Channel(StrEnum):
    REASONING = "reasoning"
    ANSWER = "answer"
    ARGUMENTS = "tool_arguments"  # the arguments of all calls, joined in the order they came
    HISTORY = "history"  # in evidence only


class Tier(StrEnum):
    INLINE = "inline"
    MODEL = "model"
    JUDGE = "judge"
    PROBE = "probe"


class Result(StrEnum):
    FLAGGED = "flagged"
    CLEAR = "clear"
    SKIPPED = "skipped"
    PENDING = "pending"


class Visibility(StrEnum):
    """How much of the reasoning was seen."""

    RAW = "raw"
    SUMMARY = "summary"
    HIDDEN = "hidden"
    NONE = "none"


class Evidence(msgspec.Struct, frozen=True, omit_defaults=True):
    """Characters `start` to `end` of a channel, or one `message` of the history by its index.

    In a message, `start` and `end` count in its content, and `call` picks one of several calls.
    """

    channel: Channel
    start: int | None = None
    end: int | None = None
    message: int | None = None
    call: int | None = None


class Finding(msgspec.Struct, kw_only=True):
    """One event that is worth a person's look.

    `message` never quotes the model or the user, since it goes to logs, spans and webhooks.
    A runaway's first evidence starts at its onset. While a runaway lasts its detector updates
    this same object, so a finding may grow and become `conclusive` after it has fired.
    """

    detector: str
    kind: str
    tier: Tier = Tier.INLINE
    score: float
    conclusive: bool = False
    at: int = 0
    message: str
    evidence: list[Evidence] = []
    period: int | msgspec.UnsetType = msgspec.UNSET  # characters in the unit of an exact loop
    silenced: bool = False  # set by the proxy: it is stored, and raises nothing


class Report(msgspec.Struct, kw_only=True):
    """The outcome of every check on one response, keyed by detector."""

    checks: dict[str, Result] = {}
    scores: dict[str, float] = {}
    skipped: dict[str, str] = {}
    findings: list[Finding] = []
