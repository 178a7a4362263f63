"""The one account of the bytes that are held for watching and acting, by any way in."""

from collections.abc import Callable

_FREE_TIMES = 32


class Memory:
    """Used only on the monitor's loop."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.used = 0
        self.make_room: Callable[[], None] = lambda: None  # drops what is only kept for speed

    @property
    def is_tight(self) -> bool:
        """Whether copies should be read at once, to free them."""
        return self.used > self.limit / 4

    def hold(self) -> "Hold":
        return Hold(self)


class Hold:
    """A share of the account. Who is refused more gives up a copy, and never a client's bytes."""

    __slots__ = ("_memory", "size")

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self.size = 0

    def grow(self, size: int) -> bool:
        """The larger it is, the more it must leave free: for small holds, and for parsing it."""
        memory = self._memory
        left_free = min(_FREE_TIMES * (self.size + size), memory.limit // 2)
        most = memory.limit - size - left_free
        if size and memory.used > most:
            memory.make_room()
            if memory.used > most:
                return False
        self.overdraw(size)
        return True

    def overdraw(self, size: int) -> None:
        """Count what cannot be given up, so that others give way."""
        self._memory.used += size
        self.size += size

    def shrink(self, size: int) -> None:
        size = min(size, self.size)
        self._memory.used -= size
        self.size -= size

    def release(self) -> None:
        self._memory.used -= self.size
        self.size = 0
