"""An upgraded connection, such as a WebSocket: bytes pass both ways as they are."""

import asyncio
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from aiohttp import web

from thinktap.core.exchange import Outcome
from thinktap.dialects.dialect import Dialect
from thinktap.ingress.http.call import HttpCall, forwarded_headers
from thinktap.upstream.aiohttp_internals import take_tails
from thinktap.watching.monitor import Monitor
from thinktap.watching.pacer import PacedWork, Pause, step_of

if TYPE_CHECKING:
    from thinktap.ingress.http.websocket import SocketCopy

_BURST_BYTES = 64 * 1024  # after so large a read, the other sockets have their turn


class _End(asyncio.Protocol):
    """Takes over one side's transport, and writes what it reads to the other's."""

    other: "_End"

    def __init__(
        self,
        former: asyncio.Protocol,
        transport: asyncio.Transport,
        copy: Callable[[bytes], None] | None,
    ) -> None:
        self.lost = asyncio.get_running_loop().create_future()
        self._former = former
        self._copy = copy
        self.transport = transport
        self.is_full = False
        transport.set_protocol(self)

    def data_received(self, data: bytes) -> None:
        if data and not self.other.transport.is_closing():
            self.other.transport.write(data)
            if self._copy:
                self._copy(data)
            if len(data) >= _BURST_BYTES:
                self.pause()
                asyncio.get_running_loop().call_soon(self.resume)

    def pause(self) -> None:
        if not self.transport.is_closing():
            self.transport.pause_reading()

    def resume(self) -> None:
        if not self.transport.is_closing() and not self.other.is_full:
            self.transport.resume_reading()

    def pause_writing(self) -> None:
        self.is_full = True
        self.other.pause()

    def resume_writing(self) -> None:
        self.is_full = False
        self.other.resume()

    def connection_lost(self, exc: Exception | None) -> None:
        self.other.transport.close()
        if not self.lost.done():
            self.lost.set_result(None)
        self._former.connection_lost(exc)


class _PacedCopy(PacedWork):
    """Keeps a socket's bytes, both ways and in order, until its `SocketCopy` has read them."""

    def __init__(self, copy: "SocketCopy", monitor: Monitor) -> None:
        super().__init__(monitor.pacer)
        self.from_client = partial(self._take, copy.from_client)
        self.from_upstream = partial(self._take, copy.from_upstream)
        self._copy = copy
        self._report = monitor.reporter.error
        self._unread = monitor.memory.hold()
        self._overloaded = False

    def close(self, outcome: Outcome) -> None:
        self._queue(step_of(partial(self._copy.close, outcome)))
        self.begin()

    def _take(self, read: Callable[[bytes], Iterator[Pause]], data: bytes) -> None:
        if self._copy.following and not self._overloaded:
            self._overloaded = not self._unread.grow(len(data))
            self._queue(self._read(read, data))
            self.begin()  # since it opens the taps, and so times them

    def _read(self, read: Callable[[bytes], Iterator[Pause]], data: bytes) -> Iterator[Pause]:
        try:
            if self._overloaded:
                self._copy.give_up("overloaded")
            yield from read(data)
        finally:
            self._unread.shrink(len(data))

    def _raised(self, error: Exception) -> None:
        self._report("dialect", error)
        self._copy.close(Outcome.ERROR)


async def tunnel(call: HttpCall, dialect: Dialect | None) -> web.StreamResponse:
    """Offer the upgrade to the upstream. The socket is watched if its `dialect` can be."""
    request, monitor = call.request, call.monitor
    offer = [("Connection", "Upgrade"), ("Upgrade", request.headers["upgrade"])]
    response = await call.send(None, forwarded_headers(request) + offer)
    server = response.connection.protocol if response.connection else None
    if response.status != 101 or server is None or not (server.transport and request.transport):
        return await call.relay(response)

    copy = None
    if dialect and dialect.websocket:
        from thinktap.ingress.http import websocket

        socket_copy = websocket.SocketCopy(
            dialect.websocket,
            lambda: monitor.open(call.upstream.route, dialect.name, request.headers),
            response.headers.get("sec-websocket-extensions", ""),
            call.limits,
            monitor.memory,
        )
        copy = _PacedCopy(socket_copy, monitor)
        call.tap.close()  # each response has a tap of its own, so an idle socket holds no drain

    accepted = [(b"Connection", b"Upgrade"), (b"Upgrade", response.headers["upgrade"].encode())]
    reply = call.reply_to(response)
    reply.raw_headers += accepted
    reply.force_close()
    await reply.prepare(request)
    reply.send_head()
    near = _End(request.protocol, request.transport, copy.from_client if copy else None)
    far = _End(server, server.transport, copy.from_upstream if copy else None)
    near.other, far.other = far, near
    for end, tail in zip((near, far), take_tails(request, server), strict=True):
        end.data_received(tail)
    try:
        await asyncio.wait([near.lost, far.lost], return_when=asyncio.FIRST_COMPLETED)
    finally:
        if copy:
            copy.close(Outcome.CANCELLED if near.lost.done() else Outcome.ERROR)
        response.close()
        call.tap.close()
    return reply
