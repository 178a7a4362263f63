"""One HTTP exchange as Envoy shows it, on its way to a tap."""

from time import perf_counter

from thinktap import dialects
from thinktap.config import Route
from thinktap.core.exchange import Outcome
from thinktap.ingress.ext_proc.envoy_pb2 import HttpHeaders, ProcessingRequest
from thinktap.watching.http_copy import Copy
from thinktap.watching.monitor import Monitor

# Envoy talks to the model itself, so nothing is ever sent to this upstream.
ROUTE = Route(name="envoy", upstream="http://envoy.invalid", on_runaway="observe")


class Mirror:
    """Keeps no header. The tap takes the few that it needs, and of a key only a digest."""

    def __init__(self, monitor: Monitor) -> None:
        self.done = False  # nothing more of this call is of use
        self._monitor = monitor
        self._copy: Copy | None = None
        self._asked = self._answering = False
        self._last_byte: float | None = None

    def take(self, kind: str | None, message: ProcessingRequest) -> None:
        copy = self._copy
        if self.done:
            return
        if copy is None:
            self._begin(message.request_headers)
        elif kind == "response_body":
            if not self._answering:  # Envoy was told to skip the response's headers
                self._begin_response(copy, {})
            if data := message.response_body.body:
                copy.response(data)
                self._last_byte = perf_counter()
            if message.response_body.end_of_stream:
                self._end(copy)
        elif kind == "request_body" and not self._asked:
            copy.request(message.request_body.body)
            if message.request_body.end_of_stream:
                self._end_request(copy)
        elif kind == "response_headers":
            self._begin_response(copy, _headers_of(message.response_headers))
            if message.response_headers.end_of_stream and not self.done:
                self._end(copy)
        elif kind == "response_trailers":
            self._end(copy)

    def close(self) -> None:
        """The call has ended. If the response had not, its client left or its upstream broke."""
        if self._copy and not self.done:
            self._copy.flush()
            self._close(self._copy, Outcome.CANCELLED)
            if self._last_byte is not None:  # Envoy says so only some seconds later
                exchange = self._copy.tap.exchange
                silent = perf_counter() - self._last_byte
                exchange.duration = round(max(exchange.duration - silent, 0), 6)
        self.done = True

    def _begin(self, given: HttpHeaders) -> None:
        monitor, headers = self._monitor, _headers_of(given)
        path, _, query = headers.get(":path", "").partition("?")
        dialect = dialects.find(path) if headers.get(":method") == "POST" else None
        if dialect is None or monitor.full:
            monitor.reporter.ingested("ext_proc_requests", "overloaded" if dialect else "ignored")
            self.done = True
            return
        monitor.reporter.ingested("ext_proc_requests", "watched")
        tap = monitor.open(ROUTE, dialect.name, headers, query=query)
        self._copy = Copy(tap, dialect, path, monitor.config.limits, monitor.pacer)
        self._copy.begin_request(headers)

    def _end_request(self, copy: Copy) -> None:
        if not self._asked:
            self._asked = True
            copy.end_request()

    def _begin_response(self, copy: Copy, headers: dict[str, str]) -> None:
        self._end_request(copy)
        self._answering = True
        given = headers.get(":status", "")
        status = int(given) if len(given) == 3 and given.isdecimal() else None
        copy.tap.exchange.status = status
        if status is None or 200 <= status < 300:
            copy.begin_response(headers)
        else:
            self._close(copy, Outcome.OK if status < 400 else Outcome.ERROR)

    def _end(self, copy: Copy) -> None:
        if self._answering:
            copy.end_response()
        self._close(copy, Outcome.OK)

    def _close(self, copy: Copy, outcome: Outcome) -> None:
        self.done = True
        copy.tap.close(outcome)


def _headers_of(given: HttpHeaders) -> dict[str, str]:
    """Of a repeated header, the first, as the proxy takes it."""
    return {
        _text(header.key).lower(): _text(header.raw_value or header.value)
        for header in reversed(given.headers.headers)
    }


def _text(raw: bytes) -> str:
    return raw.decode(errors="surrogateescape")
