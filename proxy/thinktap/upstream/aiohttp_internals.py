"""All use of aiohttp's private names, which is why its version is pinned so narrowly.

Its public client and server merge, re-encode and add headers, and wake a task for each event.
"""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterable, Callable, Iterable

import aiohttp
from aiohttp import HttpVersion11, web
from aiohttp.client_proto import ResponseHandler
from aiohttp.helpers import TimerNoop
from aiohttp.http import StreamWriter
from aiohttp.streams import StreamReader

from thinktap.upstream.errors import RefusedError

MOST_HEADERS = 1024
SLICE_BYTES = 256 * 1024  # more in one write would be copied, and wait in the transport


class RawResponse(web.StreamResponse):
    """A response with exactly these header bytes, and only the framing that its body needs.

    The head leaves with the first write, or at `send_head`.
    """

    def __init__(
        self, status: int, reason: str | None, headers: Iterable[tuple[bytes, bytes]]
    ) -> None:
        super().__init__(status=status, reason=reason)
        self.raw_headers = list(headers)

    @property
    def writer(self) -> StreamWriter:
        assert isinstance(self._payload_writer, StreamWriter)
        return self._payload_writer

    def send_head(self) -> None:
        self.writer.send_headers()

    def break_off(self) -> None:
        """End without the body's proper ending, so that the client sees that it broke."""
        self.send_head()
        if transport := self.writer.transport:
            transport.close()
        self.force_close()

    async def _prepare_headers(self) -> None:
        assert self._req is not None
        modern = self._req.version >= HttpVersion11
        keep_alive = self._req.keep_alive and self._keep_alive is not False
        sized = any(name.lower() == b"content-length" for name, _ in self.raw_headers)
        if not (sized or self._must_be_empty_body):
            if modern:
                self.writer.enable_chunking()
                self.raw_headers.append((b"Transfer-Encoding", b"chunked"))
            else:
                keep_alive = False
        if keep_alive != modern and self.status != 101:
            self.raw_headers.append((b"Connection", b"keep-alive" if keep_alive else b"close"))
        self._keep_alive = keep_alive

    async def _write_headers(self) -> None:
        assert self._req is not None
        reason = self.reason.encode(errors="surrogateescape")
        lines = [b"HTTP/%d.%d %d %b" % (*self._req.version, self.status, reason)]
        lines += [b"%b: %b" % header for header in self.raw_headers]
        self.writer._headers_buf = b"\r\n".join(lines) + b"\r\n\r\n"


class _Pushing(StreamReader):
    """A reader that keeps nothing, and runs no Python of its own for a chunk.

    It can add no slot, so `feed_data` is another name for `_buffer`, which holds the receiver.
    """

    __slots__ = ()
    feed_data = StreamReader.__dict__["_buffer"]
    begin_http_chunk_receiving = end_http_chunk_receiving = tuple  # type: ignore[assignment]


def take_buffered(response: aiohttp.ClientResponse) -> bytes:
    """What has come of the body, even where an error came after it and `read` would raise."""
    reader = response.content
    if reader.exception() is None:
        return reader.read_nowait()
    data = b"".join(reader._buffer)
    reader._buffer.clear()
    return data


async def read_some(response: aiohttp.ClientResponse) -> bytes:
    """Like `readany`, but `wake` ends its wait, and an error comes after the bytes before it."""
    reader = response.content
    if not (reader.is_eof() or reader._buffer or reader.exception()):
        reader._waiter = asyncio.get_running_loop().create_future()
        with contextlib.suppress(Exception):  # the reader keeps it
            await reader._waiter
    return take_buffered(response) or reader.read_nowait()


def is_awaited(response: aiohttp.ClientResponse) -> bool:
    return not response.content.is_eof() and response.content._waiter is not None


def wake(response: aiohttp.ClientResponse) -> None:
    """End a wait for more of the body."""
    reader = response.content
    waiter, reader._waiter = reader._waiter, None
    if waiter and not waiter.done():
        waiter.set_result(None)


async def pump(
    response: aiohttp.ClientResponse, reply: RawResponse, copy: Callable[[bytes], None]
) -> bool:
    """Forward the body, copying each part afterwards. False if the upstream broke off.

    Waking a task for each event costs as much as the sockets do. So aiohttp's parser hands each
    part straight to the client's transport, and the task wakes only for back-pressure and the end.
    """
    reader, writer = response.content, reply.writer
    client, transport, chunked = writer.protocol, writer.transport, writer.chunked
    if transport is None:
        raise ConnectionResetError
    reply.send_head()
    write, is_closing = transport.write, transport.is_closing
    upstream = response.connection.protocol if response.connection else None

    # The loop would read megabytes from one socket before it served the next. A pause of aiohttp's
    # own may be left pending in its parser, so then the first part pauses too, and is resumed.
    burst = SLICE_BYTES if upstream is not None and upstream._reading_paused else 0

    def forward(data: bytes, _: int = 0) -> None:
        nonlocal burst
        if not (size := len(data)):  # aiohttp's Python parser may give the size that it hoped for
            return
        if not is_closing():
            write(b"%x\r\n%b\r\n" % (size, data) if chunked else data)
            burst += size
            must_wait = client._paused or burst >= SLICE_BYTES
            # Only from within the parser, which would otherwise stop in its next read, unnoticed.
            # At its end the connection is back in the pool, where nothing would resume it.
            pauses = must_wait and isinstance(reader, _Pushing) and not reader.is_eof()
            if pauses and upstream is not None:  # it is false while its queue is empty
                burst = 0
                upstream.pause_reading()
                wake(response)
        copy(data)

    # Taking bytes can let the parser go on, which brings more.
    while data := take_buffered(response):
        forward(data)
    if upstream is not None and not reader.is_eof():
        reader.__class__ = _Pushing
        reader._buffer = forward  # type: ignore[assignment]
        try:
            while not reader.is_eof() and reader.exception() is None:
                if upstream._reading_paused:
                    await writer.drain()
                    if not reader.is_eof():
                        upstream.resume_reading()
                else:
                    reader._waiter = asyncio.get_running_loop().create_future()
                    with contextlib.suppress(Exception):  # the reader keeps it
                        await reader._waiter
        finally:
            reader._buffer = lambda *_: None  # type: ignore[assignment]  # drops what comes
        if was_reset(response, upstream):
            return False
    return reader.is_eof()


def was_reset(response: aiohttp.ClientResponse, protocol: ResponseHandler) -> bool:
    """Whether a body that a close ends was ended by a reset, which aiohttp takes for the same."""
    unframed = response.content_length is None and "Transfer-Encoding" not in response.headers
    return unframed and isinstance(protocol.exception(), OSError)


def was_used(connection: aiohttp.connector.Connection) -> bool:
    """Whether a connection comes from the pool, and is not a fresh one."""
    return connection.protocol is not None and connection.protocol._parser is not None


async def request(
    connection: aiohttp.connector.Connection,
    origin: aiohttp.RequestInfo,
    head: bytes,
    body: bytes | AsyncIterable[bytes],
    *,
    chunked: bool,
    silence_seconds: float | None,
    header_bytes: int,
) -> aiohttp.ClientResponse:
    """Send exactly this head and body, and return at the response's head."""
    protocol, loop, writing = connection.protocol, asyncio.get_running_loop(), None
    assert protocol is not None
    protocol.set_response_params(
        skip_payload=head.startswith(b"HEAD "),
        read_until_eof=True,
        auto_decompress=False,
        read_timeout=silence_seconds,
        max_line_size=header_bytes,
        max_field_size=header_bytes,
        max_headers=MOST_HEADERS,
    )
    writer = StreamWriter(protocol, loop)
    writer.chunked, writer._headers_buf = chunked, head
    if isinstance(body, bytes) and len(body) <= SLICE_BYTES:
        await writer.write(body, drain=False)
        protocol.start_timeout()
    else:
        writer.send_headers()
        writing = asyncio.create_task(_write_parts(protocol, writer, body))
    response = aiohttp.ClientResponse(
        head.partition(b" ")[0].decode(),
        origin.url,
        writer=writing,
        continue100=None,
        timer=TimerNoop(),
        request_info=origin,
        traces=[],
        loop=loop,
        session=None,  # type: ignore[arg-type]
        stream_writer=writer,
    )
    try:
        return await response.start(connection)
    except BaseException:
        response.close()
        raise


async def _write_parts(
    protocol: ResponseHandler, writer: StreamWriter, body: bytes | AsyncIterable[bytes]
) -> None:
    async def write(data: bytes) -> None:
        for at in range(0, len(data), SLICE_BYTES):
            await writer.write(data[at : at + SLICE_BYTES])

    whole = False
    try:
        if isinstance(body, bytes):
            await write(body)
        else:
            async for part in body:
                await write(part)
        await writer.write_eof()
        protocol.start_timeout()
        whole = True
    except RefusedError as refusal:
        protocol.set_exception(refusal)
    except OSError:
        pass  # one side has closed, and its reader will say so
    finally:
        if not whole:
            protocol.force_close()


def take_tails(request: web.BaseRequest, server: ResponseHandler) -> tuple[bytes, bytes]:
    """What the client and the server each sent after the head of an upgrade."""
    tails = request.protocol._message_tail, server._tail
    request.protocol._message_tail = server._tail = b""
    return tails


def limit_headers(server: web.Server, most: int) -> None:
    """For the connections that come from now on."""
    server._kwargs.update(max_line_size=most, max_field_size=most)


def has_unsent_bytes(server: web.Server) -> bool:
    return any(transport.get_write_buffer_size() for transport in server._connections.values())


class PairedConnector(aiohttp.BaseConnector):
    """Connects to a server through a pair of sockets, which no other process can reach."""

    def __init__(self, server: web.Server) -> None:
        super().__init__(force_close=True)
        self._server = server

    async def _create_connection(self, *_: object, **__: object) -> ResponseHandler:
        near, far = socket.socketpair()
        await self._loop.connect_accepted_socket(self._server, far)
        return (await self._loop.create_connection(self._factory, sock=near))[1]
