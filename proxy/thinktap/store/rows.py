"""The stored form of an exchange, and how a query reads it.

A row has the whole record, a brief copy for lists, and an index entry. An entry is a position
(start time and id, which sorts by time) followed by one line a tag, so a query is a range of
entries and a search for lines in them, and reads no record that it does not return.
"""

import json
import re
import time
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from thinktap.core.exchange import FORMAT_VERSION, Choice, Exchange
from thinktap.core.incidents import incident_of
from thinktap.store.errors import StoreError
from thinktap.store.interface import Caps, Change, Query
from thinktap_detectors import Message, Result
from thinktap_detectors.agents import task_of

SCHEMA_VERSION = 1
IMPORTED = '\nis="imported"'
CURSOR = re.compile(r"[0-9]{17}-[ -~]+")

_BRIEF_PROMPT_CHARS = 200
_TAG_CHARS = 200
_NAMED = "detector kind model route outcome session owner client template incident action".split()
_LAST_MICROSECOND = 10**17 - 1
_decoder = msgspec.json.Decoder(Exchange)


class Row(NamedTuple):
    id: str
    entry: str
    brief: bytes
    body: bytes


def as_row(exchange: Exchange) -> Row:
    if exchange.messages and not exchange.turn:
        title = " ".join(task_of(exchange.messages)[: 4 * _BRIEF_PROMPT_CHARS].split())
        turn = turn_of(exchange.messages)
        exchange = replace(exchange, title=title[:_BRIEF_PROMPT_CHARS], turn=turn)
    entry = f"{_time_key(exchange.started)}-{exchange.id}\n" + "\n".join(sorted(_tags(exchange)))
    brief = replace(
        exchange,
        prompt=exchange.prompt[:_BRIEF_PROMPT_CHARS],
        messages=[],
        choices=[_without_text(choice) for choice in exchange.choices],
    )
    return Row(exchange.id, entry, msgspec.json.encode(brief), msgspec.json.encode(exchange))


def are_imported(exchanges: Sequence[Exchange]) -> bool:
    """Then no live one goes, even if the importer's caps are lower than the proxy's."""
    return all(exchange.imported is not None for exchange in exchanges)


def turn_of(messages: Sequence[Message]) -> int:
    """Some APIs send one turn of the model's as several messages in a row."""
    turn, before = 1, ""
    for message in messages:
        if (role := message.role) == "assistant" and before != "assistant":
            turn += 1
        before = role
    return turn


def as_exchange(stored: bytes) -> Exchange:
    try:
        exchange = _decoder.decode(stored)
    except msgspec.DecodeError:
        raise StoreError("this exchange is damaged, or a newer thinktap wrote it") from None
    if exchange.version > FORMAT_VERSION:
        raise StoreError(f"this exchange has format {exchange.version}; upgrade thinktap")
    return exchange


def changed(stored: bytes | None, change: Change, default: Exchange | None) -> Exchange | None:
    """What an update should write, if anything."""
    if stored is None and default is not None:
        stored = msgspec.json.encode(default)
    return None if stored is None else change(as_exchange(stored))


def newer_schema(place: str, version: int, newest: int = SCHEMA_VERSION) -> str:
    return (
        f"{place} has schema version {version}, and this thinktap reads {newest}; "
        "upgrade thinktap, or give it a store of its own. Nothing was changed"
    )


def entry_range(query: Query) -> tuple[str, str]:
    """Entries from the first of these, up to but not including the second, may match."""
    end = "~" if query.until is None else _time_key(query.until)
    return _time_key(query.since or 0), min(end, query.cursor or end)


def wanted_tags(query: Query) -> list[list[str]]:
    """An entry matches when it holds one string of each of these lists."""
    groups = [[_tag(name, value) for value in getattr(query, name)] for name in _NAMED]
    states = {"flagged": query.flagged, "labelled": query.labelled, "pending": query.pending}
    groups += [[_tag("is", state)] for state, asked in states.items() if asked]
    if query.by_session:
        groups.append(["session="])
    return [[f"\n{tag}" for tag in group] for group in groups if group]


def unwanted_tag(query: Query) -> str:
    """And it must not hold this, unless it is empty."""
    return "\ntemplate=" if query.outdated else ""


def expired_before(caps: Caps) -> float:
    return max(time.time() - caps.seconds, 0)


def expired_below(caps: Caps) -> str:
    """Entries that sort below this are too old, unless they were imported."""
    return _time_key(expired_before(caps))


def id_of(entry: str) -> str:
    return position_of(entry).partition("-")[2]


def position_of(entry: str) -> str:
    return entry.partition("\n")[0]


def session_of(entry: str) -> str:
    return entry.partition("\nsession=")[2].partition("\n")[0]


def _time_key(seconds: float) -> str:
    return f"{round(min(max(seconds * 1e6, 0), _LAST_MICROSECOND)):017d}"


def _tag(name: str, value: str) -> str:
    # The quoting keeps a client's model name from passing for another tag.
    return f"{name}={json.dumps(value[:_TAG_CHARS])}"


def _tags(exchange: Exchange) -> set[str]:
    tags = {("route", exchange.route), ("outcome", exchange.outcome), ("model", exchange.model)}
    optional = {
        "model": exchange.response_model,
        "session": exchange.session,
        "owner": exchange.owner,
        "client": exchange.client,
        "template": exchange.template,
        "is": "" if exchange.imported is None else "imported",
    }
    tags |= {(name, value) for name, value in optional.items() if value}
    for choice in exchange.choices:
        if done := choice.action:
            names = done.action, done.result, f"{done.action}:{done.result}"
            tags |= {("action", name) for name in names}
        if choice.labels:
            tags.add(("is", "labelled"))
        if Result.PENDING in choice.checks.values():
            tags.add(("is", "pending"))
        for finding in choice.findings:
            tags |= {("is", "flagged"), ("detector", finding.detector), ("kind", finding.kind)}
            tags.add(("incident", incident_of(exchange, finding)))
    return {_tag(name, value) for name, value in tags}


def _without_text(choice: Choice) -> Choice:
    action = choice.action
    if action and action.resumed:
        action = replace(action, resumed=replace(action.resumed, reasoning="", answer=""))
    return replace(choice, reasoning="", answer="", tool_calls=[], entropy=[], action=action)
