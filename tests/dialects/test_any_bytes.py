"""No bytes make a dialect raise, or cost more than linear work."""

import copy
import json
import random
import sys
import tracemalloc

import pytest

from tests.dialects import samples
from tests.dialects.invariants import check_request, check_response
from tests.dialects.samples import BODIES, REQUESTS, STREAMS, WHOLES
from tests.dialects.support import LIMITS, aws_frame, chunk, cut, sse
from thinktap.dialects import find
from thinktap.dialects.tags import TagSplitter

ODD_VALUES = [
    *(None, True, 0, -1, 3, 10**40, 1.5, float("nan"), float("-inf")),
    *("", "\ud83d", "\ude42", "7", "x" * 2000, [], [None], [[]], ["a"], [{}], {}, {"text": 1}),
]
SCRAPS = [
    b"\n",
    b"\r",
    b"\n\n",
    b'"',
    b"\\",
    b"{",
    b"}",
    b"[",
    b"\xff",
    b"\0",
    b"\\ud83d",
    b"data:",
]


def with_odd_values(value, rng):
    """A copy with a few values, at any depth, replaced by odd ones or by others of its own."""
    value = copy.deepcopy(value)
    places, containers = [], [value]
    for container in containers:
        for key in container if isinstance(container, dict) else range(len(container)):
            places.append((container, key))
            if isinstance(container[key], dict | list):
                containers.append(container[key])
    others = copy.deepcopy(containers)
    for container, key in rng.sample(places, min(len(places), rng.randint(1, 3))):
        container[key] = rng.choice(ODD_VALUES if rng.random() < 0.8 else others)
    return value


def with_odd_bytes(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 6)):
        at = rng.randrange(len(data) + 1)
        scrap = rng.choice([*SCRAPS, b"", rng.randbytes(3), data[at // 2 : at]])
        data[at : at + rng.choice([0, 1, 30])] = scrap
    return bytes(data)


@pytest.mark.parametrize("name", BODIES)
def test_damaged_bytes_never_raise_and_read_the_same_at_any_split(name):
    path, body = BODIES[name]
    rng = random.Random(name)
    for _ in range(60):
        check_response(path, cut(with_odd_bytes(body, rng), rng, 200))


@pytest.mark.parametrize("name", STREAMS)
def test_events_with_odd_values_never_raise(name):
    path, events, frame = STREAMS[name]
    rng = random.Random(name)
    for _ in range(40):
        odd = [
            (event[0], with_odd_values(event[1], rng))
            if name == "converse"
            else with_odd_values(event, rng)
            for event in events
        ]
        check_response(path, cut(frame(*odd), rng, 500))


@pytest.mark.parametrize("name", WHOLES)
def test_whole_responses_with_odd_values_never_raise(name):
    path, response = WHOLES[name]
    rng = random.Random(name)
    for _ in range(100):
        check_response(path, [json.dumps(with_odd_values(response, rng)).encode()])


@pytest.mark.parametrize("name", REQUESTS)
def test_an_odd_request_is_read_or_refused_with_a_reason(name):
    path, body = REQUESTS[name]
    rng = random.Random(name)
    for _ in range(100):
        check_request(path, json.dumps(with_odd_values(body, rng)).encode())
        check_request(path, with_odd_bytes(json.dumps(body).encode(), rng))


def work_of(feed, parts):
    """Lines run, and bytes allocated: the two ways in which going over old input would show."""
    lines = allocated = 0

    def count_line(frame, event, argument):
        nonlocal lines
        lines += 1
        return count_line

    tracer = sys.gettrace()
    tracemalloc.start()
    try:
        for part in parts:
            tracemalloc.reset_peak()
            before, _ = tracemalloc.get_traced_memory()
            sys.settrace(count_line)
            feed(part)
            sys.settrace(tracer)
            allocated += tracemalloc.get_traced_memory()[1] - before
    finally:
        sys.settrace(tracer)
        tracemalloc.stop()
    return lines, allocated


def assert_linear(make_feed, opening, unit):
    def work(times):
        return work_of(make_feed(), [opening, *[unit] * times])

    work(2)  # fills caches
    for small, large in zip(work(50), work(400), strict=True):
        assert large <= 12 * small


def test_the_count_of_work_shows_a_parser_that_goes_over_old_input():
    def make_feed():
        parts = []
        return lambda part: parts.append(part) or b"".join(parts)

    with pytest.raises(AssertionError):
        assert_linear(make_feed, b"", b"x" * 200)


ENDLESS = {
    "line": (samples.CHAT, b"data: ", b"x" * 200),
    "event": (samples.CHAT, b"", b"data: x\r\n" * 20),
    "blank lines": (samples.CHAT, b"", b"\n" * 200),
    "malformed events": (samples.CHAT, b"", b"data: {\n\n"),
    "surrogates": (samples.CHAT, b"", sse(chunk(content="\ud83d" * 100))),
    "calls": (samples.CHAT, b"", sse(chunk(tool_calls=[{"function": {"name": "f"}}]))),
    "first line": (samples.OLLAMA, b"{", b"x" * 200),
    "whole object": (samples.OLLAMA, b"{\n", b'"a": 1,\n' * 20),
    "string": (samples.GEMINI, b'[{"a":"', b"\\\\{" * 70),
    "nesting": (samples.GEMINI, b"[", b"{" * 10 + b" " * 190),
    "frame": (samples.CONVERSE, aws_frame("x", "x" * 10**6)[:100], b"x" * 200),
    **{name: (path, b"", frame(events[2])) for name, (path, events, frame) in STREAMS.items()},
}


@pytest.mark.parametrize("name", ENDLESS)
def test_input_without_end_costs_linear_work(name):
    path, opening, unit = ENDLESS[name]
    assert_linear(lambda: find(path).reader(path, "", LIMITS).feed, opening, unit)


@pytest.mark.parametrize("opening", ["", "<think>", "```\n", "<|channel|>final<|message|>"])
@pytest.mark.parametrize("unit", [" " * 99, "</thin" * 9, "`</think>` " + "x" * 99, "<|end|>"])
def test_tags_without_end_cost_linear_work(opening, unit):
    assert_linear(lambda: TagSplitter().feed, opening, unit)
