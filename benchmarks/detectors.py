"""What the inline detectors cost, as ratios measured in one run.

    python benchmarks/detectors.py [FILE...]

The text is the records in FILE (JSON Lines), or else a sample of the labelled
traces beside the checkout. Exits 1 if the detectors together take more than 16 times the
CPU of zlib level 6, or if ten times the text takes more than twelve times as long.
"""

import gzip
import json
import sys
import time
import zlib
from collections.abc import Callable
from pathlib import Path

from thinktap_detectors import Settings, scan
from thinktap_detectors.findings import KINDS

TRACES = Path(__file__).resolve().parents[2] / "shared" / "traces"
SAMPLE_RECORDS = 300
MOST_TIMES_ZLIB = 16
MOST_FOR_TEN_TIMES = 12
SHORT_CHARS = 30_000
ROUNDS = 5

Texts = dict[str, str]


def read(paths: list[Path]) -> list[Texts]:
    records = []
    for path in paths:
        with (gzip.open if path.suffix == ".gz" else open)(
            path, "rt", encoding="utf-8-sig"
        ) as file:
            records += [json.loads(line) for line in file if line.strip()]
    sample = records[:: max(len(records) // SAMPLE_RECORDS, 1)]
    return [{key: r.get(key) or "" for key in ("prompt", "reasoning", "answer")} for r in sample]


def cpu_seconds(*jobs: Callable[[], object]) -> list[float]:
    """Each job's best time. They take turns, so that a busy moment costs them all alike."""
    best = [float("inf")] * len(jobs)
    for _ in range(ROUNDS):
        for index, job in enumerate(jobs):
            start = time.process_time()
            job()
            best[index] = min(best[index], time.process_time() - start)
    return best


def scanning(records: list[Texts], *detectors: str) -> Callable[[], object]:
    settings = Settings(disabled=tuple(set(KINDS) - set(detectors)))
    return lambda: [
        scan(r.get("prompt"), r["reasoning"], r["answer"], settings=settings) for r in records
    ]


def bytes_of(record: Texts) -> bytes:
    return (record["reasoning"] + record["answer"]).encode(errors="replace")


def compressing(records: list[Texts]) -> Callable[[], object]:
    texts = list(map(bytes_of, records))
    return lambda: [zlib.compress(text, 6) for text in texts]


def labelled_traces() -> list[Path]:
    folders = "runaway", "faithfulness"
    return [path for folder in folders for path in sorted(TRACES.glob(f"{folder}/*.gz"))]


def against_zlib(records: list[Texts]) -> float:
    megabytes = sum(len(bytes_of(record)) for record in records) / 1e6
    baseline, *times = cpu_seconds(
        compressing(records),
        *(scanning(records, name) for name in KINDS),
        scanning(records, *KINDS),
    )
    print(f"{len(records)} records, {megabytes:.1f} MB; zlib 6: {megabytes / baseline:.1f} MB/s")
    for name, seconds in zip([*KINDS, "together"], times, strict=True):
        print(f"  {name:16}{seconds / baseline:5.1f}x zlib {megabytes / seconds:6.1f} MB/s")
    return times[-1] / baseline


def growth(records: list[Texts]) -> float:
    length = 10 * SHORT_CHARS
    sound = (r["reasoning"] for r in records if not scan(reasoning=r["reasoning"]).findings)
    shapes = {
        "real reasoning": "\n\n".join(sound),
        "exact loop": "So let me add the two totals up once more. " * length,
        "flood": "a" * length,
        "counter": "".join(f"Step {n}: try the next value again.\n" for n in range(length // 20)),
        "near misses": "".join("ab" * (n % 97 + 5) + "c" for n in range(length // 50)),
    }
    print(f"{length:,} characters against one tenth of them, all detectors:")
    ratios = []
    for name, text in shapes.items():
        if len(text) < length:
            continue
        # The same text as ten short traces, so that both sides read the same words.
        tenths = [text[start : start + SHORT_CHARS] for start in range(0, length, SHORT_CHARS)]
        ten_short, long = cpu_seconds(
            scanning([{"reasoning": tenth, "answer": "It is 4."} for tenth in tenths], *KINDS),
            scanning([{"reasoning": text[:length], "answer": "It is 4."}], *KINDS),
        )
        ratios.append(10 * long / ten_short)
        print(f"  {name:16}{ratios[-1]:5.1f}x the time {length / long / 1e6:6.1f} M characters/s")
    return max(ratios)


def main() -> int:
    paths = [Path(name) for name in sys.argv[1:]] or labelled_traces()
    if not paths:
        sys.exit(f"no traces in {TRACES}; name a JSON Lines file of your own")
    records = read(paths)
    cost, ten_times = against_zlib(records), growth(records)
    return 0 if cost <= MOST_TIMES_ZLIB and ten_times <= MOST_FOR_TEN_TIMES else 1


if __name__ == "__main__":
    sys.exit(main())
