"""Runs the models over a batch of traces."""

from collections.abc import Sequence
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from thinktap_detectors.findings import Report, Result
from thinktap_detectors.models.settings import Models
from thinktap_detectors.models.trace import ModelError, Trace
from thinktap_detectors.settings import Settings

if TYPE_CHECKING:
    from thinktap_detectors.models.rationalization import RationalizationReader

_DETECTOR = "rationalization"


class ModelTier:
    """The checks that need a model. The first `check` loads it, and may download it."""

    def __init__(self, models: Models, settings: Settings) -> None:
        self._models = models
        self._settings = settings
        self.detectors: tuple[str, ...] = () if _DETECTOR in settings.disabled else (_DETECTOR,)

    def check(self, traces: Sequence[Trace]) -> list[Report]:
        """One report a trace. It blocks, and raises `ModelError` if the model cannot be used.

        A check that is already flagged is left out of the report, since one event is one finding.
        """
        reports = [Report() for _ in traces]
        unflagged = [
            (trace, report)
            for trace, report in zip(traces, reports, strict=True)
            if trace.inline.checks.get(_DETECTOR) != Result.FLAGGED
        ]
        if not (self.detectors and unflagged):
            return reports
        verdicts = self._reader.judge([trace for trace, _ in unflagged])
        for (_, report), verdict in zip(unflagged, verdicts, strict=True):
            if verdict.skipped:
                report.checks[_DETECTOR] = Result.SKIPPED
                report.skipped[_DETECTOR] = verdict.skipped
            else:
                report.checks[_DETECTOR] = Result.FLAGGED if verdict.findings else Result.CLEAR
                report.scores[_DETECTOR] = verdict.score
                report.findings += verdict.findings
        return reports

    @cached_property
    def _reader(self) -> "RationalizationReader":
        if not all(map(find_spec, ("numpy", "torch", "transformers"))):
            raise ModelError(
                "the model tier needs the [models] extra; run pip install 'thinktap[models]'"
            )
        # By name, so that nothing that imports this package is tied to torch.
        module = import_module("thinktap_detectors.models.rationalization")
        reader: RationalizationReader = module.RationalizationReader(self._models, self._settings)
        return reader
