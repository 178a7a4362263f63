"""Where thinktap's CPU goes under two loads of peers.py, by sampling its stack.

python benchmarks/cpu_profile.py [--write]
"""

import argparse
import asyncio
import contextlib
import json
import os
import signal
import sys
import tempfile
from collections import Counter
from pathlib import Path
from types import FrameType

import peers
import proxies
import report
import upstream
from client import Target
from processes import free_ports, running

LOADS = {"200": "An event", "whole": "A whole request"}
ROUNDS = 6
SAMPLE_SECONDS = 0.001  # of CPU time; the kernel rounds it up to its tick
# A sample belongs to its innermost frame whose file and function have one of these. What the
# event loop does in C shows in the frame that it calls next, which is nearly always aiohttp's.
FLOOR = "Sockets, the event loop and aiohttp"
PARTS = {
    FLOOR: ("/aiohttp/", "/aiohttp_internals.py forward"),
    "The rest of the relay": ("/thinktap/ingress/", "/thinktap/upstream/"),
    "Decoding both bodies": ("/thinktap/dialects/",),
    "The detectors": ("/thinktap_detectors/",),
    "Owner, session, metrics and counts": (
        "/attribution.py",
        "/thinktap/telemetry/",
        "/thinktap/store/",
        "/thinktap/prices/",
    ),
    "Copies, taps and pacing": ("/thinktap/watching/",),
}


def part_of(frame: FrameType | None) -> str:
    while frame:
        place = f"{frame.f_code.co_filename} {frame.f_code.co_name}"
        for part, marks in PARTS.items():
            if any(mark in place for mark in marks):
                return part
        frame = frame.f_back
    return FLOOR


def serve_sampled() -> None:
    """The proxy itself. At each SIGUSR1 it writes out the samples since the last."""
    from thinktap.cli import main

    samples: Counter[str] = Counter()

    def hand_over(*_: object) -> None:
        Path(os.environ["SAMPLES"]).write_text(json.dumps(samples))
        samples.clear()
        signal.setitimer(signal.ITIMER_PROF, SAMPLE_SECONDS, SAMPLE_SECONDS)

    signal.signal(signal.SIGPROF, lambda _, frame: samples.update([part_of(frame)]))
    signal.signal(signal.SIGUSR1, hand_over)
    main()


async def measure() -> list[Counter[str]]:
    def sampled(*where) -> proxies.Start:
        (_, *arguments), env = proxies.thinktap(*where)
        return [sys.executable, Path(__file__).absolute(), *arguments], env | {"SAMPLES": file.name}

    async def samples() -> Counter[str]:
        os.kill(pid, signal.SIGUSR1)
        await asyncio.sleep(1)
        return Counter(json.loads(Path(file.name).read_text()))

    direct, loads = Target(*free_ports(1), peers.HEADERS), []
    with contextlib.ExitStack() as stack:
        file = stack.enter_context(tempfile.NamedTemporaryFile())
        mock = stack.enter_context(running([sys.executable, upstream.__file__, str(direct.port)]))
        await direct.ready(mock, 10)
        proxy, pid = await peers.start(stack, peers.Peer(sampled, ()), direct)
        await proxy.wholes(0.5)
        await samples()
        for kind in LOADS:
            for _ in range(ROUNDS):
                await peers.under(kind, proxy, direct, pid)
            loads.append(await samples())
    return loads


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--write", action="store_true", help="update docs/reference/performance.md")
    write, loads = parser.parse_args().write, upstream.run(measure())
    rows = [[part, *(f"{got[part] / got.total():.0%}" for got in loads)] for part in PARTS]
    rows.append(["Samples", *(f"{got.total():,}" for got in loads)])
    report.publish("profile", report.table(["Share of the CPU", *LOADS.values()], rows), write)


if __name__ == "__main__":
    serve_sampled() if sys.argv[1:2] == ["serve"] else main()
