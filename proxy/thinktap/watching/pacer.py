"""Shares the event loop between the relay and the watching, in the relay's favour."""

import asyncio
from collections import OrderedDict, deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from time import perf_counter, thread_time
from typing import Any, TypeVar

# Of watching, before the sockets are served again. Between these it is half as long as the relay's
# own turn, so that a busy relay does not starve it.
TURN_SECONDS, LONGEST_TURN_SECONDS = 0.001, 0.005
# Work that nobody waits for is gathered so long, or for so many exchanges. Done in a row, with the
# processor's caches warm, it costs less. A larger round would make a busy worker look behind.
ROUND_SECONDS, ROUND_COUNT = 0.2, 16
OVERTAKING_SECONDS = 0.05  # awaited work goes ahead of the rest, until that has waited so long
BATCH_SECONDS = 0.5  # that a stream's copy may wait, so that it is read many events at a time
LARGE_BYTES = 256 * 1024  # parsing more than this would take the loop for milliseconds
# The watching is behind when so many have waited so long; a few large ones hold up no other.
BEHIND_COUNT, BEHIND_SECONDS = 8, 0.5
GIVE_UP_SECONDS = 3.0  # after which a stream that is still coming is no longer read

_T = TypeVar("_T")
_THREAD = ThreadPoolExecutor(1, "reading")  # one, so that one parsed copy exists at a time
_reading_seconds = 0.0  # that thread's CPU time, as of its last job

Pause = asyncio.Future[Any] | None  # work may stop at a None, and must wait for a future


def work_time() -> float:
    """The clock for lateness: the CPU time of the loop, which asks, and of the reading thread.

    So nothing is made late by a stalled machine, or by a store that writes what it has missed.
    """
    return thread_time() + _reading_seconds


def _on_reading_thread(work: Callable[..., _T], *arguments: object) -> asyncio.Future[_T]:
    def timed() -> _T:
        global _reading_seconds
        try:
            return work(*arguments)
        finally:
            _reading_seconds = thread_time()

    return asyncio.get_running_loop().run_in_executor(_THREAD, timed)


async def off_loop(size: int, work: Callable[..., _T], *arguments: object) -> _T:
    """Do `work` on `size` bytes: at once if they are few, or else on a thread."""
    if size <= LARGE_BYTES:
        return work(*arguments)
    return await _on_reading_thread(work, *arguments)


def step_off_loop(
    size: int, work: Callable[..., _T], *arguments: object
) -> Generator[Pause, None, _T]:
    """`off_loop` as a step of paced work, for `yield from`."""
    if size <= LARGE_BYTES:
        return work(*arguments)
    working = _on_reading_thread(work, *arguments)
    yield working
    return working.result()


def step_of(call: Callable[[], None]) -> Iterator[None]:
    call()
    yield


class Pacer:
    """Runs work in rounds, and a little of a round in each turn of the loop."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._deferred: dict[PacedWork, None] = {}
        self._ready: OrderedDict[PacedWork, None] = OrderedDict()
        self._running = self._gathering = False
        self._waiting_since = 0.0
        self._batched: list[Callable[[], None]] = []
        self.unsettled: OrderedDict[PacedWork, float] = OrderedDict()  # begun, and since when

    @property
    def behind(self) -> bool:
        if len(self.unsettled) < BEHIND_COUNT:
            return False
        since = next(islice(self.unsettled.values(), BEHIND_COUNT - 1, None))
        return work_time() - since > BEHIND_SECONDS

    def defer(self, work: "PacedWork") -> None:
        """Begin it with the next round, which is now if there has been none lately."""
        self._deferred[work] = None
        if not self._gathering:
            self._next_round()
        elif len(self._deferred) >= ROUND_COUNT:
            self.begin_round()

    def begin(self, work: "PacedWork") -> None:
        """Begin it ahead of its round, after the work that has begun."""
        if work in self._deferred:
            del self._deferred[work]
            self.unsettled[work] = work_time()
            self.resume(work)

    def hurry(self, work: "PacedWork") -> None:
        """Begin it ahead of all else, unless that has waited so long that it could starve."""
        self.begin(work)
        if work in self._ready and len(self._ready) > 1:
            oldest = next(iter(self.unsettled.values()))
            if work_time() - oldest < OVERTAKING_SECONDS:
                self._ready.move_to_end(work, last=False)

    def begin_round(self) -> list["PacedWork"]:
        """Begin all that has been deferred, and return it."""
        begun = list(self._deferred)
        self._deferred.clear()
        self.unsettled.update(dict.fromkeys(begun, work_time()))
        for work in begun:
            self.resume(work)
        return begun

    def resume(self, work: "PacedWork") -> None:
        self._ready[work] = None
        if not self._running:
            self._running = True
            self._await_turn()

    def catch_up(self, work: "PacedWork") -> None:
        """Give it a turn now, if it is next."""
        if next(iter(self._ready), None) is work:
            del self._ready[work]
            if not work.work(perf_counter() + TURN_SECONDS):
                self._ready[work] = None

    def later(self, flush: Callable[[], None]) -> None:
        """Call `flush` within `BATCH_SECONDS`. One timer serves all streams."""
        if not self._batched:
            self._loop.call_later(BATCH_SECONDS, self._flush)
        self._batched.append(flush)

    def _flush(self) -> None:
        batched, self._batched = self._batched, []
        for flush in batched:
            flush()

    def _next_round(self) -> None:
        self._gathering = bool(self.begin_round())
        if self._gathering:
            self._loop.call_later(ROUND_SECONDS, self._next_round)

    def _await_turn(self) -> None:
        self._waiting_since = perf_counter()
        self._loop.call_soon(self._turn)

    def _turn(self) -> None:
        now = perf_counter()
        share = (now - self._waiting_since) / 2
        deadline = now + min(max(share, TURN_SECONDS), LONGEST_TURN_SECONDS)
        try:
            self._run(deadline)
        finally:
            self._running = bool(self._ready)
            if self._running:
                self._await_turn()

    def _run(self, deadline: float) -> None:
        ready, is_first = self._ready, True
        while ready and perf_counter() < deadline:
            work, _ = ready.popitem(last=False)
            if not work.work(deadline):
                ready[work] = None
                ready.move_to_end(work, last=is_first)  # only a whole turn costs it its place
            is_first = False


class PacedWork:
    """Takes steps at once and works through them later, in order, as the pacer allows.

    They wait for a round, unless something awaits them or follows their progress.
    """

    def __init__(self, pacer: Pacer) -> None:
        self.on_progress: Callable[[], None] | None = None  # after each spell of work
        self._pacer = pacer
        self._backlog: deque[Iterator[Pause]] = deque()
        self._waiters: list[asyncio.Future[None]] = []

    def begin(self) -> None:
        """Let what has been queued wait for no round."""
        self._pacer.begin(self)

    async def settled(self) -> None:
        """Wait until all that has been queued is done."""
        if self._backlog:
            self._pacer.hurry(self)
            self._waiters.append(asyncio.get_running_loop().create_future())
            await self._waiters[-1]

    async def settled_within(self, seconds: float) -> None:
        """The same for a client who waits, or `TimeoutError`. When idle, it needs no timer."""
        self._pacer.hurry(self)
        self._pacer.catch_up(self)
        if self._backlog:
            async with asyncio.timeout(seconds):
                await self.settled()

    def work(self, deadline: float) -> bool:
        """The pacer's call: work until a `perf_counter` deadline. False if there is more to do."""
        backlog = self._backlog
        while backlog and perf_counter() < deadline:
            try:
                for pause in backlog[0]:
                    if pause is not None:
                        pause.add_done_callback(lambda _: self._pacer.resume(self))
                        return True
                    if perf_counter() > deadline:
                        break
                else:
                    backlog.popleft()
            except Exception as error:
                self._raised(error)
        done = not backlog
        if done:
            self._pacer.unsettled.pop(self, None)
            while self._waiters:
                if not (waiter := self._waiters.pop()).done():
                    waiter.set_result(None)
        if self.on_progress is not None:
            asyncio.get_running_loop().call_soon(self.on_progress)
        return done

    @property
    def _overdue(self) -> bool:
        """Whether more work would only add to a queue that is not going down."""
        since = self._pacer.unsettled.get(self)
        return since is not None and self._pacer.behind and work_time() - since > GIVE_UP_SECONDS

    def _queue(self, steps: Iterator[Pause]) -> None:
        self._backlog.append(steps)
        if len(self._backlog) == 1:
            self._pacer.defer(self)
        if self.on_progress:
            self._pacer.hurry(self)

    def _raised(self, error: Exception) -> None:
        """A step failed. Those after it still run."""
        raise NotImplementedError


class PacedCalls(PacedWork):
    """Makes plain calls in order: after the work that has begun, or when a round is full."""

    def __init__(self, pacer: Pacer, on_error: Callable[[Exception], None]) -> None:
        super().__init__(pacer)
        self._on_error = on_error

    def add(self, call: Callable[[], None]) -> None:
        self._queue(step_of(call))
        self.begin()
        # It has one place in the queue, and those who add to it have one each.
        if len(self._backlog) >= ROUND_COUNT:
            self.work(perf_counter() + LONGEST_TURN_SECONDS)

    def _raised(self, error: Exception) -> None:
        self._on_error(error)
