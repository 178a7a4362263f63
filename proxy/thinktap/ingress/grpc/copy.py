"""The copies of one exchange's gRPC messages, on their way to its tap."""

from collections.abc import Iterator

from thinktap.core.exchange import UNKNOWN_DIALECT, Outcome
from thinktap.core.pieces import Piece
from thinktap.dialects.grpc.reader import MessageReader
from thinktap.watching.batcher import Batcher
from thinktap.watching.memory import Hold
from thinktap.watching.pacer import LARGE_BYTES, Pacer, Pause, step_off_loop
from thinktap.watching.tap import Tap

CUTTING_BATCH_BYTES = 512  # what waits here is generated for nothing, if it is a loop


class MessageCopy(Batcher):
    """With no reader, the exchange is only counted."""

    def __init__(self, tap: Tap, reader: MessageReader | None, pacer: Pacer) -> None:
        if tap.on_progress:
            self.batch_bytes = CUTTING_BATCH_BYTES
        super().__init__(pacer)
        self.tap = tap
        self.answered = False
        self._reader = reader
        self._asked = False

    @property
    def taps(self) -> list[Tap]:
        """All that would be lost with the call."""
        return [self.tap]

    def request(self, data: bytes) -> None:
        if self._reader and self.tap.reading and not self._asked:
            self._asked = True
            hold = self.tap.hold()
            if hold.grow(len(data)):
                self.tap.feed(self._read_request(self._reader, data, hold))
            else:
                self.tap.skip("overloaded")

    def response(self, data: bytes) -> None:
        self.answered = True
        if self._reader:
            super().response(data)

    def disown(self) -> None:
        """No text was asked for after all, so the exchange is only counted."""
        self.tap.exchange.dialect = UNKNOWN_DIALECT
        self.tap.watched = self.tap.reading = False

    def close(self, outcome: Outcome) -> None:
        self.flush()
        self.read([], [])  # even with no response, the request may have been unreadable
        self.tap.on_progress = None
        self.tap.close(outcome)

    def pieces_of(self, parts: list[bytes]) -> Iterator[Piece | Pause]:
        if self._reader:
            pieces, size = self._reader.feed(parts), sum(map(len, parts))
            is_large = size > LARGE_BYTES
            yield from (yield from step_off_loop(size, list, pieces)) if is_large else pieces

    def _read_request(self, reader: MessageReader, data: bytes, hold: Hold) -> Iterator[Pause]:
        request = yield from step_off_loop(len(data), reader.request, data)
        hold.release()
        if request:
            self.tap.request(request)
        else:
            self.disown()
