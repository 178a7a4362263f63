"""The text of one channel, kept once for all who read it."""

import zlib

_WIDEST = 4  # bytes a character
_CHUNK_BYTES = 8192
_CHUNKS_AT_ONCE = 4  # about a millisecond


class TextBuffer:
    """A growing text, held as UTF-8: a string doubles in size with its first `≈`.

    Appending costs O(1) a character. Reading it whole decodes it once until more comes.
    """

    def __init__(self) -> None:
        self._packed: list[bytes] = []  # the chunks before `_data`, compressed
        self._data = bytearray()
        self._chars = 0
        self._text: str | None = ""
        self._was_read = False

    def append(self, text: str) -> None:
        self._data += text.encode("utf-8", "surrogatepass")
        self._chars += len(text)
        self._text = None

    def pack(self) -> None:
        """Compress all but the end, unless somebody reads the whole as it grows."""
        data = self._data
        whole = min(len(data) // _CHUNK_BYTES, _CHUNKS_AT_ONCE) * _CHUNK_BYTES
        if whole and not self._was_read:
            starts = range(0, whole, _CHUNK_BYTES)
            self._packed += [zlib.compress(data[at : at + _CHUNK_BYTES]) for at in starts]
            self._data = data[whole:]

    def read(self) -> str:
        if self._text is None:
            if self._packed:
                self._data[:0] = b"".join(map(zlib.decompress, self._packed))
                self._packed = []
            self._text, self._was_read = self._data.decode("utf-8", "surrogatepass"), True
        return self._text

    def ending(self, chars: int) -> str:
        """The last `chars` characters."""
        data, start = self._last(chars)
        return data[start:].decode("utf-8", "surrogatepass")[-chars:]

    def may_repeat(self, chars: int, within: int) -> bool:
        """False only if the last `chars` characters occur just once in the last `within`."""
        data, start = self._last(within)
        return data.find(data[-chars:], start, -1) >= 0

    def _last(self, chars: int) -> tuple[bytes | bytearray, int]:
        """Bytes that end in the last `chars`, and where a character starts that is no later."""
        data: bytes | bytearray = self._data
        surplus = len(self._packed) * _CHUNK_BYTES + len(data) - self._chars
        size = min(_WIDEST * chars, chars + surplus)
        if self._packed and (missing := size + _WIDEST - len(data)) > 0:
            chunks = self._packed[-missing // _CHUNK_BYTES :]
            data = b"".join([*map(zlib.decompress, chunks), data])
        start = max(len(data) - size, 0)
        while start and data[start] & 0xC0 == 0x80:
            start -= 1
        return data, start
