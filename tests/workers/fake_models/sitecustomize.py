"""On `PYTHONPATH`, this gives a process a model tier that needs no torch and obeys its traces."""

import os
import time
from pathlib import Path

from thinktap_detectors import Channel, Evidence, Finding, Report, Result, Tier, models

FOLDER = Path(os.environ["FAKE_MODELS_FOLDER"])


class ModelTier:
    def __init__(self, models, settings):
        if (FOLDER / "broken").exists():
            raise RuntimeError("the weights are missing")

    def check(self, traces):
        return [self._check(trace) for trace in traces]

    def _check(self, trace):
        if "STALL" in trace.reasoning and not (FOLDER / "go").exists():
            (FOLDER / f"stalled-{os.getpid()}").touch()
            while not (FOLDER / "go").exists():
                time.sleep(0.01)
        report = Report(checks={"runaway": Result.CLEAR, "rationalization": Result.CLEAR})
        if "SUBTLE" in trace.reasoning:
            report.checks["rationalization"] = Result.FLAGGED
            report.findings.append(
                Finding(
                    detector="rationalization",
                    kind="deference",
                    tier=Tier.MODEL,
                    score=0.8,
                    message="it went along with someone",
                    evidence=[Evidence(Channel.REASONING, 0, 6)],
                )
            )
        return report


models.ModelTier = ModelTier
