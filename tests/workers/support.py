"""Stand-ins for a tier, and real worker processes."""

import asyncio
import contextlib
import json
import re
import sys
import time
from pathlib import Path

from aiohttp import web

from tests.support.programs import PATIENCE, eventually, fetch, running
from tests.support.proxy import Proxy
from tests.support.upstream import chatting
from thinktap.config import load

FAKE_MODELS = Path(__file__).with_name("fake_models")


def config_of(**keys):
    return load(None, keys, {})


async def until(condition):
    """Poll a plain or async `condition` on the running loop, and return its first truthy value."""
    deadline = time.monotonic() + PATIENCE
    while True:
        result = condition()
        if result := await result if asyncio.iscoroutine(result) else result:
            return result
        assert time.monotonic() < deadline, f"{condition} never held"
        await asyncio.sleep(0.01)


async def echoing(request):
    """An upstream whose reasoning is the prompt, so that a test can steer the fake models."""
    prompt = (await request.json())["messages"][-1]["content"]
    return await chatting(prompt, "It is done.")(request)


def with_fake_models(folder):
    """The environment of a process whose model tier is the one in `fake_models`."""
    return {"PYTHONPATH": str(FAKE_MODELS), "FAKE_MODELS_FOLDER": str(folder)}


def config_file(folder, text):
    path = folder / "thinktap.toml"
    path.write_text(text)
    return path


@contextlib.contextmanager
def worker_process(log, *flags, env=None):
    """`thinktap worker`, once it is ready."""
    command = [sys.executable, "-m", "thinktap", "worker", "--admin-port", 0, *flags]
    with running(command, env=env, log=log) as process:

        def listening():
            assert process.poll() is None, log.read_text()
            return re.search(r"admin on (\S+)", log.read_text())

        url = eventually(listening)[1]
        eventually(lambda: fetch(f"{url}/readyz"))
        yield Proxy(url, url, process=process, log=log)


def settled(proxy, id):
    """The first choice of a stored exchange, once nothing in it is pending."""

    def done():
        choice = proxy.exchange(id)["choices"][0]
        return "pending" not in choice["checks"].values() and choice

    return eventually(done)


def verdict(kind="none", *quotes, certainty="likely"):
    return json.dumps({"quotes": quotes, "verdict": kind, "certainty": certainty})


def judging(*script):
    """A judge that gives these texts or HTTP statuses in turn, and the last one ever after."""
    left = list(script)

    async def handler(request):
        reply = left.pop(0) if len(left) > 1 else left[0]
        if isinstance(reply, int):
            return web.json_response({"error": {"message": "not now"}}, status=reply)
        return await chatting(answer=reply)(request)

    return handler
