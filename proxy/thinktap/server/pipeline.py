"""The monitor, and all that a finished exchange goes to."""

import asyncio
from contextlib import ExitStack

from thinktap.config import Config
from thinktap.config.secret import secret_of
from thinktap.core.cancelling import cancel_all
from thinktap.core.sink import Sink
from thinktap.deep.dispatcher import Dispatcher
from thinktap.server.sharing import StoreSync
from thinktap.store import open_store
from thinktap.store.counter import ExchangeCounter
from thinktap.store.secret import share_secret
from thinktap.store.writer import StoreWriter
from thinktap.telemetry.reporter import Reporter
from thinktap.watching.monitor import Monitor

_CATCH_UP_SECONDS = 1


class Pipeline:
    """Made on the running loop. Of several processes, only the `first` runs a local worker.

    It also upgrades an older release's exchanges, as does any other that `upgrades`.
    """

    def __init__(self, config: Config, *, first: bool = True, upgrades: bool = False) -> None:
        self.reporter = Reporter(config)
        secret_of(config)  # read now, and not while a request waits
        self._sharing = asyncio.create_task(share_secret(config, self.reporter.error))
        self.store = open_store(config)
        self.writer = StoreWriter(self.store, config, self.reporter.error)
        self.counter = ExchangeCounter(self.store.ledger, config, self.reporter.news)
        self.dispatcher = Dispatcher(config, self.store, self.reporter, first, self.counter)
        # The queue is ahead of the store, which must see the checks that it marks as pending.
        # The counts must not, so they are ahead of both.
        sinks: dict[str, Sink] = {
            "counts": self.counter,
            "queue": self.dispatcher,
            "store": self.writer,
        }
        self.monitor = Monitor(config, self.reporter, sinks)
        self._peers = StoreSync(self.store, self.monitor, upgrades=first or upgrades)
        self.name = self._peers.name
        self.configure(config)

    @property
    def config(self) -> Config:
        return self.monitor.config

    def configure(self, config: Config) -> None:
        """Take on a config that has been checked: in every part, or if one raises, in none."""
        old = self.monitor.config
        with ExitStack() as undo:
            for part in (self.reporter, self.writer, self.counter, self.dispatcher, self.monitor):
                undo.callback(part.configure, old)
                part.configure(config)
            undo.pop_all()

    def is_open(self, id: str) -> bool:
        return id in self.monitor.open_ids

    async def catch_up(self) -> None:
        """Write what has finished, and read what others have written. It waits only so long."""
        await self.monitor.catch_up()
        # Never cancelled, or a write would be cut short. A fault shows in what is read next.
        steps = self.counter.flush(), self.writer.flush(), self._peers.read()
        done = asyncio.gather(*steps, self._peers.upgraded(), return_exceptions=True)
        await asyncio.wait([done], timeout=_CATCH_UP_SECONDS)

    async def forget(self, id: str) -> bool:
        return await self.dispatcher.forget(id)

    async def close(self) -> None:
        await cancel_all([self._sharing])
        await self.dispatcher.close()
        await asyncio.gather(self.writer.close(), self.counter.close(), self._peers.close())
        for part in (self.reporter, self.store):
            await part.close()
