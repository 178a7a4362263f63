"""The real servers and tools that tests run. scripts/install-tools puts them in `CACHE`."""

import contextlib
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import pytest

CACHE = Path(os.environ.get("THINKTAP_TEST_CACHE", Path.home() / ".cache" / "thinktap-tests"))
PATIENCE = 90  # seconds; only a failing test waits that long


def missing(what):
    """Skip for want of something that scripts/test installs; under CI, fail."""
    message = f"{what} is not installed"
    if os.environ.get("CI") == "true":
        pytest.fail(message)
    pytest.skip(message)


def require(program):
    """The path of a program."""
    folders = [Path(sys.executable).parent, *sorted(CACHE.glob("*/bin")), "/usr/sbin"]
    search = os.pathsep.join([*map(str, folders), os.environ["PATH"]])
    return shutil.which(program, path=search) or missing(program)


# Below the ports that the kernel gives to other sockets, one of which would take it before a slow
# server binds it. Each of pytest's processes has its own, and none is given out twice.
_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_PORTS = iter(random.SystemRandom().sample(range(10_000 + _WORKER % 16, 32_000, 16), 1000))


def free_port():
    for port in _PORTS:
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise AssertionError("no port is free")


def eventually(condition, seconds=PATIENCE):
    """Poll until `condition()` is truthy, and return that. An OSError means not yet."""
    deadline = time.monotonic() + seconds
    while True:
        error = None
        try:
            if result := condition():
                return result
        except OSError as raised:
            error = raised
        if time.monotonic() > deadline:
            raise AssertionError(f"{condition} never held") from error
        time.sleep(0.02)


def fetch(url, data=None, headers=None, method=None):
    request = urllib.request.Request(url, data, headers or {}, method=method)
    with urllib.request.urlopen(request, timeout=PATIENCE) as response:
        return response.read()


@contextlib.contextmanager
def running(command, *, ready_url=None, env=None, log=None, cwd=None):
    """Run a program until the block ends. `env` adds to the environment; `log` is a file."""
    with open(log or os.devnull, "wb") as output:
        process = subprocess.Popen(
            [str(part) for part in command],
            env={**os.environ, **(env or {})},
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )

    def ready():
        assert process.poll() is None, f"{command[0]} ended: {log and Path(log).read_text()}"
        return fetch(ready_url) is not None

    try:
        if ready_url:
            eventually(ready, 2 * PATIENCE)
        yield process
    finally:
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(10)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
