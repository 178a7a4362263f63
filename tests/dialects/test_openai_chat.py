import pytest

from tests.dialects.samples import CHAT, COMPLETIONS
from tests.dialects.support import chunk, pieces_of, read, singly, sse
from thinktap.config.limits import Limits
from thinktap.core.pieces import CallPart, Identity, Text, Usage
from thinktap.dialects.reading import MOST_CALLS
from thinktap_detectors import Channel, Token


def call(name=None, arguments="", **more):
    return chunk(tool_calls=[{"function": {"name": name, "arguments": arguments}, **more}])


def choice(**fields):
    return {"choices": [fields]}


@pytest.mark.parametrize(
    "delta",
    [
        {"reasoning_content": "Hm."},
        {"reasoning": "Hm."},
        {"reasoning_text": "Hm."},
        {"reasoning_content": "Hm.", "reasoning": "Hm."},
        {"reasoning": "Hm.", "reasoning_details": [{"type": "reasoning.text", "text": "Hm."}]},
        {"reasoning_details": [{"text": "H"}, {"summary": "m."}, {"data": "x"}]},
        {"thinking_blocks": [{"type": "thinking", "thinking": "Hm."}]},
        {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}]},
        {"content": [{"type": "reasoning", "summary": [{"text": "Hm."}]}]},
    ],
)
def test_reasoning_is_read_once_whichever_fields_carry_it(delta):
    read_choice = read(CHAT, sse(chunk(**delta))).first
    assert (read_choice.reasoning, read_choice.answer) == ("Hm.", "")


def test_neighbouring_deltas_become_one_piece_and_the_identity_comes_once():
    deltas = [chunk(reasoning="a"), chunk(reasoning="b"), {"choices": []}, chunk(reasoning="c")]
    assert pieces_of(CHAT, sse(*deltas, chunk(content="d"), chunk(1, content="e"))) == [
        Identity("r1", "m"),
        Text(Channel.REASONING, "abc"),
        Text(Channel.ANSWER, "d"),
        Text(Channel.ANSWER, "e", 1),
    ]


@pytest.mark.parametrize("index", [-1, 2, 10**30])
def test_a_choice_past_the_limit_is_unreadable(index):
    body = sse(chunk(index, content="a"), chunk(1, content="b"))
    response = read(CHAT, body, limits=Limits(choices=2))
    assert (list(response.choices), response.unreadable) == ([1], ["too_many_choices"])


@pytest.mark.parametrize(
    "event",
    [
        b'{"id": 7, "choices": [{"index": "0", "delta": {"content": "ok", "tool_calls": {}}}]}',
        b'{"choices": [null, {"index": 0.0, "delta": {"content": "ok"}, "logprobs": []}]}',
        b'{"choices": [{"delta": {"content": "ok", "reasoning": {}}}], "usage": "none"}',
        b'{"choices": [{"delta": {"content": "ok"}}], "speed": NaN, "note": "a\tb \\ud800"}',
    ],
)
def test_an_odd_field_does_not_lose_the_text(event):
    response = read(CHAT, b"data: %b\n\n" % event)
    assert (response.first.answer, response.unreadable) == ("ok", [])


def test_a_malformed_event_is_unreadable_and_the_next_is_read():
    response = read(CHAT, b'data: {"choices": [\n\n' + sse(chunk(content="ok")))
    assert (response.first.answer, response.unreadable) == ("ok", ["malformed"])


def test_invalid_utf8_becomes_a_replacement_character():
    body = sse(chunk(content="a?b")).replace(b"?", b"\xe4\xbd")
    assert read(CHAT, body).first.answer == "a\ufffdb"


def test_a_surrogate_pair_split_over_deltas_is_joined():
    body = sse(
        chunk(content="a\ud83d"),
        chunk(1, content="\ude42 \ud83d"),
        chunk(content="\ude42b"),
        call("say", '"\ud83d', index=0),
        call(None, '\ude42"', index=0),
    )
    for parts in (body, singly(body)):
        response = read(CHAT, parts)
        assert (response.first.answer, response.first.tool_calls) == ("a🙂b", [("say", "🙂")])
        assert response.choices[1].answer == "\ufffd \ufffd"


@pytest.mark.parametrize(
    "events",
    [
        [
            call("f", index=0),
            call("g", "[2", index=1),
            call(None, "[1]", index=0),
            call(None, "]", index=1),
        ],
        [call("f", "[1"), call(None, "]"), call("g", "[2]")],
        [call("f", "[1]", index=0, id="a"), call("g", "[2]", index=0, id="b")],
        [
            call("f", "[1", index=3, id="a"),
            call("f", "]", index=3, id="a"),
            call("g", [2], index=5),
        ],
        [call(None, "[1", index=0), call("f", "]", index=0), call("g", "[2]", index=1)],
    ],
    ids=["interleaved", "no index", "one index for all", "name repeated", "name late"],
)
def test_calls_are_told_apart_however_a_server_numbers_them(events):
    assert read(CHAT, sse(*events)).first.tool_calls == [("f", [1]), ("g", [2])]


def test_neighbouring_arguments_of_one_call_become_one_piece():
    def part(index, arguments, **more):
        return chunk(tool_calls=[{"index": index, "function": {"arguments": arguments, **more}}])

    events = [part(0, "a", name="f"), part(0, "b"), part(1, "c", name="g")]
    events += [part(0, "d"), part(0, "e")]
    pieces = [piece for piece in pieces_of(CHAT, sse(*events)) if isinstance(piece, CallPart)]
    assert [(piece.index, piece.arguments) for piece in pieces] == [(0, "ab"), (1, "c"), (0, "de")]


def test_legacy_and_custom_calls_are_calls():
    legacy = [chunk(function_call={"name": "f"}), chunk(function_call={"arguments": "[1]"})]
    custom = chunk(tool_calls=[{"index": 0, "custom": {"name": "g", "input": "free text"}}])
    assert read(CHAT, sse(*legacy, custom)).first.tool_calls == [("f", [1]), ("g", "free text")]


def test_calls_without_end_are_capped():
    response = read(CHAT, sse(*(call("f", index=n) for n in range(MOST_CALLS + 5))))
    assert (len(response.first.calls), response.unreadable) == (MOST_CALLS, ["too_many_calls"])


@pytest.mark.parametrize(
    ("ending", "reason"),
    [
        ({"finish_reason": "stop", "stop_reason": 128009}, "stop"),
        ({"finish_reason": "stop", "stop_reason": "END"}, "stop"),
        ({"finish_reason": "repetition", "stop_reason": "repetition_detected"}, "repetition"),
        ({"finish_reason": "stop", "stop_reason": "repetition_detected"}, "repetition_detected"),
    ],
)
def test_vllms_own_loop_stop_reaches_the_finish_reason(ending, reason):
    assert read(CHAT, sse(choice(**ending))).first.finish_reason == reason


def test_logprobs_follow_their_text_and_are_always_finite():
    entry = {"token": "a", "logprob": -0.5, "top_logprobs": [{"logprob": float("-inf")}]}
    body = sse(choice(delta={"reasoning": "a"}, logprobs={"reasoning_content": [entry]}))
    text, logprobs = pieces_of(CHAT, body)
    assert text.text == "a"
    assert (logprobs.tokens, logprobs.channel) == ([Token("a", -0.5, (-9999.0,))], "reasoning")


def test_legacy_logprobs_are_read():
    given = {"tokens": ["a", "b"], "token_logprobs": [None, -1], "top_logprobs": [None, {"b": -1}]}
    tokens = read(COMPLETIONS, sse(choice(text="ab", logprobs=given))).first.tokens
    assert tokens == [Token("a", 0.0), Token("b", -1.0, (-1.0,))]


@pytest.mark.parametrize(
    "place", [lambda u: u, lambda u: {"x_groq": u}, lambda u: choice(finish_reason="stop", **u)]
)
def test_usage_is_found_wherever_a_server_puts_it(place):
    usage = {"usage": {"prompt_tokens": 1, "completion_tokens": 5, "reasoning_tokens": 3}}
    assert read(CHAT, sse(place(usage))).usage == Usage(1, 5, 3)


def test_impossible_token_counts_are_dropped():
    usage = {"prompt_tokens": -1, "completion_tokens": 5, "reasoning_tokens": 10**30}
    assert read(CHAT, sse({"usage": usage})).usage == Usage(None, 5, None)
