"""The copies of one HTTP exchange's bodies, on their way to its tap."""

import re
from collections.abc import Generator, Iterator, Mapping

from thinktap.config.limits import Limits
from thinktap.core.pieces import Piece, Request
from thinktap.dialects.dialect import Dialect, Reader, UnreadableError
from thinktap.dialects.encodings import Inflater
from thinktap.dialects.history import bytes_of
from thinktap.dialects.known_start import read_after
from thinktap.watching.batcher import Batcher
from thinktap.watching.histories import LEAST_BYTES, MOST_BYTES
from thinktap.watching.pacer import LARGE_BYTES, Pacer, Pause, step_off_loop
from thinktap.watching.tap import Tap

STEP_BYTES = 64 * 1024

_BASE64 = re.compile(rb"[A-Za-z0-9+/_-]{64}")


class Copy(Batcher):
    def __init__(self, tap: Tap, dialect: Dialect, path: str, limits: Limits, pacer: Pacer) -> None:
        super().__init__(pacer)
        self.tap = tap
        self._dialect = dialect
        self._path = path
        self._limits = limits
        self._request: list[bytes] | None = []  # None once it has been given up
        self._request_hold, self._event_hold = tap.hold(), tap.hold()
        self._request_inflater: Inflater | None = None
        self._inflater: Inflater | None = None
        self._reader: Reader | None = None

    def begin_request(self, headers: Mapping[str, str]) -> None:
        try:
            self._request_inflater = self._inflater_for(headers.get("content-encoding", ""))
        except UnreadableError as error:
            self.tap.abandon(str(error))

    def request(self, data: bytes) -> None:
        if self._request is None:
            return
        if self.tap.reading and self._request_hold.grow(len(data)):
            self.tap.feed(self._gather_request(data))
        else:
            self._drop_request()

    def end_request(self) -> None:
        self.tap.feed(self._read_request())

    def begin_response(self, headers: Mapping[str, str]) -> None:
        form = headers.get("content-type", ""), headers.get("content-encoding", "")
        self.tap.feed(self._make_reader(*form))

    def end_response(self) -> None:
        """The body came whole."""
        self.flush()
        self.tap.feed(self._finish_response())

    def _inflater_for(self, coding: str) -> Inflater | None:
        return Inflater(coding, self._limits.inflated_bytes) if coding else None

    def _drop_request(self) -> None:
        """The response is still read, for its text and usage."""
        self._request = None
        self._request_hold.release()
        self.tap.skip("overloaded")

    def _gather_request(self, data: bytes) -> Iterator[None]:
        hold = self._request_hold
        try:
            for block in _blocks(data, self._request_inflater):
                if self._request is None:
                    return
                if hold.size > LARGE_BYTES and self._request and _is_inside_a_file(block):
                    block = block[:16]  # enough to end an escape that the last block began
                if not hold.grow(len(block)):
                    raise UnreadableError("overloaded")
                self._request.append(block)
                yield
        except UnreadableError as error:
            self.tap.skip(str(error))
            self._drop_request()
        hold.shrink(len(data))

    def _read_request(self) -> Iterator[Pause]:
        blocks, self._request = self._request, None
        if blocks is None:
            return

        def read() -> Request:
            return self._dialect.read_request(self._path, _joined(blocks), self._limits)

        size = self._request_hold.size
        try:
            if self._dialect.reads_turns_apart and LEAST_BYTES <= size <= MOST_BYTES:
                request, held = yield from self._read_new_end(_joined(blocks))
            else:
                request, held = (yield from step_off_loop(size, read)), 0
        except UnreadableError as error:
            return self.tap.skip(str(error))
        finally:
            self._request_hold.release()
        self.tap.request(request, held)

    def _read_new_end(self, body: bytes) -> Generator[Pause, None, tuple[Request, int]]:
        """The request, and about how many bytes it holds, where its start tells."""
        histories, caller, size = self.tap.histories, self.tap.caller, len(body)
        known, fits = histories.find(caller, body), size <= self._limits.history_chars
        if known and fits:  # or all of it must be fitted anew
            size -= len(known.data)
        asked = self._dialect, self._path, body, self._limits
        request, start = yield from step_off_loop(size, read_after, known, *asked)
        if start is None:
            return request, 0
        self.tap.known_steps = histories.keep(caller, start, known, len(body))
        rest = request.messages[:1] + request.messages[len(start.messages) :]
        return request, start.size + bytes_of(rest) if fits else 0

    def _make_reader(self, content_type: str, coding: str) -> Iterator[None]:
        """In its turn, so that the request is read even if the response cannot be."""
        self._inflater = self._inflater_for(coding)
        media_type = content_type.partition(";")[0].strip().lower()
        self._reader = self._dialect.reader(self._path, media_type, self._limits)
        yield

    def pieces_of(self, parts: list[bytes]) -> Iterator[Piece | Pause]:
        reader, unended = self._reader, self._event_hold  # about what the reader holds of an event
        assert reader is not None
        for block in _blocks(_joined(parts), self._inflater):
            pieces = yield from step_off_loop(unended.size, reader.feed, block)
            if pieces or reader.between_events:
                unended.release()
            if not reader.between_events and not unended.grow(len(block)):
                self._reader = None
                unended.release()
                raise UnreadableError("overloaded")
            yield from pieces
            yield None

    def _finish_response(self) -> Iterator[Piece | Pause]:
        reader, self._reader = self._reader, None
        assert reader is not None
        pieces = yield from step_off_loop(self._event_hold.size, reader.finish)
        del reader
        yield from pieces
        self._event_hold.release()


def _joined(blocks: list[bytes]) -> bytes:
    body = b"".join(blocks)
    blocks.clear()
    return body


def _blocks(data: bytes, inflater: Inflater | None) -> Iterator[bytes]:
    if inflater:
        return inflater.feed(data)
    return (data[start : start + STEP_BYTES] for start in range(0, len(data), STEP_BYTES))


def _is_inside_a_file(block: bytes) -> bool:
    """Whether a block of JSON is all base64: an image, which would only be slow to parse."""
    if len(block) < 4096 or not _BASE64.match(block):
        return False
    return block.isascii() and not any(mark in block for mark in (b'"', b"\\", b" ", b","))
