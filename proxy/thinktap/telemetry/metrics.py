"""The Prometheus metrics."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import prometheus_client as prometheus
from prometheus_client import multiprocess

from thinktap import __version__
from thinktap.config import Config
from thinktap.core.exchange import (
    UNKNOWN_DIALECT,
    ActionResult,
    Cost,
    Exchange,
    Outcome,
    is_silenced,
)
from thinktap.core.incidents import FlaggedSession
from thinktap.core.tokens import spent_tokens
from thinktap.telemetry.labels import OTHER, BoundedLabel
from thinktap.telemetry.series import Series, SeriesCap
from thinktap_detectors import Report, Result, Tier
from thinktap_detectors.findings import AGENT_KINDS, INLINE_ONLY, KINDS

STAGES = (
    "dialect",
    "detector",
    "telemetry",
    "export",
    "store",
    "counts",
    "queue",
    "webhook",
    "action",
)
DROP_REASONS = ("full", "unavailable", "failed")
QUEUE_REASONS = ("flagged", "near", "sample")
PROBE_RESULTS = ("depends", "independent", "inconclusive", "skipped")
_REFUSALS = ("unauthorized", "malformed", "overloaded")
INGEST_RESULTS = {
    "otlp_exports": ("accepted", "too_large", "unsupported", *_REFUSALS),
    "otlp_spans": ("watched", "no_text", "repeated", "unfinished", "ignored", "malformed"),
    "ext_proc_requests": ("watched", "ignored", *_REFUSALS),
}
# Alerts count these skips, so they too must start at zero.
ALERTED_SKIPS = ("hidden_reasoning", "overloaded", "detector_error", "monitor_error", "malformed")

_SHARE_OF_GROUPS, _SHARE_OF_MODELS = 0.4, 0.8  # of the cap; the rest is for known ones to grow
_SECONDS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1800)
_TOKENS = (64, 256, 1024, 2048, 4096, 8192, 16384, 32768, 65536, 131072)
_SCORES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1)

prometheus.disable_created_metrics()  # type: ignore[no-untyped-call]


class Metrics:
    def __init__(self, config: Config) -> None:
        settings = config.telemetry
        self._registry = registry = prometheus.CollectorRegistry()
        self._cap = SeriesCap(settings.max_series)
        self._model = BoundedLabel(settings.max_models)
        self._group = BoundedLabel(settings.max_label_values) if settings.label else None
        self._started: set[tuple[str, ...]] = set()
        base = ("route", "model", settings.label) if settings.label else ("route", "model")

        def series(kind: Any, name: str, text: str, labels: tuple[str, ...], **more: Any) -> Series:
            return Series(kind, name, text, labels, self._cap, registry=registry, **more)

        def counter(name: str, text: str, *labels: str) -> Series:
            return series(prometheus.Counter, name, text, labels)

        def traffic(name: str, text: str, *labels: str) -> Series:
            return counter(name, text, *base, *labels)

        def histogram(name: str, text: str, buckets: Iterable[float], *labels: str) -> Series:
            return series(prometheus.Histogram, name, text, base + labels, buckets=[*buckets])

        def gauge(name: str, text: str, mode: str, **labels: str) -> Any:
            made = series(prometheus.Gauge, name, text, (*labels,), multiprocess_mode=mode)
            return made.labels(*labels.values())

        self._exchanges = traffic("exchanges", "Finished exchanges.", "dialect", "outcome")
        self._checks = traffic("checks", "Checks.", "detector", "tier", "result", "reason")
        self._findings = traffic("findings", "Findings.", "detector", "kind", "tier")
        self._actions = traffic("actions", "What was done about loops.", "action", "result")
        self._tokens = traffic("tokens", "Tokens, estimated where none were reported.", "type")
        self._runaway_tokens = traffic("runaway_tokens", "Estimated tokens after a loop began.")
        self._cost = traffic("cost_usd", "US dollars that priced exchanges cost.")
        self._wasted = traffic("wasted_usd", "Of those, what runaways and tool loops cost.")
        self._saved = traffic("saved_usd", "Estimated dollars that actions spare.", "result")
        self._unpriced = traffic("unpriced_exchanges", "Exchanges whose model has no known price.")
        self._silenced = traffic("silenced", "Findings that a silence covered.", "detector", "kind")
        self._sessions = traffic(
            "sessions_flagged", "Sessions, by their first finding.", "detector", "kind"
        )
        self._probes = traffic("probes", "Results of live probes.", "probe", "result")
        self._judge_tokens = traffic("judge_tokens", "Tokens of the judge's calls.")
        self._judge_choices = traffic("judge_choices", "What the judge read, or not.", "reason")
        self._weighted = [
            traffic(f"weighted_{name}", f"{text}, by their sampling weights.", "detector")
            for name, text in (
                ("checks", "Checks that only a later tier could judge"),
                ("flags", "Checks that only a later tier flagged"),
                ("flag_squares", "The variance of the weighted flags: those checks, squared"),
            )
        ]
        self._duration = histogram("exchange_duration_seconds", "Request to last byte.", _SECONDS)
        self._first_token = histogram(
            "time_to_first_token_seconds", "Request to first text or call.", _SECONDS
        )
        self._reasoning = histogram("reasoning_tokens", "Length of the reasoning.", _TOKENS)
        self._scores = histogram("detector_score", "Scores.", _SCORES, "detector", "tier")
        self.errors = counter("monitor_errors", "Faults in the watching, not the relay.", "stage")
        self.unknown_events = counter("unknown_events", "Events of an unknown type.", "dialect")
        self.rejected = counter("rejected_requests", "Requests that the proxy refused.", "reason")
        self.resends = counter(
            "upstream_resends", "Requests that met a closing connection.", "route"
        )
        self.ingested = {
            name: counter(name, text, "result")
            for name, text in (
                ("otlp_exports", "Requests to the OTLP ports."),
                ("otlp_spans", "What became of the spans and log events in them."),
                ("ext_proc_requests", "Requests that Envoy showed."),
            )
        }
        self.queue_dropped = counter("queue_dropped", "Jobs that will get no result.", "reason")
        self.queue_jobs = counter("queue_jobs", "Jobs queued and done.", "state")
        self.queue_depth = gauge("queue_depth", "Jobs waiting or running.", "livemax")
        self.active_streams = gauge("active_streams", "Open exchanges.", "livesum")
        self.backlog = gauge("backlog_bytes", "Bytes that count against that limit.", "livesum")
        gauge("build_info", "The running version.", "livemax", version=__version__).set(1)
        prometheus.ProcessCollector(registry=registry)
        for stage in STAGES:
            self.errors.labels(stage)
        for reason in DROP_REASONS:
            self.queue_dropped.labels(reason)
        for state in ("queued", "done"):
            self.queue_jobs.labels(state)
        self.rejected.labels("overloaded")
        otlp = config.otlp_port is not None or config.otlp_grpc_port is not None
        for name, results in INGEST_RESULTS.items():
            if otlp if name.startswith("otlp") else config.ext_proc_port is not None:
                for result in results:
                    self.ingested[name].labels(result)
        for route in config.all_routes:
            self.resends.start(route.name)
            self._start_counters((route.name, OTHER, OTHER)[: len(base)])

    @property
    def registry(self) -> prometheus.CollectorRegistry:
        """What to expose: this process's metrics, or the sum over all workers."""
        if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
            return self._registry
        summed = prometheus.CollectorRegistry()
        multiprocess.MultiProcessCollector(summed)  # type: ignore[no-untyped-call]
        return summed

    def exchange(self, exchange: Exchange) -> None:
        base = self._base(exchange)
        if (key := (*base, exchange.dialect)) not in self._started:
            self._started.add(key)
            for outcome in Outcome:
                self._exchanges.start(*key, outcome)
        self._exchanges[*key, exchange.outcome].inc()
        if exchange.dialect == UNKNOWN_DIALECT:
            return
        exemplar = _exemplar(exchange) if exchange.sampled else None
        self._duration[base].observe(exchange.duration, exemplar)
        if exchange.first_token is not None:
            self._first_token[base].observe(exchange.first_token, exemplar)
        spent = spent_tokens(exchange)
        self._tokens[*base, "input"].inc(max(exchange.usage.input_tokens or 0, 0))
        self._tokens[*base, "answer"].inc(spent.answer)
        if spent.reasoning:
            self._tokens[*base, "reasoning"].inc(spent.reasoning)
            self._reasoning[base].observe(spent.reasoning, exemplar)
        if spent.runaway:
            self._runaway_tokens[base].inc(spent.runaway)
        self._count_cost(base, exchange.cost)
        for choice in exchange.choices:
            self._count_checks(base, exchange, Tier.INLINE, choice)
            if choice.action:
                self._actions[*base, choice.action.action, choice.action.result].inc()

    def checked(self, exchange: Exchange, tier: Tier, report: Report) -> None:
        base = self._base(exchange)
        self._start_checks(base, tier)
        self._count_checks(base, exchange, tier, report)

    def judged(self, exchange: Exchange, reason: str, tokens: int) -> None:
        base = self._base(exchange)
        self._judge_choices[*base, reason].inc()
        self._judge_tokens[base].inc(tokens)

    def weighed(self, exchange: Exchange, known: Report, later: Report, weight: float) -> None:
        """Count what `later` adds to the inline counts. It stands for `weight` exchanges."""
        base = self._base(exchange)
        for detector, result in later.checks.items():
            if is_silenced(later, detector):
                continue
            before = known.checks.get(detector, Result.SKIPPED)
            checks, flags, squares = (metric[*base, detector] for metric in self._weighted)
            if result is not Result.SKIPPED and before is Result.SKIPPED:
                checks.inc(weight)
            if result is Result.FLAGGED and before is not Result.FLAGGED:
                flags.inc(weight)
                squares.inc(weight**2)

    def probed(self, exchange: Exchange, results: Iterable[Mapping[str, Any]]) -> None:
        base = self._base(exchange)
        for result in results:
            for possible in PROBE_RESULTS:
                self._probes.start(*base, result["probe"], possible)
            self._probes[*base, result["probe"], result["result"]].inc()

    def sessions_flagged(self, sessions: Iterable[FlaggedSession]) -> None:
        for session in sessions:
            base = self._labels(session.route, session.model, session.group)
            self._sessions[*base, session.detector, session.kind].inc()

    def _count_cost(self, base: tuple[str, ...], cost: Cost) -> None:
        if cost.usd is None:
            self._unpriced[base].inc()
            return
        self._cost[base].inc(cost.usd)
        if cost.wasted_usd:
            self._wasted[base].inc(cost.wasted_usd)
        if cost.saved_usd:
            self._saved[*base, ActionResult.DONE].inc(cost.saved_usd)
        if cost.savable_usd:
            self._saved[*base, ActionResult.OBSERVED].inc(cost.savable_usd)

    def _count_checks(
        self, base: tuple[str, ...], exchange: Exchange, tier: Tier, report: Report
    ) -> None:
        # A later tier sees a biased share of the traffic, so its checks say why they were made.
        queued = "" if tier is Tier.INLINE else exchange.queued
        for detector, result in report.checks.items():
            reason = report.skipped.get(detector, queued)
            if result is Result.FLAGGED and is_silenced(report, detector):
                result, reason = Result.SKIPPED, "silenced"  # alerts divide flagged by judged
            self._checks[*base, detector, tier, result, reason].inc()
        for detector, score in report.scores.items():
            self._scores[*base, detector, tier].observe(score)
        for finding in report.findings:
            named = (*base, finding.detector, finding.kind)
            if finding.silenced:
                self._silenced[named].inc()
            else:
                self._findings[*named, tier].inc(1, _exemplar(exchange))

    def _base(self, exchange: Exchange) -> tuple[str, ...]:
        accepted = exchange.outcome is not Outcome.ERROR
        base = self._labels(exchange.route, exchange.model, exchange.group, accepted)
        if base not in self._started and exchange.dialect != UNKNOWN_DIALECT:
            self._start_counters(base)
        return base

    def _labels(self, route: str, model: str, group: str, accepted: bool = True) -> tuple[str, ...]:
        base: tuple[str, ...] = (route, self._model(model, accepted))
        if self._group:
            base += (self._group(group, accepted),)
        # Near the cap the header's label goes first, and then the model, each with all its series.
        for kept, share in ((2, _SHARE_OF_GROUPS), (1, _SHARE_OF_MODELS)):
            if base not in self._started and self._cap.used >= share * self._cap.most:
                base = (*base[:kept], OTHER, OTHER)[: len(base)]
        return base

    def _start_counters(self, base: tuple[str, ...]) -> None:
        self._started.add(base)
        for detector, kind in AGENT_KINDS.items():
            self._sessions.start(*base, detector, kind)
        self._start_checks(base, Tier.INLINE)
        for metric in (self._runaway_tokens, self._cost, self._wasted, self._unpriced):
            metric.start(*base)
        for result in (ActionResult.DONE, ActionResult.OBSERVED):
            self._saved.start(*base, result)
        for kind in ("input", "reasoning", "answer"):
            self._tokens.start(*base, kind)
        for detector in KINDS:
            for reason in ALERTED_SKIPS:
                self._checks.start(*base, detector, Tier.INLINE, Result.SKIPPED, reason)
        for action in ("cut", "rescue"):
            for result in ActionResult:
                self._actions.start(*base, action, result)

    def _start_checks(self, base: tuple[str, ...], tier: Tier) -> None:
        for detector, kinds in KINDS.items():
            if detector in INLINE_ONLY and tier is not Tier.INLINE:
                continue
            for result in (Result.FLAGGED, Result.CLEAR):
                for reason in ("",) if tier is Tier.INLINE else QUEUE_REASONS:
                    self._checks.start(*base, detector, tier, result, reason)
            for kind in kinds:
                self._findings.start(*base, detector, kind, tier)


def _exemplar(exchange: Exchange) -> dict[str, str]:
    trace = {"trace_id": exchange.trace_id} if exchange.sampled else {}
    return {"exchange_id": exchange.id, **trace}
