"""Runs the models over a batch of traces."""

from collections.abc import Sequence

from thinktap_detectors.findings import Report
from thinktap_detectors.models.settings import Models
from thinktap_detectors.models.trace import Trace
from thinktap_detectors.settings import Settings


class ModelTier:
    def __init__(self, models: Models, settings: Settings) -> None:
        self.detectors: tuple[str, ...] = ()

    def check(self, traces: Sequence[Trace]) -> list[Report]:
        """One report a trace, with a check for each of `detectors`. It blocks."""
        return [Report() for _ in traces]
