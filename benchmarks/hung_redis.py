"""What a Redis that hangs adds to a request: `python -m benchmarks.hung_redis`.

Three proxies on loopback take turns, so that a busy machine slows them alike. Those with a Redis
keep and queue every exchange. The run outlasts several of their 5 s deadlines.
"""

import contextlib
import statistics
import tempfile
import time
from pathlib import Path

from tests.support.proxy import proxy_process
from tests.support.redis_server import RedisServer
from tests.support.upstream import chatting, serving

SECONDS = 20


def main() -> None:
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        config = folder / "thinktap.toml"
        config.write_text("keep = 'all'\ndeep = true\nqueue.sample = 1")
        upstream = stack.enter_context(serving(chatting("Seven sixes are 42.", "42"))).url
        servers = {n: stack.enter_context(RedisServer(folder / n)) for n in ("healthy", "hung")}
        flags = {n: ["--redis", server.url, "--config", config] for n, server in servers.items()}
        proxies = {
            name: stack.enter_context(proxy_process("--upstream", upstream, *more))
            for name, more in {"none": [], **flags}.items()
        }
        for proxy in proxies.values():
            proxy.chat()
        times: dict[str, list[float]] = {name: [] for name in proxies}
        with servers["hung"].paused():
            end = time.monotonic() + SECONDS
            while time.monotonic() < end:
                for name, proxy in proxies.items():
                    began = time.perf_counter()
                    proxy.chat()
                    times[name].append(1000 * (time.perf_counter() - began))
    for name, taken in times.items():
        median, p99 = statistics.median(taken), statistics.quantiles(taken, n=100)[98]
        ratio = median / statistics.median(times["none"])
        print(f"{name:8} n={len(taken)} median={median:.2f} ms ({ratio:.2f}x) p99={p99:.1f} ms")


if __name__ == "__main__":
    main()
