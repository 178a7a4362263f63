"""What must hold once the last stream has ended. Each check yields what it finds broken."""

import asyncio
import contextlib
import sqlite3
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from typing import NamedTuple

from benchmarks.soak import traffic as sending
from benchmarks.soak.deployment import Deployment, Metrics
from benchmarks.soak.traffic import NEAR_KILL, STEADY, Traffic
from thinktap.config.limits import MIB, Limits
from thinktap.core.exchange import UNKNOWN_DIALECT

MOST_GROWTH = 1.15  # of the older worker's memory, between the calm ends of the two rounds
MOST_BACKLOG_MB = 0.75 * Limits().backlog_bytes / MIB  # of both workers together
MOST_SHED = 0.001  # of the streams during any fault but the overload
MOST_SERIES = 30_000
SETTLE_SECONDS = 30

_GOOD = {sending.INTACT, sending.ACTED, sending.AS_SCRIPTED, sending.REFUSED, sending.KILLED}


class Level(NamedTuple):
    """The state at the end of one fault."""

    fault: str
    streams: int
    seconds: float
    shed: int
    errors: int
    backlog_mb: float  # the most that was seen during it
    worker_mb: float  # the least: it rises and falls by a tenth, and a leak lifts its floor
    descriptors: int
    series: int


class Counts(NamedTuple):
    metrics: Metrics
    exchanges: Counter[tuple[str, ...]]  # by window, route and dialect
    ledger: Counter[str]  # by window


async def settled(proxy: Deployment, traffic: Traffic) -> Counts:
    """The counts, once they have caught up or had their time to."""
    before = None
    for _ in range(SETTLE_SECONDS // 2):
        await asyncio.sleep(2)
        metrics = await proxy.metrics()
        counted = metrics.by("exchanges_total", "window", "route", "dialect")
        exchanges = Counter({key: n for key, n in counted.items() if key[2] != UNKNOWN_DIALECT})
        rows = (await proxy.api("spending?by=owner"))["rows"]
        ledger = Counter({row["owner"]: row["exchanges"] for row in rows})
        if (exchanges, ledger) == before and not metrics.sum("backlog_bytes"):
            break
        before = exchanges, ledger
    return Counts(metrics, exchanges, ledger)


def in_window(counts: Counter, window: str) -> int:
    return sum(count for key, count in counts.items() if key[0] == window)


def of_streams(traffic: Traffic) -> Iterator[str]:
    for (kind, result), count in traffic.results.items():
        if result not in _GOOD:
            yield f"{kind}: {count} {result}"
    for kind in sending.ACTIONS:
        if not traffic.results[kind.name, sending.ACTED]:
            yield f"{kind.name}: the action was never taken"


def of_counts(traffic: Traffic, counts: Counts) -> Iterator[str]:
    sent = traffic.sent
    pairs = {key: (counts.exchanges[key], sent[key]) for key in {*sent, *counts.exchanges}}
    for window in {STEADY, NEAR_KILL, *counts.ledger}:
        pairs[window, "in the store's counts"] = counts.ledger[window], in_window(sent, window)
    for key, (counted, wanted) in pairs.items():
        if counted > wanted or (counted < wanted and key[0] != NEAR_KILL):
            yield f"{', '.join(key)}: {counted} exchanges were counted of {wanted}"
    for gauge in ("active_streams", "backlog_bytes"):
        if counts.metrics.sum(gauge):
            yield f"{gauge} did not return to zero"
    for (stage,), count in counts.metrics.by("monitor_errors_total", "stage").items():
        if stage not in ("store", "queue", "export"):
            yield f"{count} monitor errors at the stage {stage}, which was given no fault"


def of_levels(levels: list[Level]) -> Iterator[str]:
    half, last = levels[len(levels) // 2 - 1], levels[-1]
    if last.streams == levels[-2].streams:
        yield "the run was too short to have traffic during every fault"
    if last.worker_mb > half.worker_mb * MOST_GROWTH:
        yield f"memory rose from {half.worker_mb:.0f} to {last.worker_mb:.0f} MB"
    if last.descriptors > half.descriptors * 2:  # connections move between the workers
        yield f"descriptors rose from {half.descriptors} to {last.descriptors}"
    if (backlog := max(level.backlog_mb for level in levels)) > MOST_BACKLOG_MB:
        yield f"the backlog reached {backlog:.0f} MB"
    if last.series > MOST_SERIES:
        yield f"there are {last.series} series"
    streams = shed = 0
    for level in levels:
        if level.fault != "overload" and level.shed - shed > (level.streams - streams) * MOST_SHED:
            yield f"{level.shed - shed} exchanges were shed with no overload (fault: {level.fault})"
        streams, shed = level.streams, level.shed


async def of_process(proxy: Deployment, counts: Counts, kills: int) -> AsyncIterator[str]:
    """That the faults were felt, that the store is whole, and that the proxy stops cleanly."""
    if not counts.metrics.by("monitor_errors_total", "stage")["store",]:
        yield "the store's faults were not felt"
    if not proxy.server.exports:
        yield "no export reached the collector"
    if (replaced := proxy.logged("starting another")) != kills:
        yield f"{replaced} workers were replaced, and {kills} killed"
    if proxy.logged("was reloaded") < proxy.reloads:
        yield "a reload did not happen"
    if proxy.logged("Traceback"):
        yield "the log has a traceback; see --log"
    listed = (await proxy.api("exchanges"))["exchanges"]
    if not listed or not all([await proxy.api(f"exchanges/{row['id']}") for row in listed]):
        yield "the stored exchanges do not open"
    if status := await proxy.stop():
        yield f"the proxy stopped with status {status}"
    for file in proxy.folder.glob("*.db"):
        with contextlib.closing(sqlite3.connect(file)) as database:
            if (verdict := database.execute("PRAGMA integrity_check").fetchone()[0]) != "ok":
                yield f"{file.name}: {verdict}"
