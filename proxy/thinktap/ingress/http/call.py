"""One HTTP request on its way to the upstream, and its response on the way back."""

import asyncio
import contextlib
import time
from collections.abc import Iterable

import aiohttp
from aiohttp import web

from thinktap.core.exchange import UNKNOWN_DIALECT, Outcome
from thinktap.dialects.dialect import Dialect
from thinktap.ingress.http.body import RequestBody
from thinktap.ingress.http.headers import end_to_end
from thinktap.upstream.aiohttp_internals import RawResponse, pump, take_buffered
from thinktap.upstream.client import Body, Upstream
from thinktap.watching import sessions
from thinktap.watching.http_copy import Copy
from thinktap.watching.monitor import Monitor
from thinktap.watching.observed_action import ACTION_HEADER

SMALL_BYTES = 64 * 1024
HELD_BYTES = 256 * 1024  # a larger whole response is never held for its findings header
OUR_HEADERS = (ACTION_HEADER, sessions.HEADER)  # removed, unless the client signed them


def forwarded_headers(request: web.BaseRequest, *also_dropped: bytes) -> list[tuple[str, str]]:
    # The proxy answers Expect itself, as many model servers never would.
    signature = request.headers.get("authorization", "") + request.headers.get(
        "signature-input", ""
    )
    ours = (name.encode() for name in OUR_HEADERS if name not in signature)
    dropped = (b"host", b"expect", *ours, *also_dropped)
    return [
        (name.decode(), value.decode(errors="surrogateescape"))
        for name, value in end_to_end(request.raw_headers, *dropped)
    ]


class HttpCall:
    """`pass_through` is the whole default path; actions use its steps one by one."""

    def __init__(
        self,
        request: web.BaseRequest,
        upstream: Upstream,
        target: str,
        dialect: Dialect | None,
        monitor: Monitor,
    ) -> None:
        self.request = request
        self.upstream = upstream
        self.target = target  # path and query, as the upstream gets them
        self.path = target.partition("?")[0]
        self.dialect = dialect
        self.monitor = monitor
        self.limits = monitor.config.limits
        query = request.raw_path.partition("?")[2]
        name = dialect.name if dialect else UNKNOWN_DIALECT
        self.tap = monitor.open(upstream.route, name, request.headers, query=query)
        self.copy = (
            Copy(self.tap, dialect, self.path, self.limits, monitor.pacer) if dialect else None
        )

    async def pass_through(self, begun: RequestBody | None = None) -> web.StreamResponse:
        """`begun` is the body, if some of it has been gathered."""
        size = self.request.content_length
        body: Body
        if not self.request.body_exists:
            body = await (begun or self.body()).read() or None
        elif not begun and self.dialect and size is not None and size <= SMALL_BYTES:
            body = await self.read_body()  # no server can start on a part, and one write is cheaper
        else:
            body = begun or self.body()
        response = await self.send(body, forwarded_headers(self.request))
        del body  # the response may take minutes
        return await self.relay(response)

    def body(self) -> RequestBody:
        """The request's body. Ask for it once. The tap gets its copy."""
        return RequestBody(self.request, self.tap, self.copy, self.limits.request_bytes)

    async def read_body(self) -> bytes:
        return await self.body().read()

    async def send(self, body: Body, headers: Iterable[tuple[str, str]]) -> aiohttp.ClientResponse:
        method, resent = self.request.method, self.monitor.reporter.resent
        response = await self.upstream.send(method, self.target, headers, body, resent)
        self.tap.exchange.status = response.status
        return response

    def reply_to(self, response: aiohttp.ClientResponse, *also_dropped: bytes) -> RawResponse:
        """A reply with the response's status and headers, and the exchange's id."""
        headers = end_to_end(response.raw_headers, *also_dropped)
        headers.append((b"x-thinktap-id", self.tap.exchange.id.encode()))
        reply = RawResponse(response.status, response.reason, headers)
        if self.monitor.draining:
            reply.force_close()
        return reply

    def name_findings(self, reply: RawResponse) -> None:
        """Add the findings header, once the tap has finished and settled."""
        found = (f for choice in self.tap.exchange.choices for f in choice.findings)
        if names := sorted({f"{f.detector}:{f.kind}" for f in found if not f.silenced}):
            reply.raw_headers.append((b"x-thinktap-findings", ", ".join(names).encode()))

    async def relay(self, response: aiohttp.ClientResponse) -> web.StreamResponse:
        """Pass a response on unchanged, and close the tap."""
        copy = self.copy if 200 <= response.status < 300 else None
        outcome = Outcome.CANCELLED
        try:
            reply = self.reply_to(response)
            if copy:
                copy.begin_response(response.headers)
            if copy and (body := await self._held_for_findings(response, copy, reply)) is not None:
                await reply.prepare(self.request)
                await reply.write_eof(body)
                outcome = Outcome.OK
                return reply
            await reply.prepare(self.request)
            if await pump(response, reply, copy.response if copy else _ignore):
                outcome = Outcome.OK if response.status < 400 else Outcome.ERROR
                if copy:
                    copy.end_response()
                await reply.write_eof()
            else:
                outcome = Outcome.ERROR
                reply.break_off()
            return reply
        finally:
            response.close()  # stops the model; a finished connection is back in the pool already
            if copy:
                copy.flush()
            self.tap.close(outcome)

    async def _held_for_findings(
        self, response: aiohttp.ClientResponse, copy: Copy, reply: RawResponse
    ) -> bytes | None:
        """Take a whole response and check it, so that the reply can name what was found.

        This is the one place where a client waits for the watching, and not for long.
        """
        wait, tap = self.limits.findings_header_ms / 1000, self.tap
        if not wait or not tap.reading or tap.asked.stream:
            return None
        is_json = response.headers.get("content-type", "").startswith("application/json")
        if not is_json or (response.content_length or 0) > HELD_BYTES:
            return None
        body, deadline = None, time.monotonic() + wait
        with contextlib.suppress(TimeoutError, aiohttp.ClientError):
            if not response.content.is_eof():
                await tap.settled_within(wait)  # some streams are JSON too, as the request says
                if tap.asked.stream:
                    return None
                async with asyncio.timeout(deadline - time.monotonic()):
                    await response.content.wait_eof()
            body = take_buffered(response)
            copy.response(body)
            copy.end_response()
            tap.finish()
            await tap.settled_within(deadline - time.monotonic())
            self.name_findings(reply)
        return body


def _ignore(data: bytes) -> None:
    pass
