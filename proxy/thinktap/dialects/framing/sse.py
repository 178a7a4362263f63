"""Server-sent events, as the WHATWG HTML standard defines them."""


class ServerSentEvents:
    """Gives each event's data. O(1) a byte; holds one unfinished event, up to `limit` bytes."""

    def __init__(self, limit: int) -> None:
        self.fault = ""
        self.failed = False
        self._limit = limit
        self._held = bytearray()
        self._after_cr = False

    @property
    def between_events(self) -> bool:
        return not self._held

    def feed(self, data: bytes) -> list[bytes]:
        if self._after_cr or b"\r" in data:
            data = self._with_plain_newlines(data)
        held = self._held
        if held:
            if b"\n\n" not in data and not (data[:1] == b"\n" and held[-1] == 10):
                self._hold(data)
                return []
            data = bytes(held) + data
            held.clear()
        events = data.split(b"\n\n")
        if rest := events.pop().lstrip(b"\n"):
            self._hold(rest)
        payloads = [
            event[6:] if event[:6] == b"data: " and 10 not in event else self._data_of(event)
            for event in events
        ]
        return payloads if all(payloads) else [payload for payload in payloads if payload]

    def finish(self) -> list[bytes]:
        payload = self._data_of(bytes(self._held))
        return [payload] if payload else []

    def _with_plain_newlines(self, data: bytes) -> bytes:
        plain = data.removeprefix(b"\n") if self._after_cr else data
        if data:
            self._after_cr = data[-1] == 13
        return plain.replace(b"\r\n", b"\n").replace(b"\r", b"\n")

    def _hold(self, data: bytes) -> None:
        if len(self._held) + len(data) > self._limit:
            self.fault = "event_too_large"
        else:
            self._held += data

    def _data_of(self, event: bytes) -> bytes:
        lines = []
        for line in event.split(b"\n"):
            field, _, value = line.partition(b":")
            if field == b"data":
                lines.append(value.removeprefix(b" "))
            elif field == b"error" or (field == b"event" and value.strip() == b"error"):
                self.failed = True  # llama.cpp has sent `error:` as a field of its own
        return b"\n".join(lines)
