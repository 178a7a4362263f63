"""One exchange in flight. Every ingress makes a tap, feeds it pieces and closes it."""

import asyncio
import os
import time
from collections.abc import Hashable, Iterable, Iterator, Mapping
from functools import partial
from time import perf_counter
from typing import TYPE_CHECKING

import msgspec

from thinktap.config import Route
from thinktap.core.exchange import UNKNOWN_DIALECT, Action, Exchange, Outcome
from thinktap.core.pieces import (
    CallPart,
    Failure,
    Identity,
    Piece,
    Request,
    Text,
    Unknown,
    Unreadable,
    Usage,
)
from thinktap.dialects.dialect import UnreadableError
from thinktap.dialects.history import bytes_of
from thinktap.watching import sessions
from thinktap.watching.attribution import keys_in
from thinktap.watching.channels import Channels, ChoicePiece
from thinktap.watching.internal import is_internal
from thinktap.watching.memory import Hold
from thinktap.watching.observed_action import observed_action, route_for
from thinktap.watching.pacer import PacedWork, Pause, step_off_loop
from thinktap_detectors import Channel, Finding, Watch
from thinktap_detectors.agents import KnownSteps
from thinktap_detectors.caching import cached_property

if TYPE_CHECKING:
    from thinktap.watching.monitor import Monitor

NAME_CHARS = 256  # of any id or name that a client or a server chooses
_CHECK_COST = 4  # checking text takes at least this many times as long as parsing it
CONVERSATION_HEADERS = (
    "x-conversation-id",
    "x-session-id",
    "x-claude-code-session-id",
    "x-litellm-session-id",
    "conversation_id",
    "session_id",
    "session-id",
)


class Origin(msgspec.Struct, frozen=True):
    """What a source, such as a span or a log, knows of an exchange. The tap fills in the rest."""

    id: str = ""
    started: float | None = None  # seconds since the epoch; with it, no time is measured here
    duration: float = 0.0
    first_token: float | None = None
    session: str = ""


LIVE = Origin()


class Tap(PacedWork):
    """Takes pieces at once and works through them later, in order, at the monitor's pace.

    No method raises or waits for that work, so an ingress calls them straight after forwarding.
    """

    def __init__(
        self,
        monitor: "Monitor",
        route: Route,
        dialect: str,
        headers: Mapping[str, str],
        origin: Origin,
        query: str,
    ) -> None:
        super().__init__(monitor.pacer)
        self.route = route_for(route, headers)
        self.asked = Request()
        self.choices: dict[int, Channels] = {}
        self.actions: dict[int, Action] = {}  # what was done, by choice; set before closing
        self.internal = is_internal(monitor.config, headers)  # a judge's or a probe's own call
        self.watched = dialect != UNKNOWN_DIALECT and not self.internal
        self.reading = self.watched  # false once pieces would only be dropped
        self.skipped: str | None = None  # why no check can end clear
        self.closed = False
        self.histories = monitor.histories
        self.known_steps: KnownSteps | None = None  # from the turn before
        self._monitor = monitor
        self._config = monitor.config
        self.settings = monitor.config.detectors_of(route.name)
        self._keys = keys_in(headers, query)
        self._session_name = _name(headers.get(sessions.HEADER, "").strip())
        self.carrier = {k: v for k in ("traceparent", "tracestate") if (v := headers.get(k))}
        self._began = perf_counter()
        self.arrived = self._began  # when the pieces that are being read came
        self._timed = origin.started is None
        self._holds: list[Hold] = []
        self._unread, self._history, self._text = self.hold(), self.hold(), self.hold()
        self._failed = self._finished = False
        conversation = next(filter(None, map(headers.get, CONVERSATION_HEADERS)), "")
        group_header = self._config.telemetry.label_header.lower()
        self.exchange = Exchange(
            id=origin.id or os.urandom(12).hex(),
            started=time.time() if origin.started is None else origin.started,
            duration=origin.duration,
            first_token=origin.first_token,
            session=_name(origin.session),
            client=sessions.client_of(headers.get("user-agent", "")),
            route=route.name,
            dialect=dialect,
            conversation_id=_name(conversation),
            group=_name(headers.get(group_header, "")) if group_header else "",
        )

    @property
    def awaits_first_token(self) -> bool:
        return self.exchange.first_token is None and self.reading

    @property
    def caller(self) -> Hashable:
        """All that the headers say of who is asking."""
        exchange = self.exchange
        named = exchange.group, exchange.conversation_id, self._session_name
        return exchange.route, exchange.dialect, self._key_owner, named

    @cached_property
    def _key_owner(self) -> str:
        return self._monitor.attribution.key_owner(self._keys)

    def request(self, request: Request, size: int = 0) -> None:
        """Say what was asked, before the first piece. `size` is its `bytes_of`, if known."""
        if not self._history.grow(size or bytes_of(request.messages)):
            request.messages = []
            self.skip("overloaded")
        self.asked = request
        exchange = self.exchange
        exchange.model = _name(request.model)
        exchange.conversation_id = exchange.conversation_id or _name(request.conversation_id)
        exchange.messages = request.messages
        exchange.asked_choices = request.choices
        for message in reversed(request.messages):
            if message.role == "user" and message.content:
                exchange.prompt = message.content
                break

    def feed(self, pieces: Iterable[Piece | Pause], size: int = 0) -> None:
        """Queue pieces. They may be lazy, with a `Pause` wherever the work can stop.

        `size` is the number of bytes that they hold until they are read.
        """
        if not self.reading:
            return
        if not (size and self._overdue) and self._unread.grow(size):
            self._queue(self._digest(pieces, size, perf_counter()))
            if self._monitor.memory.is_tight:
                self.begin()
        else:
            self.abandon("overloaded")

    def hold(self) -> Hold:
        """A share of the memory account, which is given back at the latest with the exchange."""
        self._holds.append(self._monitor.memory.hold())
        return self._holds[-1]

    def attribute(self) -> None:
        """Set the owner, the session and the template. Only a silence needs them before the end."""
        self._monitor.attribution.attribute(
            self.exchange, _name(self.asked.user), self._key_owner, self._session_name
        )

    def is_silenced(self, finding: Finding) -> bool:
        """Whether no action may follow from it. One that is silenced once stays so."""
        self._silence([finding])
        return finding.silenced

    def skip(self, reason: str) -> None:
        """Let no check end `clear`. Text and usage are still read."""
        self.skipped = self.skipped or reason
        for choice in self.choices.values():
            choice.watch.skip(self.skipped)

    def abandon(self, reason: str) -> None:
        """Skip the checks, and read no more."""
        self.reading = False
        self.skip(reason)

    def finish(self, outcome: Outcome = Outcome.OK) -> None:
        """The response has ended: judge it. Once settled, `exchange` has its choices."""
        if not self._finished:
            self._finished = True
            self._queue(self._judge(outcome))

    def close(self, outcome: Outcome = Outcome.OK) -> None:
        """Finish, and publish the exchange. Only the first call counts."""
        if not self.closed:
            self.closed = True
            if self._timed:
                self.exchange.duration = round(perf_counter() - self._began, 6)
            self._monitor.reporter.streams_changed(-1)
            self.finish(outcome)
            self._queue(self._publish())

    def _silence(self, findings: list[Finding]) -> None:
        if findings and (silences := self._monitor.attribution.silences):
            self.attribute()
            silences.mark(self.exchange, findings)

    def _raised(self, error: Exception) -> None:
        if isinstance(error, UnreadableError):
            self.abandon(str(error))
        else:
            self._monitor.reporter.error("dialect", error)
            self.abandon("monitor_error")

    def _digest(self, pieces: Iterable[Piece | Pause], size: int, now: float) -> Iterator[Pause]:
        exchange, self.arrived = self.exchange, now
        try:
            for piece in pieces if self.reading else ():
                if isinstance(piece, ChoicePiece):
                    if isinstance(piece, (Text, CallPart)):
                        if exchange.first_token is None and self._timed:
                            exchange.first_token = round(max(self.arrived - self._began, 0), 6)
                        self._keep(piece.text if isinstance(piece, Text) else piece.arguments)
                    if choice := self.choices.get(piece.choice) or self._new_choice(piece.choice):
                        yield from choice.take(piece)
                elif isinstance(piece, asyncio.Future):
                    yield piece
                elif piece is not None:
                    self._note(piece)
                yield None
            if not self._finished and len(self._backlog) == 1:
                for choice in self.choices.values():
                    choice.watch.rest()
        finally:
            self._unread.shrink(size)

    def _keep(self, text: str) -> None:
        room = self.settings.max_chars * max(len(self.choices), 1) - self._text.size
        if room > 0 and not self._text.grow(min(len(text), room)):
            raise UnreadableError("overloaded")

    def _note(self, piece: Piece) -> None:
        exchange = self.exchange
        match piece:
            case Usage():
                exchange.usage = piece
            case Identity():
                exchange.response_id = _name(piece.id) or exchange.response_id
                exchange.response_model = _name(piece.model) or exchange.response_model
            case Failure():
                self._failed = True
            case Unreadable():
                self.skip(piece.reason)
            case Unknown():
                self._monitor.reporter.unknown_event(exchange.dialect)

    def _new_choice(self, index: int) -> Channels | None:
        if len(self.choices) >= self._config.limits.choices:
            self.skip("too_many_choices")
            return None
        pre_opened = self.route.pre_opened or self.asked.pre_opened
        choice = self.choices[index] = Channels(self.new_watch, pre_opened)
        return choice

    def new_watch(self) -> Watch:
        watch = Watch(
            messages=self.asked.messages,
            tools=self.asked.tools,
            settings=self.settings,
            on_error=self._monitor.detector_failed,
            known_steps=self.known_steps,
        )
        if self.skipped:
            watch.skip(self.skipped)
        return watch

    def _judge(self, outcome: Outcome) -> Iterator[Pause]:
        exchange = self.exchange
        self.reading = False
        exchange.model = exchange.model or exchange.response_model
        if self._failed:
            outcome = Outcome.ERROR
        elif outcome is Outcome.CANCELLED and self._all_ended():
            outcome = Outcome.OK  # SDKs hang up on the last event, before the body has ended
        exchange.outcome = outcome
        unseen = self.skipped or outcome is Outcome.CANCELLED or exchange.usage.reasoning_tokens
        if unseen and not self.choices and outcome is not Outcome.ERROR and self.watched:
            self._new_choice(0)  # so that its checks are counted as skipped
        for index in sorted(self.choices):
            finish = partial(
                self.choices[index].finish,
                complete=outcome in (Outcome.OK, Outcome.RESCUED),
                reasoned=bool(exchange.usage.reasoning_tokens),
                at_limit=self.asked.choices == 1
                and 0 < (self.asked.max_tokens or 0) <= (exchange.usage.output_tokens or 0),
            )
            choice = yield from step_off_loop(self._size_to_judge(self.choices[index]), finish)
            self._silence(choice.findings)
            choice.action = self.actions.get(index) or observed_action(self.route, choice)
            exchange.choices.append(choice)
            yield None
        if outcome is Outcome.OK and any(choice.spent_thinking for choice in exchange.choices):
            exchange.outcome = Outcome.NO_ANSWER

    def _size_to_judge(self, choice: Channels) -> int:
        """A call is set only against the last steps, which an earlier turn may have parsed."""
        goes_on = self.known_steps and choice.channel is Channel.ARGUMENTS
        return _CHECK_COST * (self._text.size + (0 if goes_on else self._history.size))

    def _all_ended(self) -> bool:
        return sum(bool(c.finish_reason) for c in self.choices.values()) >= self.asked.choices

    def _publish(self) -> Iterator[None]:
        self.choices = {}  # they refer back to the tap; without them it is freed at once
        for hold in self._holds:
            hold.release()
        self._monitor.finished(self)
        yield


def _name(text: str) -> str:
    """Short, and fit to encode: header bytes that are not UTF-8 arrive as lone surrogates."""
    return text and text[:NAME_CHARS].encode(errors="replace").decode()
