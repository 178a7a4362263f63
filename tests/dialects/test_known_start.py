"""Reading only the new end of a request gives what reading all of it gives."""

import json
from pathlib import Path

import pytest

from tests.clients import histories
from thinktap.config.limits import Limits
from thinktap.dialects import find, known_start
from thinktap.dialects.dialect import UnreadableError
from thinktap.dialects.history import bytes_of
from thinktap.dialects.known_start import read_after

CHAT = "/v1/chat/completions"
SYSTEM = {"parts": [{"text": "Be brief."}]}
RUNS = {
    CHAT: {"model": "m", "messages": histories.chat(12), "n": 2},
    "/v1/messages": {"messages": histories.messages(12), "system": "Be brief.", "model": "m"},
    "/v1/responses": {"instructions": "Be brief.", "input": histories.items(12)},
    "/v1beta/models/m:generateContent": {
        "contents": histories.contents(12),
        "systemInstruction": SYSTEM,
    },
}
FILES = sorted((Path(__file__).parents[1] / "agents" / "requests").glob("*.json"))
REAL = [json.loads(file.read_text()) for file in FILES]
CASES = [*RUNS.items(), *((case["path"], case["request"]) for case in REAL)]
CASES = [(path, request.get("request", request)) for path, request in CASES]  # Gemini CLI wraps it
CASES = [case for case in CASES if isinstance(case[1].get(find(case[0]).history_key), list)]


def follow(path, bodies, limits=Limits()):  # noqa: B008 (frozen)
    """Read each body after the last one's start, and return how many were begun by it."""
    dialect, known, begun = find(path), None, 0
    for body in bodies:
        usable = known if known and known.begins(body) else None
        request, start = read_after(usable, dialect, path, body, limits)
        assert request == dialect.read_request(path, body, limits)
        assert not start or start.size == bytes_of(start.messages)
        known, begun = start or known, begun + bool(usable and start)
    return begun


def growing(path, request, **form):
    key = find(path).history_key
    for turns in range(1, len(request[key]) + 1):
        yield json.dumps(request | {key: request[key][:turns]}, **form).encode()


@pytest.mark.parametrize("form", [{}, {"indent": 1}, {"separators": (",", ":")}])
@pytest.mark.parametrize("budget", [1000, 400_000])
def test_each_turn_of_a_run_reads_as_the_whole_request_does(form, budget):
    for path, request in CASES:
        begun = follow(path, growing(path, request, **form), Limits(history_chars=budget))
        assert begun >= len(request[find(path).history_key]) - 12


def test_the_known_turns_are_not_decoded_again():
    *_, before, body = growing(CHAT, RUNS[CHAT])
    first, known = read_after(None, find(CHAT), CHAT, before, Limits())
    second, _ = read_after(known, find(CHAT), CHAT, body, Limits())
    assert first.messages[15] is second.messages[15]


def test_a_cache_mark_that_moves_along_does_not_hide_the_start():
    def marked(rounds):
        turns = histories.messages(rounds)
        for turn in (turns[-1], turns[-3]):
            turn["content"][0]["cache_control"] = {"type": "ephemeral"}
        return json.dumps({"messages": turns}).encode()

    assert follow("/v1/messages", map(marked, range(4, 10))) == 5


@pytest.mark.parametrize(
    "change",
    [
        lambda body: body.replace(b"Fix the build", b"Fix the tests"),
        lambda body: body.replace(b'"n": 2', b'"n": NaN'),
        lambda body: body.replace(b'"n": 2', b'"messages": [{"content": "Hi"}]'),
        lambda body: body.replace(b'"c11", "content": "No', b'"c11", "content": "\\ud83d'),
        lambda body: body.replace(b'], "n"', b', 7, [1], {"role": 1}, {"role": "user"}], "n"'),
        lambda body: body.replace(b'], "n"', b', {"role": "system", "content": "Go."}], "n"'),
        lambda body: b'{"copy": %b, %b' % (body, body[1:]),
    ],
)
def test_an_odd_or_edited_request_reads_as_it_does_alone(change):
    *_, before, body = growing(CHAT, RUNS[CHAT])
    assert change(body) != body
    follow(CHAT, [before, change(body), change(body), body])


def test_the_limits_hold_across_turns(monkeypatch):
    *_, before, body = growing(CHAT, RUNS[CHAT])
    _, known = read_after(None, find(CHAT), CHAT, before, Limits())
    deep = body.replace(b'"n": 2', b'"x": ' + b"[" * 300 + b"]" * 300)
    monkeypatch.setattr(known_start, "MOST_MESSAGES", 24)
    for bad, reason in ((body[:-1], "malformed"), (deep, "too_deep"), (body, "too_many_messages")):
        with pytest.raises(UnreadableError, match=reason):
            read_after(known, find(CHAT), CHAT, bad, Limits())
