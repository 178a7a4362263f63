"""One JSON object a line, or one whole object over any number of lines."""


class JsonLines:
    """The first line tells which. O(1) a byte; holds one object, up to `limit` bytes."""

    def __init__(self, limit: int) -> None:
        self.fault = ""
        self.failed = False
        self._limit = limit
        self._held = bytearray()
        self._by_line: bool | None = None

    @property
    def between_events(self) -> bool:
        return not self._held

    def feed(self, data: bytes) -> list[bytes]:
        lines: list[bytes] = []
        if self._by_line is not False and b"\n" in data:
            data = bytes(self._held) + data
            self._held.clear()
            if self._by_line is None:
                self._by_line = data[: data.index(b"\n")].rstrip().endswith(b"}")
            if self._by_line:
                *lines, data = data.split(b"\n")
        if len(self._held) + len(data) > self._limit:
            self.fault = "event_too_large"
        else:
            self._held += data
        return [line for line in lines if line.strip()]

    def finish(self) -> list[bytes]:
        rest = bytes(self._held).strip()
        return [rest] if rest else []
