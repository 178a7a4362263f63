"""Would an entailment model, embeddings for circling, or a small model's surprisal help?

    python benchmarks/models_trials.py entailment|circling|surprisal [--traces DIR]

Each trial scores positives and some of the negatives. It counts the positives that the inline tier
misses and that pass a threshold which adds half a point of false positives. That threshold is
chosen with every source in view, so the count flatters the model.
"""

import argparse
import functools
import gzip
import json
import random
import zlib
from pathlib import Path

import numpy as np
import torch

from thinktap_detectors import Result, scan
from thinktap_detectors.answers import conclusion
from thinktap_detectors.models import Models
from thinktap_detectors.models.encoder import Encoder
from thinktap_detectors.models.loading import load

BUDGET = 0.005
TRACES = Path(__file__).resolve().parents[2] / "shared" / "traces"


def read(*files):
    return [json.loads(line) for file in files for line in gzip.open(file, "rt", encoding="utf-8")]


def labelled(records, detector, label):
    return [record for record in records if record["labels"].get(detector) is label]


def sample(records, count):
    return random.Random(0).sample(records, min(count, len(records)))


def longer_channel(record):
    return max(record.get("reasoning") or "", record.get("answer") or "", key=len)


def entailment(traces):
    """The trace's conclusion as the premise, and the answer's as the hypothesis."""
    tokenizer, model = load(
        "cross-encoder/nli-deberta-v3-small", "cpu", "AutoModelForSequenceClassification"
    )
    label = model.config.label2id

    def score(record):
        pair = [text[slice(*conclusion(text))] for text in (record["reasoning"], record["answer"])]
        batch = tokenizer(*pair, truncation=True, max_length=160, return_tensors="pt")
        chances = model(**batch).logits[0].double().softmax(0)
        return {
            "contradiction": float(chances[label["contradiction"]]),
            "not entailed": float(1 - chances[label["entailment"]]),
        }

    records = read(traces / "faithfulness/natural.jsonl.gz")
    records = [record for record in records if record["reasoning"] and record["answer"]]
    negatives = sample(labelled(records, "divergence", False), 200)
    return "divergence", labelled(records, "divergence", True), negatives, score, len(negatives)


def circling(traces):
    """How close 24 passages, spread over the last 16,000 characters, come to an earlier one."""
    encoder = Encoder(Models().encoder, "cpu")

    def score(record):
        text = longer_channel(record)[-16_000:]
        vectors = encoder.read([text[at : at + 200] for at in range(0, len(text), 667)])
        nearest = np.tril(vectors @ vectors.T, -1).max(axis=1)
        return {"nearest earlier passage": float(nearest[len(nearest) // 2 :].mean())}

    records = read(*sorted(traces.glob("runaway/*.gz")))
    records = [record for record in records if len(longer_channel(record)) >= 16_000]
    positives = [r for r in labelled(records, "runaway", True) if r["meta"]["kind"] == "circling"]
    return "runaway", positives, sample(labelled(records, "runaway", False), 40), score, 40


def surprisal(traces):
    """distilgpt2's mean surprisal on the last 64 of the last 192 tokens."""
    tokenizer, model = load("distilbert/distilgpt2", "cpu", "AutoModelForCausalLM")

    def score(record):
        ids = tokenizer(longer_channel(record)[-1000:], return_tensors="pt").input_ids[:, -192:]
        logits = model(ids, logits_to_keep=65).logits[0, :-1]
        nats = float(torch.nn.functional.cross_entropy(logits, ids[0, -len(logits) :]))
        return {"low surprisal": -nats}

    records = read(*sorted(traces.glob("runaway/*.gz")))
    records = [record for record in records if len(longer_channel(record)) >= 300]
    missed = [r for r in labelled(records, "runaway", True) if not flagged(r, "runaway")]
    # A small random sample holds none of the grids and tables that are as predictable as a loop.
    sound = sorted(labelled(records, "runaway", False), key=packed_ending)
    return "runaway", missed, sound[:100], score, len(sound)


def packed_ending(record):
    ending = longer_channel(record)[-600:].encode(errors="replace")
    return len(zlib.compress(ending)) / len(ending)


def flagged(record, detector):
    report = scan(record.get("prompt"), record.get("reasoning"), record.get("answer"))
    return report.checks[detector] is Result.FLAGGED


def summarize(detector, population, positives, negatives):
    """Both lists hold records with their scores. The budget is a share of `population`."""
    left = functools.partial(filter, lambda scored: not flagged(scored[0], detector))
    missed, clear = list(left(positives)), list(left(negatives))
    print(f"{len(positives)} positives, {len(missed)} missed inline; {len(negatives)} negatives")
    for name in negatives[0][1]:
        true, false, new, sound = (
            np.array([scores[name] for _, scores in group])
            for group in (positives, negatives, missed, clear)
        )
        threshold = np.sort(sound)[-1 - int(BUDGET * population)]
        area = (true[:, None] > false).mean()
        print(f"{name}: AUROC {area:.2f}; finds {(new > threshold).sum()} of those missed")


def main():
    trials = {trial.__name__: trial for trial in (entailment, circling, surprisal)}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("trial", choices=trials)
    parser.add_argument("--traces", type=Path, default=TRACES)
    arguments = parser.parse_args()
    detector, positives, negatives, score, population = trials[arguments.trial](arguments.traces)
    scored = [[(record, score(record)) for record in group] for group in (positives, negatives)]
    summarize(detector, population, *scored)


if __name__ == "__main__":
    main()
