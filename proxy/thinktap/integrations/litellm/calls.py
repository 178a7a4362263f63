"""The calls that LiteLLM has open. Each is one attempt at a provider, and one exchange.

What LiteLLM hands over is turned back into JSON, and read by the code that reads HTTP bodies.
"""

import asyncio
import contextvars
import json
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from thinktap.core.exchange import Outcome
from thinktap.dialects.anthropic import ANTHROPIC
from thinktap.dialects.dialect import Dialect
from thinktap.dialects.openai_chat import CHAT, COMPLETIONS
from thinktap.dialects.openai_responses import RESPONSES
from thinktap.integrations.litellm.monitor_thread import ROUTE, MonitorThread
from thinktap.watching.batcher import Batcher
from thinktap.watching.http_copy import Copy

Details = Mapping[str, Any]  # LiteLLM's `model_call_details`

DIALECTS = {
    "completion": CHAT,
    "acompletion": CHAT,
    "text_completion": COMPLETIONS,
    "atext_completion": COMPLETIONS,
    "responses": RESPONSES,
    "aresponses": RESPONSES,
    "anthropic_messages": ANTHROPIC,
}
CLIENT_LEFT = 499  # the status that LiteLLM's proxy gives such a call
SWEEP_SECONDS = 0.5
SILENT_SECONDS = 2 * 3600  # past LiteLLM's own timeout


@dataclass(frozen=True)
class Caller:
    """What only the start of an async call shows."""

    record: "weakref.ref[Any]"  # LiteLLM's logging object, which lives as long as the call
    task: "weakref.ref[asyncio.Task[Any]]"
    system: Mapping[str, object]  # its system prompt, which a translated call does not log


CALLER: contextvars.ContextVar[Caller | None] = contextvars.ContextVar("caller", default=None)


class ProviderCall(Batcher):
    """Called from LiteLLM's threads. It touches its tap only on the monitor's thread."""

    def __init__(
        self, thread: MonitorThread, details: Details, forget: Callable[[], object]
    ) -> None:
        super().__init__(thread.monitor.pacer)
        self.streams: list[weakref.ref[Any]] = []  # LiteLLM wraps one in another
        self.source: int | None = None  # the id of the one stream whose chunks are copied
        self._thread = thread
        self._forget = forget
        self._dialect = DIALECTS[details["call_type"]]
        self._caller = _caller_of(details)
        self._began = self._last_seen = time.monotonic()
        self._unended = threading.Lock()
        self._reply_dialect: Dialect | None = None
        self._copy: Copy | None = None
        thread.post(partial(self._open, _headers(details), _request(details, self._caller)))

    @property
    def abandoned(self) -> bool:
        """Whether the caller has gone in a way that LiteLLM does not report."""
        if self.streams:
            return all(stream() is None for stream in self.streams)
        if caller := self._caller:
            task = caller.task()
            if caller.record() is None or (task is not None and task.cancelled()):
                return True
        return time.monotonic() - self._began > SILENT_SECONDS

    def take(self, reply: Any) -> None:
        """Copy a chunk or a whole response, now, since its reader may go on to change it."""
        try:
            event = _as_event(reply)
        except Exception:
            self._skip("monitor_error")
            raise
        self._last_seen = time.monotonic()
        self._reply_dialect = self._reply_dialect or _dialect_of(reply) or self._dialect
        self.response(event)

    def end(self, outcome: Outcome, error: object = None) -> None:
        """Only the first call counts."""
        status = getattr(error, "status_code", None)
        if status == CLIENT_LEFT:
            outcome, status = Outcome.CANCELLED, None
        if self._unended.acquire(blocking=False):
            self._forget()
            self._thread.post(partial(self._close, outcome, status))

    def end_with(self, reply: object, redacted: bool) -> None:
        """End on a whole response, which two of LiteLLM's threads may bring at once."""
        if self._unended.acquire(blocking=False):
            self._forget()
            try:
                if redacted:
                    self._skip("redacted")
                self.take(reply)
            finally:
                self._thread.post(partial(self._close, Outcome.OK, None))

    def _skip(self, reason: str) -> None:
        self._thread.post(lambda: self.tap.skip(reason))

    def _open(self, headers: Mapping[str, str], request: Mapping[str, object]) -> None:
        self.tap = self._thread.monitor.open(ROUTE, self._dialect.name, headers)
        copy = self._copy_in(self._dialect)
        copy.request(_as_json(request))
        copy.end_request()

    def _copy_in(self, dialect: Dialect) -> Copy:
        monitor = self._thread.monitor
        return Copy(self.tap, dialect, "", monitor.config.limits, monitor.pacer)

    def _post(self, work: Callable[[], None]) -> None:
        self._thread.post(work)  # once a batch: each waking takes the interpreter from LiteLLM

    def read(self, parts: list[bytes], times: list[float]) -> None:
        if self._copy is None:
            self.tap.exchange.status = 200
            self._copy = self._copy_in(self._reply_dialect or self._dialect)
            self._copy.begin_response({"content-type": "text/event-stream"})
        self._copy.read(parts, times)

    def _close(self, outcome: Outcome, status: object) -> None:
        self.flush()
        if self._copy and outcome is Outcome.OK:
            self._copy.end_response()
        if not self._copy and isinstance(status, int):
            self.tap.exchange.status = status
        self.tap.close(outcome)
        if outcome is Outcome.CANCELLED and self._copy and self.abandoned:
            # Python may free a dropped stream long after its last use.
            self.tap.exchange.duration = round(self._last_seen - self._began, 6)


class Calls:
    def __init__(self) -> None:
        self.thread = MonitorThread()
        self._open: dict[object, ProviderCall] = {}
        self.thread.post(self._sweep)

    def begin(self, details: Details) -> None:
        """Some providers report one attempt twice, so a call that is open stays as it is."""
        key = _key(details)
        if details.get("call_type") in DIALECTS and key not in self._open:
            self._open[key] = ProviderCall(self.thread, details, partial(self._open.pop, key, None))

    def find(self, details: Details) -> ProviderCall | None:
        return self._open.get(_key(details))

    def stop(self) -> None:
        for call in self:
            call.end(Outcome.CANCELLED)
        self.thread.stop()

    def __iter__(self) -> Iterator[ProviderCall]:
        return iter(self._open.copy().values())

    def _sweep(self) -> None:
        asyncio.get_running_loop().call_later(SWEEP_SECONDS, self._sweep)
        for call in self:
            if call.abandoned:
                call.end(Outcome.CANCELLED)


def _key(details: Details) -> object:
    # The id alone would not do: a client of LiteLLM's proxy may choose it.
    return details.get("litellm_call_id"), details.get("start_time")


def _caller_of(details: Details) -> Caller | None:
    caller = CALLER.get()  # may be left from an earlier call of the same task
    record = caller.record() if caller else None
    return caller if record and _key(record.model_call_details) == _key(details) else None


def _headers(details: Details) -> dict[str, str]:
    """Those that the proxy's client sent, or else those that the SDK's caller added."""
    sent = details.get("additional_args") or {}
    body = sent.get("complete_input_dict")
    sources = (
        sent.get("headers"),
        body.get("extra_headers") if isinstance(body, Mapping) else None,
        (details["litellm_params"].get("proxy_server_request") or {}).get("headers"),
        # LiteLLM's proxy hides its client's key, and the provider's is the same for every client.
        {"x-api-key": _metadata(details).get("user_api_key_hash")},
    )
    return {
        str(name).lower(): value
        for headers in sources
        if isinstance(headers, Mapping)
        for name, value in headers.items()
        if isinstance(value, str)
    }


def _metadata(details: Details) -> dict[str, Any]:
    params = details["litellm_params"]
    return {**(params.get("metadata") or {}), **(params.get("litellm_metadata") or {})}


def _request(details: Details, caller: Caller | None) -> dict[str, object]:
    """A body that each dialect can read its own keys from."""
    params = details["litellm_params"]
    routed = _metadata(details)
    user = details.get("user") or routed.get("user_api_key_end_user_id")
    sent = details.get("optional_params") or {}
    history = details.get("messages")
    history = list(history) if isinstance(history, list) else None  # callers append to theirs
    return {
        "model": routed.get("model_group") or details.get("model"),
        DIALECTS[details["call_type"]].history_key: history,
        "litellm_session_id": params.get("litellm_session_id"),
        "user": user,
        "metadata": {
            "user_id": user or routed.get("user_id"),
            **{key: routed.get(key) for key in ("conversation_id", "session_id")},
        },
        **{key: details.get(key) for key in ("stream", "n", "system", "instructions")},
        **{key: details.get(key) or sent.get(key) for key in ("tools", "functions", "tool_choice")},
        **(caller.system if caller else {}),
    }


def _dialect_of(reply: object) -> Dialect | None:
    """A call may be translated, so that its reply is not in the API that it was asked in."""
    if isinstance(reply, bytes | str | Mapping):
        return None
    return CHAT if hasattr(reply, "choices") else RESPONSES


def _as_event(reply: Any) -> bytes:
    if isinstance(reply, bytes | str):  # part of an event stream already
        return reply if isinstance(reply, bytes) else reply.encode()
    if isinstance(reply, Mapping):
        return b"data: %b\n\n" % _as_json(reply)
    return b"data: %b\n\n" % reply.model_dump_json(exclude_none=True, warnings=False).encode()


def _as_json(value: object) -> bytes:
    def plain(item: Any) -> object:
        return item.model_dump(warnings=False) if hasattr(item, "model_dump") else None

    return json.dumps(value, default=plain).encode()
