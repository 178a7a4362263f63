"""An event loop in a thread, so that blocking clients can talk to servers in the test's process."""

import asyncio
import contextlib
import threading

import uvloop

from tests.support.programs import PATIENCE


@contextlib.contextmanager
def background_loop():
    """Yields a function that runs a coroutine on that loop and returns its result."""
    loop = uvloop.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()

    def run(coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, loop).result(PATIENCE)

    async def cancel_all():
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    try:
        yield run
    finally:
        run(cancel_all())
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
