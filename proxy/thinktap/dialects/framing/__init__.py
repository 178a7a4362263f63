"""Ways in which a response body is cut into JSON events: one module each, free of I/O."""

from typing import Protocol

from thinktap.dialects.framing.aws import AwsEventStream
from thinktap.dialects.framing.json_array import JsonArray
from thinktap.dialects.framing.json_lines import JsonLines
from thinktap.dialects.framing.sse import ServerSentEvents


class Framer(Protocol):
    """Cuts bytes, split anywhere, into payloads. It never raises."""

    fault: str  # why it can go no further, once that is so
    failed: bool  # the framing itself has carried an error

    @property
    def between_events(self) -> bool: ...

    def feed(self, data: bytes) -> list[bytes]: ...

    def finish(self) -> list[bytes]:
        """The last payload, if nothing but its terminator may be missing."""


def framer_for(first_byte: int, limit: int) -> Framer:
    """Each framing begins in its own way, which is surer than a `Content-Type`."""
    if first_byte == ord("{"):
        return JsonLines(limit)
    if first_byte == ord("["):
        return JsonArray(limit)
    if first_byte <= 1:  # the top byte of a frame's length
        return AwsEventStream(limit)
    return ServerSentEvents(limit)
