"""The starts of long requests are kept for one caller, for a while, and only if there is room."""

import asyncio
import json

from tests.clients import histories as runs
from tests.support.programs import eventually
from tests.support.upstream import chat_event, chatting, replying
from thinktap.config.limits import MIB
from thinktap.dialects.known_start import KnownStart
from thinktap.watching import histories, http_copy
from thinktap.watching.histories import Histories
from thinktap.watching.memory import Memory
from thinktap_detectors.agents import steps


def start_of(size):
    return KnownStart(memoryview(b"[" * size), 1, [], 0, 0)


def test_a_start_serves_only_its_own_callers_next_turn(proxied, monkeypatch):
    begun, read_after = [], http_copy.read_after

    def noting(known, *asked):
        begun.append(known is not None)
        return read_after(known, *asked)

    monkeypatch.setattr(http_copy, "read_after", noting)
    proxy = proxied(chatting("Hm.", "4"))
    for rounds, key in ((200, "one"), (201, "two"), (202, "one")):
        headers, _ = proxy.chat(messages=runs.chat(rounds), headers={"x-api-key": key})
        exchange = proxy.exchange(headers["x-thinktap-id"])
        assert len(exchange["messages"]) == 2 * rounds + 1
    assert begun == [False, False, True]
    assert proxy.service.monitor.memory.used > 2 * histories.LEAST_BYTES
    proxy.reload()
    eventually(lambda: proxy.service.monitor.memory.used == 0)


def test_a_next_turn_parses_only_its_new_steps_and_ends_as_it_would_alone(proxied, monkeypatch):
    parsed, uses_in = [], steps.uses_in
    monkeypatch.setattr(steps, "uses_in", lambda call: parsed.append(call) or uses_in(call))
    call = {"index": 0, "function": {"name": runs.NAME, "arguments": json.dumps(runs.ARGUMENTS)}}
    proxy = proxied(replying([chat_event({"tool_calls": [call]}, "tool_calls")]))

    def turn(rounds, key):
        parsed.clear()
        headers, _ = proxy.chat(messages=runs.chat(rounds), headers={"x-api-key": key}, stream=True)
        return proxy.exchange(headers["x-thinktap-id"])["choices"], len(parsed)

    turn(200, "one")
    (following, few), (alone, many) = turn(201, "one"), turn(201, "two")
    assert following == alone and following[0]["findings"]
    assert few <= 3 and many > 50


def test_a_start_is_dropped_when_no_turn_follows(proxied, monkeypatch):
    monkeypatch.setattr(histories, "KEEP_SECONDS", 0.01)
    proxy = proxied(chatting("Hm.", "4"))
    proxy.exchange(proxy.chat(messages=runs.chat(200))[0]["x-thinktap-id"])
    eventually(lambda: proxy.service.monitor.memory.used == 0)


async def test_they_take_an_eighth_of_the_account_and_give_way_to_any_other_need():
    memory = Memory(16 * MIB)
    kept, first = Histories(memory), start_of(MIB)
    for caller, start in enumerate([first, start_of(MIB), start_of(MIB)]):
        kept.keep(caller, start, None, MIB)
    kept.keep(0, start_of(MIB - 1), first, MIB - 1)
    assert memory.used == 2 * MIB - 1
    assert memory.hold().grow(8 * MIB)
    assert memory.used == 8 * MIB
    assert kept.find(1, bytes(first.data) + b"{") is None


async def test_a_session_that_has_ended_gives_way_and_one_between_its_turns_does_not(monkeypatch):
    clock, loop = [0.0], asyncio.get_running_loop()
    kept, latest = Histories(Memory(16 * MIB)), {}

    def turn(caller, at):
        clock[0], before, latest[caller] = at, latest.get(caller), start_of(10)
        with monkeypatch.context() as patch:
            patch.setattr(loop, "time", lambda: clock[0])
            return kept.keep(caller, latest[caller], before, MIB) is not None

    assert turn("slow", 0) and turn("quick", 18) and turn("quick", 20) and turn("slow", 20)
    assert not turn("new", 27)
    assert turn("new", 29)
    assert [bool(kept.find(caller, b"[" * 10 + b"{")) for caller in latest] == [True, False, True]
