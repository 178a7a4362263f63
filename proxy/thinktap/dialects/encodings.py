"""Inflates the copy of a compressed body. The bytes that the client gets are never touched."""

import sys
import zlib
from collections.abc import Callable, Iterator

import brotli

from thinktap.dialects.dialect import UnreadableError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

BLOCK_BYTES = 64 * 1024
MOST_CODINGS = 4
_SLICE_BYTES = 16 * 1024  # a decompressor copies its unread input at each step
_ZSTD_WINDOW_LOG = 25  # RFC 9659 allows HTTP only 8 MiB; this leaves room for the careless

Stage = Callable[[bytes], Iterator[bytes]]


class _Zlib:
    """gzip, member after member, and deflate with or without the zlib wrapper it should have."""

    def __init__(self) -> None:
        self._stream: zlib._Decompress | None = None
        self._head = b""

    def __call__(self, data: bytes) -> Iterator[bytes]:
        while True:
            if self._stream is None:
                data = self._head + data
                self._head = data if len(data) < 2 else b""
                if len(data) < 2:
                    return
                wrapped = data[0] & 0x0F == 8 and int.from_bytes(data[:2]) % 31 == 0
                bits = 31 if data[:2] == b"\x1f\x8b" else 15 if wrapped else -15
                self._stream = zlib.decompressobj(bits)
            block = self._stream.decompress(data, BLOCK_BYTES)
            data = self._stream.unconsumed_tail
            if self._stream.eof:
                data, self._stream = self._stream.unused_data, None
            yield block
            if not data and len(block) < BLOCK_BYTES:
                return


class _Brotli:
    def __init__(self) -> None:
        self._stream = brotli.Decompressor()

    def __call__(self, data: bytes) -> Iterator[bytes]:
        while True:
            block = self._stream.process(data, output_buffer_limit=BLOCK_BYTES // 4)
            data = b""
            yield block
            if self._stream.is_finished() or (not block and self._stream.can_accept_more_data()):
                return


class _Zstd:
    def __init__(self) -> None:
        self._stream: zstd.ZstdDecompressor | None = None

    def __call__(self, data: bytes) -> Iterator[bytes]:
        while data or (self._stream and not self._stream.needs_input):
            if self._stream is None:
                window = {int(zstd.DecompressionParameter.window_log_max): _ZSTD_WINDOW_LOG}
                self._stream = zstd.ZstdDecompressor(options=window)
            block = self._stream.decompress(data, BLOCK_BYTES)
            data = b""
            if self._stream.eof:
                data, self._stream = self._stream.unused_data, None
            yield block


_STAGES: dict[str, Callable[[], Stage]] = {
    "gzip": _Zlib,
    "x-gzip": _Zlib,
    "deflate": _Zlib,
    "br": _Brotli,
    "zstd": _Zstd,
}


class Inflater:
    """Undoes a `Content-Encoding` as its bytes come.

    The work is linear in the output, of which each coding may give `limit` bytes. It holds one
    block and each coding's window: 32 KiB for gzip, up to 16 MiB for br and 32 MiB for zstd.
    """

    def __init__(self, content_encoding: str, limit: int) -> None:
        names = [name.strip() for name in reversed(content_encoding.lower().split(","))]
        names = [name for name in names if name not in ("", "identity")]
        if len(names) > MOST_CODINGS or not _STAGES.keys() >= set(names):
            raise UnreadableError("unknown_encoding")
        self._stages = [_STAGES[name]() for name in names]
        self._room = [limit] * len(names)

    def feed(self, data: bytes) -> Iterator[bytes]:
        """Yield blocks as they are asked for. Take them all before feeding more.

        Under stacked codings a block may be empty: work was done that gave no text yet.
        """
        try:
            yield from self._through(0, data)
        except (zlib.error, brotli.error, zstd.ZstdError):
            raise UnreadableError("bad_encoding") from None

    def _through(self, stage: int, data: bytes) -> Iterator[bytes]:
        if stage == len(self._stages):
            for at in range(0, len(data), BLOCK_BYTES):
                yield data[at : at + BLOCK_BYTES]
            return
        for at in range(0, len(data), _SLICE_BYTES):
            for block in self._stages[stage](data[at : at + _SLICE_BYTES]):
                self._room[stage] -= len(block)
                if self._room[stage] < 0:
                    raise UnreadableError("inflated_too_large")
                yield from self._through(stage + 1, block)
            if stage:
                yield b""
