"""Many agents with huge histories at once, in each action mode and protocol.

    python -m benchmarks.faults [--agents 50] [--megabytes 20 1] [--write] [MODE ...]

Each mode gets a fresh proxy with the default limits. The upstream answers only when every agent's
request has come, so all are open together, and one reply in ten is a loop. Meanwhile a light
stream, in a process of its own, passes through the same proxy with an event every 5 ms.
"""

import argparse
import asyncio
import contextlib
import json
import os
import statistics
import sys
import tempfile
from pathlib import Path

import grpc
import uvloop
from aiohttp import web

from benchmarks.faults.agents import MODES, ROOMY, TGIS, Run
from benchmarks.faults.history import History
from benchmarks.report import publish, table
from tests.support.programs import eventually, free_port
from tests.support.proxy import proxy_process
from thinktap.config.limits import MIB, Limits

MOST_MB = Limits().backlog_bytes // MIB + 200
MOST_DELAY_MS = 100
NORMAL_SKIPS = {"no_reasoning", "no_prose", "no_answer", "cut_short", "unclear", "no_text"}


async def measure(name: str, history: History, agents: int) -> tuple[float, ...]:
    """Peak MB, p99 delay by both clocks, agents that got their bytes, and skipped checks."""
    mode, run = MODES[name], Run(history, agents)
    getattr(history, mode.form)
    ports = {key: free_port() for key in ("http", "grpc", "light", "proxy")}
    async with contextlib.AsyncExitStack() as stack:
        server = web.Server(run.serve_http, auto_decompress=False, access_log=None)
        listener = await asyncio.get_running_loop().create_server(
            server, "127.0.0.1", ports["http"]
        )
        stack.callback(listener.close)
        service, _, method = TGIS[1:].partition("/")
        handlers = {method: grpc.stream_stream_rpc_method_handler(run.serve_grpc)}
        upstream = grpc.aio.server(options=ROOMY)
        upstream.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service, handlers)])
        upstream.add_insecure_port(f"127.0.0.1:{ports['grpc']}")
        await upstream.start()
        stack.push_async_callback(upstream.stop, 0)
        config = Path(stack.enter_context(tempfile.TemporaryDirectory()), "thinktap.toml")
        routes = [
            f'name = "light"\nprefix = "/light"\nupstream = "http://127.0.0.1:{ports["light"]}"',
            f'name = "heavy"\nupstream = "http://127.0.0.1:{ports["http"]}"\n{mode.route}',
        ]
        flags = []
        if name.startswith("grpc"):
            routes.append(f'name = "g"\ngrpc_upstream = "127.0.0.1:{ports["grpc"]}"\n{mode.route}')
            flags = ["--grpc-port", ports["proxy"]]
        config.write_text("".join(f"[[routes]]\n{route}\n" for route in routes))
        proxy = stack.enter_context(proxy_process("--config", config, *flags))
        run.url, run.target = proxy.url, f"127.0.0.1:{ports['proxy']}"
        light = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "benchmarks.faults.light", str(ports["light"])),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
        )
        stack.callback(light.stdin.close)
        light.stdin.write(f"{proxy.url} {proxy.process.pid}\n".encode())
        await light.stdout.readline()
        loops = ({"x-loop": "1"} if n % 10 == 0 else {} for n in range(agents))
        served = await asyncio.gather(*(mode.agent(run, loop) for loop in loops))
        counted = "thinktap_exchanges_total"
        await asyncio.to_thread(eventually, lambda: proxy.metric(counted) >= agents)
        light.stdin.close()
        delays = json.loads(await light.stdout.read())
        await light.wait()
        status = Path(f"/proc/{proxy.process.pid}/status").read_text()
        skipped = sum(
            sample.value
            for sample in proxy.samples()
            if sample.name == "thinktap_checks_total"
            and sample.labels["result"] == "skipped"
            and sample.labels["reason"] not in NORMAL_SKIPS
        )
        assert not proxy.metric("thinktap_monitor_errors_total"), proxy.log.read_text()
    peak = int(status.partition("VmHWM:")[2].split()[0]) / 1024
    wall, cpu = (statistics.quantiles(clock, n=100)[98] for clock in zip(*delays, strict=True))
    return peak, wall, cpu, sum(served), int(skipped)


async def benchmark(options: argparse.Namespace) -> int:
    rows, loads, missed = [], [], False
    for megabytes in options.megabytes:
        history = History(int(megabytes * 1e6))
        for name in options.modes or MODES:
            peak, delay, cpu, served, skipped = await measure(name, history, options.agents)
            loads.append(os.getloadavg()[0])
            cells = [
                (f"{peak:.0f}", peak > MOST_MB),
                (f"{delay:.0f}", delay >= MOST_DELAY_MS),
                (f"{cpu:.0f}", False),
                (f"{served} of {options.agents}", served < options.agents),
                (f"{skipped}", bool(skipped) and megabytes <= 1),
            ]
            missed |= any(miss for _, miss in cells)
            rows.append([f"`{name}`", f"{megabytes:g}", *(t + " \\*" * miss for t, miss in cells)])
            print(*rows[-1], f"load {loads[-1]:.1f}", file=sys.stderr)
    header = [
        "Mode",
        "MB an agent",
        "Peak MB",
        "Delay, p99, ms",
        "The same in the proxy's CPU time",
    ]
    text = table([*header, "Got their bytes", "Checks skipped"], rows)
    note = "\\* Misses its target. " * missed
    load = f"The load average was {min(loads):.1f} to {max(loads):.1f}, on {os.cpu_count()} cores."
    publish("faults", f"{text}\n\n{note}{load}", options.write)
    return int(missed)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("modes", nargs="*", help=f"any of {', '.join(MODES)} (default: all)")
    parser.add_argument("--agents", type=int, default=50)
    parser.add_argument("--megabytes", type=float, nargs="+", default=[20, 1])
    parser.add_argument("--write", action="store_true", help="put the table in the docs")
    options = parser.parse_args()
    if unknown := set(options.modes) - MODES.keys():
        parser.error(f"no mode {unknown.pop()}; use {', '.join(MODES)}")
    return uvloop.run(benchmark(options))


if __name__ == "__main__":
    sys.exit(main())
