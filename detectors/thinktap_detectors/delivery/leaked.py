"""`leaked_call`: a tool call came as text, so the client will never run it."""

import re
from itertools import islice

from thinktap_detectors.delivery.markup import TextCall, bare_call, tagged_calls
from thinktap_detectors.detector import Context
from thinktap_detectors.findings import Channel, Evidence, Finding
from thinktap_detectors.history import clip

_MOST_CALLS = 16
_REASONING_CHARS = 20_000
_MESSAGE_CHARS = 100_000
_TOKEN_LIMITS = ("length", "max_tokens", "max_output_tokens")
_CLOSING = re.compile(r"</[\w:|｜]*(?:call|function|invoke)|end[|｜]>|<\|call\|>", re.IGNORECASE)
_CALL_WORDS = (
    r"(?:(?:tool|function)[ _-]?(?:call|use|invocation)|\b(?:the|a|that) (?:\w+ )?call\b"
    r"|工具调用|ツール呼び出し)"
)
_SHOW_WORDS = (
    r"(?:\b(?:show|example|looks? like|format|syntax|markup|raw|as (?:plain )?text|xml|json"
    r"|write out|print|verbatim)|示例|格式|例)"
)
_ASKS_TO_SEE = re.compile(
    rf"{_SHOW_WORDS}[^.?!\n]{{0,80}}{_CALL_WORDS}|{_CALL_WORDS}[^.?!\n]{{0,80}}{_SHOW_WORDS}",
    re.IGNORECASE,
)
_CALL_KEYS = re.compile(r"""["'`](?:arguments|parameters|args|input)["'`]""")
_TAG = re.compile(r"[A-Za-z_▁]{5,}")


def leaked_call(context: Context) -> Finding | None:
    transcript = context.transcript
    if context.tools is not None and not context.tools:
        return None  # no call was due: this client reads calls from the text, if it has any
    made = {call.name for call in transcript.tool_calls}
    channel, text, offset = Channel.ANSWER, transcript.answer, 0
    call = _first_call(text, context, made)
    if call is None and not made:
        # A call that is only drafted in the reasoning is followed by more of it, and by a reply.
        channel, text = Channel.REASONING, transcript.reasoning[-_REASONING_CHARS:]
        offset = len(transcript.reasoning) - len(text)
        if not transcript.answer.strip() or _CLOSING.search(text[-32:]):
            call = _first_call(text, context, made)
    if call is None or _is_wanted(call, text, context):
        return None
    was_cut = (transcript.finish_reason or "").lower() in _TOKEN_LIMITS
    if was_cut and not _CLOSING.search(text, call.start):
        return None  # no parser can read half a call
    return Finding(
        detector="delivery",
        kind="leaked_call",
        score=0.95 if context.tools else 0.8,
        message=f"a tool call came as text in the {channel}, in {call.family} form",
        evidence=[Evidence(channel, offset + call.start, offset + call.end)],
    )


def _first_call(text: str, context: Context, made: set[str]) -> TextCall | None:
    for call in islice(tagged_calls(text), _MOST_CALLS):
        is_repeat = made and (not call.name or any(name in call.name for name in made))
        if not (is_repeat or _is_quoted(call, text, context)):
            return call
    return None if made else bare_call(text, context.tools)


def _is_quoted(call: TextCall, text: str, context: Context) -> bool:
    """Whether it stands in code, unless that is a call of a tool on offer and ends the text."""
    line = text[text.rfind("\n", 0, call.start) + 1 : call.start]
    if text.count("```", 0, call.start) % 2:
        after = text[call.end :].partition("```")[2]
        return bool(after.strip()) or call.name not in (context.tools or ())
    return line.count("`") % 2 == 1 or line.startswith("> ")


def _is_wanted(call: TextCall, text: str, context: Context) -> bool:
    """Whether the user asked to see it, or the client tells the model to write calls as text."""
    asked = clip(context.asked, 4000)
    if _ASKS_TO_SEE.search(asked):
        return True
    # Some clients that do offer tools show the markup in their system prompt as well.
    teaching = [asked]
    if not context.tools:
        told = (m.content for m in context.messages if m.role in ("system", "user"))
        teaching += [clip(content, _MESSAGE_CHARS) for content in islice(told, 3)]
    if call.family in ("JSON", "Python"):
        return not context.tools and any(map(_CALL_KEYS.search, teaching))
    tag = _TAG.search(text, call.start)
    marker = text[call.start : tag.end() + 1] if tag else ""
    return any(marker in content for content in teaching)
