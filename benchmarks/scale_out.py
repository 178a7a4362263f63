"""From one worker to two, and one proxy to two on Redis; and from that, 100,000 streams on paper.

    python -m benchmarks.scale_out [--seconds 7] [--rounds 5] [--write]

It takes about six minutes, and needs redis-server. docs/reference/soak.md has the method.
"""

import argparse
import asyncio
import contextlib
import math
import statistics
import tempfile
import time
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import NamedTuple

import uvloop

from benchmarks.processes import cpu_seconds, rss_mb
from benchmarks.report import machine, publish, table
from benchmarks.soak import scripts
from benchmarks.soak.deployment import Deployment
from benchmarks.soak.model_server import ModelServer
from benchmarks.soak.traffic import INTACT, SHORT, Client, Kind, Traffic
from tests.support.redis_server import RedisServer

CLIENTS_A_WORKER = 4  # more would outrun the checks, and shed ones would flatter the figures
PACED_STREAMS, PACED_TOKENS = 100, 250
OPEN_STREAMS, TOKENS_A_SECOND, TOKENS = 100_000, 50, 1500
BUSY = 0.5  # of a worker's core; time to first token suffers before it is full
LEASE_SECONDS = 6  # for which its holds are timed, with one client
SETTLE_SECONDS = 1.2  # for the last counts to be written
SIZED = "One proxy, Redis"  # the set-up that the sizing is worked out from

# Most exchanges are never stored. Each of these is in a session, which the store counts.
SESSIONS = Kind("in a session", 1, Client.in_session, "plain", SHORT.among)


class Run(NamedTuple):
    streams: int
    seconds: float
    cpu: float
    shed: int
    worker_mb: float
    redis: tuple[float, ...]  # CPU seconds, commands and bytes


def redis_totals(redis: RedisServer) -> tuple[float, float, float]:
    with redis.client() as client:
        info = client.info()
    sent = info["total_net_input_bytes"] + info["total_net_output_bytes"]
    return info["used_cpu_sys"] + info["used_cpu_user"], info["total_commands_processed"], sent


async def send(proxies: Sequence[Deployment], kind: Kind, clients: int, seconds: float) -> int:
    traffic, end = Traffic(math.inf), time.monotonic() + seconds
    await asyncio.gather(
        *(
            traffic.run(one.ports, [kind], clients, lambda: time.monotonic() > end)
            for one in proxies
        )
    )
    if {result for _, result in traffic.results} != {INTACT}:
        raise SystemExit(f"streams were harmed: {traffic.results}")
    return traffic.streams


async def measured(proxies, redis: RedisServer, kind: Kind, clients: int, seconds: float) -> Run:
    async def shed() -> int:
        return sum([(await proxy.metrics()).shed for proxy in proxies])

    def totals() -> list[float]:
        return [sum(cpu_seconds(proxy.process.pid) for proxy in proxies), *redis_totals(redis)]

    shed_before, before, began = await shed(), totals(), time.monotonic()
    streams = await send(proxies, kind, clients, seconds)
    took, memory = time.monotonic() - began, rss_mb(proxies[0].workers()[:1])
    await asyncio.sleep(SETTLE_SECONDS)
    cpu, *of_redis = (now - then for now, then in zip(totals(), before, strict=True))
    return Run(streams, took, cpu, await shed() - shed_before, memory, tuple(of_redis))


@contextlib.asynccontextmanager
async def deployed(server: ModelServer, count: int, workers: int, url: str) -> AsyncIterator[list]:
    async with contextlib.AsyncExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        proxies = [Deployment(Path(folder, str(n)), server, workers, url) for n in range(count)]
        for proxy in proxies:
            await stack.enter_async_context(proxy.running(every_port=False))
        await send(proxies, SESSIONS, CLIENTS_A_WORKER * workers, 1)
        await asyncio.sleep(SETTLE_SECONDS)
        yield proxies


def leases(redis: RedisServer, seconds: float) -> list[float]:
    """How long the counts' lease was held each time, by Redis's own clock."""
    held, taken, end = [], None, time.monotonic() + seconds
    with redis.client() as client, client.monitor() as monitor:
        while time.monotonic() < end:
            seen = monitor.next_command()
            verb, _, rest = seen["command"].partition(" ")
            if verb == "SET" and ":lease " in rest:
                taken = seen["time"]
            elif verb == "DEL" and rest.endswith(":lease") and taken:
                held.append(seen["time"] - taken)
    return held


def sizing(short: Run, paced: Run, lease_share: float) -> str:
    """`lease_share` is the part of each second for which one worker holds the lease."""
    exchange = short.cpu / short.streams
    event = (paced.cpu - exchange * paced.streams) / (paced.streams * PACED_TOKENS)
    events = OPEN_STREAMS * TOKENS_A_SECOND
    exchanges = events / TOKENS
    workers = math.ceil((events * event + exchanges * exchange) / BUSY)
    # Each worker talks to Redis every second, however few exchanges it has.
    redis_cpu, commands, sent = (
        exchanges * busy / short.streams + workers * steady / (paced.seconds + SETTLE_SECONDS)
        for busy, steady in zip(short.redis, paced.redis, strict=True)
    )
    shared = {"Redis's one core": redis_cpu, "the one lease on the counts": workers * lease_share}
    first = max(shared, key=shared.get)
    rows = [
        ["Events, and exchanges, a second", f"{events:,} and {exchanges:,.0f}"],
        ["CPU an event, and an exchange", f"{event * 1e6:.0f} µs and {exchange * 1e6:,.0f} µs"],
        ["Workers, each half busy on a core of its own", f"{workers:,}"],
        ["Open streams a worker", f"{OPEN_STREAMS / workers:,.0f}"],
        ["Their memory before long texts", f"{workers * paced.worker_mb / 1024:,.0f} GB"],
        ["Redis, commands and MB a second", f"{commands:,.0f} and {sent / 1e6:,.1f}"],
        ["The lease, held by one worker", f"{lease_share * 1e3:.1f} ms a second"],
        *([f"Demand on {name}", f"{share:.0%}"] for name, share in shared.items()),
    ]
    return (
        f"{table([f'For {OPEN_STREAMS:,} open streams', 'On paper'], rows)}\n\n"
        f"**The first bottleneck that more workers do not remove is {first}**, which is full at "
        f"about {round(OPEN_STREAMS / shared[first], -3):,.0f} open streams, or "
        f"{workers / shared[first]:,.0f} workers."
    )


def throughput(runs: dict[str, Run]) -> str:
    header = ["Set-up", "Streams a second", "Growth", "CPU a stream, µs", "Cores used", "Shed"]
    header += ["Redis, µs an exchange", "Commands", "Bytes"]
    rows, rates = [], [run.streams / run.seconds for run in runs.values()]
    for n, (name, run) in enumerate(runs.items()):
        cpu, commands, sent = (total / run.streams for total in run.redis)
        of_redis = [f"{cpu * 1e6:.0f}", f"{commands:.2f}", f"{sent:,.0f}"]
        growth = f"{rates[n] / rates[n - 1]:.2f}×" if n % 2 else ""
        rows.append([name, f"{rates[n]:,.0f}", growth, f"{run.cpu / run.streams * 1e6:,.0f}"])
        rows[-1] += [f"{run.cpu / run.seconds:.2f}", f"{run.shed / run.streams:.0%}"]
        rows[-1] += of_redis if "Redis" in name else [""] * 3
    return f"{table(header, rows)}\n\n{machine()}"


async def one_round(server: ModelServer, seconds: float) -> tuple[dict[str, Run], Run, float]:
    """The run of each set-up, that of the paced streams, and a worker's share of the lease."""
    replies = [scripts.paced(seed, PACED_TOKENS, TOKENS_A_SECOND) for seed in range(8)]
    slow, runs = SESSIONS._replace(among=replies), {}
    with tempfile.TemporaryDirectory() as folder, RedisServer(Path(folder)) as redis:
        for name, count, workers, url in (
            ("One worker, SQLite", 1, 1, ""),
            ("Two workers, SQLite", 1, 2, ""),
            (SIZED, 1, 1, redis.url),
            ("Two proxies, Redis", 2, 1, redis.url),
        ):
            async with deployed(server, count, workers, url) as proxies:
                clients = CLIENTS_A_WORKER * workers
                runs[name] = await measured(proxies, redis, SESSIONS, clients, seconds)
                if name == SIZED:
                    paced = await measured(proxies, redis, slow, PACED_STREAMS, 1)
                    _, held = await asyncio.gather(
                        send(proxies, SESSIONS, 1, LEASE_SECONDS),
                        asyncio.to_thread(leases, redis, LEASE_SECONDS),
                    )
    return runs, paced, sum(held) / LEASE_SECONDS


def middle(runs: Sequence[Run]) -> Run:
    """The one whose CPU a stream is the median, of those that shed no check if there are any."""
    ordered = sorted(
        [run for run in runs if not run.shed] or runs, key=lambda run: run.cpu / run.streams
    )
    return ordered[len(ordered) // 2]


async def main(seconds: float, rounds: int, write: bool) -> None:
    async with ModelServer().serving() as server:
        results = [await one_round(server, seconds) for _ in range(rounds)]
    set_ups, paced, lease_shares = zip(*results, strict=True)
    runs = {name: middle([each[name] for each in set_ups]) for name in set_ups[0]}
    publish("scale", throughput(runs), write, "soak.md")
    sized = sizing(runs[SIZED], middle(paced), statistics.median(lease_shares))
    publish("sizing", sized, write, "soak.md")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=7, help="of load on each set-up")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--write", action="store_true", help="update docs/reference/soak.md")
    options = parser.parse_args()
    uvloop.run(main(options.seconds, options.rounds, options.write))
