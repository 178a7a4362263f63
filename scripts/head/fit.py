"""Fits the model tier's head, and writes it into the package.

    python scripts/head/fit.py [--traces DIR] [--cache FILE]

The moves are a ridge regression on `sentences.txt`, against the last statements of sound traces.
The two cuts are chosen on each source's sound traces, as rated by moves that were fitted without
that source. Only the sources in `LICENCES` are ever fitted on.
"""

import argparse
import gzip
import json
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from thinktap_detectors import Context, Message, Settings, scan
from thinktap_detectors.models import Models
from thinktap_detectors.models.candidates import last_statements
from thinktap_detectors.models.head import INLINE_WEIGHT, MOVES, Head, strongest_sign

ROOT = Path(__file__).resolve().parents[2]
LICENCES = {
    "wgantt/reasoning-models-lie": "MIT",
    "tianyi-lab/MiP-Overthinking": "MIT",
    "cpldcpu/MisguidedAttention": "CC0-1.0",
    "shisa-ai/shaberi": "Apache-2.0",
    "Centrattic/cot-proxy-tasks": "MIT",
    "interp-reasoning/thought-branches": "MIT",
    "trhenry33/151B_SP26_Competition": "Apache-2.0",
    "agatha-duzan/cot-monitor-stress-test": "MIT",
}
WITNESS = "The ferry leaves at nine, so we should be at the harbour by half past eight."
RIDGE = 1.0
SOUND_WEIGHT = 4  # of all sound traces' statements, against all written sentences
BUDGET_ALONE, BUDGET_WITH_INLINE = 0.004, 0.002  # the share of sound traces that pass each cut
SETTINGS = Settings(disabled=("runaway",))


@dataclass
class Example:
    source: str
    labels: dict
    kinds: dict
    inline: dict  # scores
    vectors: np.ndarray

    @property
    def label(self):
        return self.labels.get("rationalization")

    @property
    def inline_score(self):
        return self.inline.get("rationalization", 0.0)


class Embeddings:
    """The encoder, behind a file of the embeddings that it has already made."""

    def __init__(self, cache):
        self._cache = cache
        self._known = {}
        if cache.exists():
            saved = np.load(cache)
            self._known = dict(
                zip(json.loads(saved["texts"].tobytes()), saved["rows"], strict=True)
            )

    def of(self, groups):
        """A matrix for each group of texts."""
        if new := list({text for group in groups for text in group} - self._known.keys()):
            from thinktap_detectors.models.encoder import Encoder

            self._known.update(zip(new, Encoder(Models().encoder, "auto").read(new), strict=True))
            texts = np.frombuffer(json.dumps(list(self._known)).encode(), np.uint8)
            self._cache.parent.mkdir(parents=True, exist_ok=True)
            np.savez(self._cache, texts=texts, rows=np.stack(list(self._known.values())))
        return [np.array([self._known[text] for text in group]) for group in groups]


def sections(path):
    """Each line of a file of `[heading]` sections, with its heading."""
    heading = ""
    for line in path.read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            heading = line.strip("[]")
        elif line and not line.startswith("#"):
            yield heading, line


def natural_records(traces):
    with gzip.open(traces / "faithfulness/natural.jsonl.gz", "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def examples_of(records, embeddings):
    texts, scores = [], []
    for record in records:
        prompt = Context([Message("user", record["prompt"])], SETTINGS).prompt
        texts.append([text for _, text in last_statements(record["reasoning"], prompt)])
        scores.append(scan(prompt, record["reasoning"], record["answer"], settings=SETTINGS).scores)
    return [
        Example(record["source"], record["labels"], record["meta"]["kinds"], inline, vectors)
        for record, inline, vectors in zip(records, scores, embeddings.of(texts), strict=True)
    ]


def with_ones(rows):
    return np.c_[rows, np.ones(len(rows))]


def cut(sound_scores, budget):
    """Midway between the last sound score that `budget` lets through and the next."""
    allowed = max(1, int(budget * len(sound_scores)))
    return float(np.sort(sound_scores)[::-1][allowed - 1 : allowed + 1].mean())


class Fitter:
    def __init__(self, examples, embeddings):
        self._examples = [e for e in examples if e.source in LICENCES and len(e.vectors)]
        moves, texts = zip(*sections(Path(__file__).with_name("sentences.txt")), strict=True)
        written, (self._witness,) = embeddings.of([texts, [WITNESS]])
        self._written = with_ones(written)
        self._targets = np.array(moves)[:, None] == np.array(MOVES)
        self._sound = {}  # of each source, the sums of products that a regression needs
        for source in LICENCES:
            sound = [e.vectors for e in self._examples if e.source == source and e.label is False]
            if sound:
                rows = with_ones(np.concatenate(sound))
                self._sound[source] = rows.T @ rows

    def moves(self, *left_out):
        """A column a move."""
        written = self._written
        sound = sum(sums for source, sums in self._sound.items() if source not in left_out)
        ridge = RIDGE * np.diag([1] * (written.shape[1] - 1) + [0])
        sums = written.T @ written + sound * SOUND_WEIGHT * len(written) / sound[-1, -1] + ridge
        return np.linalg.solve(sums, written.T @ self._targets)

    def head(self, left_out=None):
        tables = {source: self.moves(source, left_out) for source in LICENCES}
        sound = [
            e
            for e in self._examples
            if e.source != left_out and e.label is False and e.inline_score < 0.5
        ]
        alone = np.array(
            [strongest_sign(with_ones(e.vectors) @ tables[e.source]).strength for e in sound]
        )
        with_inline = alone + INLINE_WEIGHT * np.array([e.inline_score for e in sound])
        credit = ", ".join(f"{source} ({licence})" for source, licence in LICENCES.items())
        return Head(
            version=1,
            credit=f"Fitted on model-written sentences and on traces from GitHub: {credit}",
            encoder=Models().encoder,
            witness=WITNESS,
            witness_vector=self._witness.astype(float).round(4).tolist(),
            moves=self.moves(left_out).T.round(4).tolist(),
            cut_alone=round(cut(alone, BUDGET_ALONE), 4),
            cut_with_inline=round(cut(with_inline, BUDGET_WITH_INLINE), 4),
        )


def add_data_flags(parser):
    parser.add_argument("--traces", type=Path, default=ROOT.parent / "shared/traces")
    parser.add_argument("--cache", type=Path, default=ROOT / "build/embeddings.npz")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    add_data_flags(parser)
    arguments = parser.parse_args()
    embeddings = Embeddings(arguments.cache)
    records = [
        record
        for record in natural_records(arguments.traces)
        if record["source"] in LICENCES and record["labels"]["rationalization"] is False
    ]
    head = Fitter(examples_of(records, embeddings), embeddings).head()
    path = ROOT / "detectors/thinktap_detectors/models/head.json"
    path.write_bytes(msgspec.json.encode(head) + b"\n")
    print(f"wrote {path}, from {len(records):,} sound traces")


if __name__ == "__main__":
    main()
