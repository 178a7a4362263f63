"""Reads only the new end of a request whose start was read a turn ago.

An agent sends its whole history with each turn. The result is that of reading all of it.
"""

import re
import sys
from dataclasses import dataclass
from functools import cache
from typing import Any

import msgspec

from thinktap.config.limits import Limits
from thinktap.core.pieces import Request
from thinktap.dialects.dialect import Dialect, UnreadableError
from thinktap.dialects.history import MOST_MESSAGES, bytes_of, fitted, role_of, size_of
from thinktap.dialects.shape import MOST_OBJECTS
from thinktap_detectors import Message

_OPEN_TURNS = 3  # the last ones, in which clients move their cache marks from turn to turn
_STAND_IN = b'{"role":"user"},'  # for the turns that are left out; every API reads it as a message


@dataclass(frozen=True, eq=False)
class KnownStart:
    """A request's first bytes, up to where a turn of its history begins."""

    data: memoryview  # of the whole request, which spares a copy
    opening: int  # where the history's first turn begins
    messages: list[Message]  # of its turns, unclipped
    chars: int
    size: int  # their `bytes_of`

    def begins(self, body: bytes) -> bool:
        return body.startswith(b"{", len(self.data)) and body.startswith(self.data)


class _Speaker(msgspec.Struct, gc=False):
    role: str | None = None
    type: str | None = None


def read_after(
    known: KnownStart | None, dialect: Dialect, path: str, body: bytes, limits: Limits
) -> tuple[Request, KnownStart | None]:
    """The request in a body that `known` begins, and the start that its next turn will have."""
    key = dialect.history_key.encode()
    unread = body[: known.opening] + body[len(known.data) :] if known else body
    places = _places(unread, key)
    if places is None or (places[0] != known.opening if known else places[0] == places[1]):
        return dialect.read_request(path, body, limits), None
    opening, cut = places
    unclipped = msgspec.structs.replace(limits, history_chars=sys.maxsize)
    settled = b'{"%b":[%b]}' % (key, unread[opening:cut].rstrip().removesuffix(b","))
    added = dialect.read_request(path, settled, unclipped).messages
    request = dialect.read_request(path, unread[:opening] + _STAND_IN + unread[cut:], unclipped)
    start = KnownStart(
        memoryview(body)[: cut + len(body) - len(unread)],
        opening,
        known.messages + added if known else added,
        sum(map(size_of, added), known.chars if known else 0),
        bytes_of(added) + (known.size if known else 0),
    )
    rest = request.messages
    chars = sum(map(size_of, rest), start.chars)
    gap = rest.index(Message("user"))  # it follows a system text that has a field of its own
    rest[gap : gap + 1] = start.messages
    if len(rest) > MOST_MESSAGES:
        raise UnreadableError("too_many_messages")
    if chars > limits.history_chars:
        request.messages = fitted(rest, limits.history_chars)
    return request, start


def _places(body: bytes, key: bytes) -> tuple[int, int] | None:
    """Where the history's turns begin, and where those that may still change do."""
    try:
        history = msgspec.json.decode(body, type=_holder_of(key)).history
        if len(history) > 2 * MOST_OBJECTS and body.count(b",") > MOST_OBJECTS:
            return None
        turns = msgspec.json.decode(history, type=list[msgspec.Raw])
        settled = max(len(turns) - _OPEN_TURNS, 0)
        while settled and _may_go_on(turns[settled - 1]):
            settled -= 1
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None
    named = re.finditer(rb'"%b"\s*:\s*(?=\[)' % key, body)
    starts = [name.end() for name in named if body.startswith(history, name.end())]
    if len(starts) != 1 or not turns:
        return None
    opening, cut = starts[0] + 1, starts[0] + len(history) - 1
    for turn in reversed(turns[settled:] if settled else ()):
        cut = body.rindex(turn, 0, cut)
    return opening, cut if settled else opening


@cache
def _holder_of(key: bytes) -> Any:
    fields = [("history", msgspec.Raw, msgspec.Raw())]
    return msgspec.defstruct("Holder", fields, rename={"history": key.decode()})


def _may_go_on(turn: msgspec.Raw) -> bool:
    """Whether it is the model's. In OpenAI's Responses, the calls that follow are a part of it."""
    speaker = msgspec.json.decode(turn, type=_Speaker)
    if speaker.role:
        return role_of(speaker.role) == "assistant"
    return not (speaker.type or "").endswith("_call_output")
