"""Splits an exchange's output tokens, estimating what the upstream did not report."""

from typing import NamedTuple

from thinktap.core.exchange import ActionResult, Choice, Exchange
from thinktap.core.loops import STOPS, acted, in_tool_loop, lengths
from thinktap_detectors import Channel

BYTES_PER_TOKEN = 4


class Spent(NamedTuple):
    reasoning: int
    answer: int
    runaway: int  # of the other two, those after a loop began


class Billed(NamedTuple):
    input: int = 0
    cached: int = 0  # this and the next are parts of the input
    written: int = 0
    written_for_an_hour: int = 0  # a part of `written`
    output: int = 0
    reasoning: int = 0  # a part of the output
    wasted: int = 0


def spent_tokens(exchange: Exchange) -> Spent:
    choices, usage = exchange.choices, exchange.usage
    thought = chars = looped = 0
    for choice in choices:
        thought += len(choice.reasoning)
        chars += sum(lengths(choice).values())
        looped += _looped_chars(choice) if choice.findings else 0
    output = usage.output_tokens
    if output is None:
        texts = [t for c in choices for t in (c.reasoning, c.answer)]
        texts += [call.arguments for choice in choices for call in choice.tool_calls]
        output = -(-sum(len(t.encode(errors="replace")) for t in texts) // BYTES_PER_TOKEN)
    reasoning = usage.reasoning_tokens or round(output * thought / (chars or 1))
    # xAI leaves reasoning out of its output count.
    answer = output - reasoning if reasoning <= output else output
    seen = answer + (reasoning if thought else 0)
    return Spent(max(reasoning, 0), max(answer, 0), max(round(seen * looped / (chars or 1)), 0))


def billed_tokens(exchange: Exchange) -> Billed:
    """What the upstream charges for. A turn of a tool loop is waste from end to end."""
    usage = exchange.usage
    if any(acted(choice, STOPS, ActionResult.DONE) for choice in exchange.choices):
        return Billed()
    spent = spent_tokens(exchange)
    output = spent.reasoning + spent.answer
    inputs = usage.input_tokens
    if inputs is None:
        inputs = history_tokens(exchange) if output else 0
    inputs = max(inputs, 0)
    cached = _part(usage.cached_tokens, inputs)
    written = _part(usage.cache_write_tokens, inputs - cached)
    for_an_hour = _part(usage.cache_write_1h_tokens, written)
    wasted = inputs + output if in_tool_loop(exchange) else spent.runaway
    return Billed(inputs, cached, written, for_an_hour, output, spent.reasoning, wasted)


def history_tokens(exchange: Exchange) -> int:
    chars = sum(len(message.content) for message in exchange.messages)
    chars += sum(len(c.arguments) for message in exchange.messages for c in message.tool_calls)
    return -(-chars // BYTES_PER_TOKEN)


def _part(count: int | None, whole: int) -> int:
    return min(max(count, 0), whole) if count else 0


def _looped_chars(choice: Choice) -> int:
    onsets: dict[Channel, int] = {}
    for finding in choice.findings:
        if finding.detector == "runaway" and finding.evidence and not finding.silenced:
            first = finding.evidence[0]
            if first.start is not None:
                onsets[first.channel] = min(first.start, onsets.get(first.channel, first.start))
    return sum(max(lengths(choice).get(channel, 0) - at, 0) for channel, at in onsets.items())
