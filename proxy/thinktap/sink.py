"""Where finished exchanges go."""

from typing import Protocol

from thinktap.exchange import Exchange


class Sink(Protocol):
    def submit(self, exchange: Exchange) -> None:
        """Take an exchange. This runs on the relay's loop, so it only queues, under a cap."""

    async def close(self) -> None:
        """Finish what is queued, within a few seconds, and let go."""
