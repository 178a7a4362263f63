"""One span an exchange, child spans for later results, and an event a finding.

Names follow version 1.41 of the OpenTelemetry GenAI conventions. A span is made when its
exchange has ended, with the true start time, so that an open stream holds none.
"""

import os
import threading
import time
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import urlsplit

import msgspec
from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from thinktap import __version__
from thinktap.config import Config, Route
from thinktap.core.exchange import SPAN_DIALECT, ActionResult, Choice, Exchange, Outcome
from thinktap.core.masking import mask
from thinktap.core.pieces import Usage
from thinktap.dialects import DIALECTS
from thinktap.dialects.grpc import METHODS
from thinktap.dialects.spans.entry import OWN_SCOPE
from thinktap.telemetry.exporters import OnError, exporters
from thinktap.telemetry.labels import BoundedLabel
from thinktap_detectors import Report, Result, Tier, ToolCall
from thinktap_detectors.history import clip

SCHEMA = "https://opentelemetry.io/schemas/1.41.0"
TEXT_CHARS = 16_000  # of each text in a span
MOST_CALLS = 32  # of a choice, in a span
CLOSE_SECONDS = 5

# Operation and provider. The last is that of callers who hand in text of their own.
_NAMES = {m.dialect: (m.operation, m.provider or m.dialect) for m in METHODS.values()}
_NAMES |= {name: (dialect.operation, dialect.provider) for name, dialect in DIALECTS.items()}
_OUR_OWN = ("chat", "thinktap")
_TRIED = (ActionResult.DONE, ActionResult.FAILED)
_WORST_FIRST = [Result.FLAGGED, Result.PENDING, Result.SKIPPED, Result.CLEAR]


class Spans:
    def __init__(self, config: Config, on_error: OnError) -> None:
        settings = config.telemetry
        self.configure(config)
        named = os.environ.get("OTEL_SERVICE_NAME") or "service.name=" in os.environ.get(
            "OTEL_RESOURCE_ATTRIBUTES", ""
        )
        name = {} if named else {"service.name": "thinktap"}
        resource = Resource.create({**name, "service.version": __version__})
        self._settings = settings
        self._traces = TracerProvider(resource=resource, shutdown_on_exit=False)
        self._logs = LoggerProvider(resource=resource, shutdown_on_exit=False)
        for exporter in exporters("traces", on_error):
            self._traces.add_span_processor(BatchSpanProcessor(exporter))
        for exporter in exporters("logs", on_error):
            self._logs.add_log_record_processor(BatchLogRecordProcessor(exporter))
        readers = [PeriodicExportingMetricReader(e) for e in exporters("metrics", on_error)]
        self._meters = MeterProvider(readers, resource, shutdown_on_exit=False)
        meter = self._meters.get_meter(OWN_SCOPE, __version__, SCHEMA)
        self._duration = meter.create_histogram(
            "gen_ai.client.operation.duration",
            "s",
            "GenAI operation duration.",
            explicit_bucket_boundaries_advisory=[0.01 * 2**n for n in range(18)],
        )
        self._model = BoundedLabel(settings.max_models)
        self._tracer = self._traces.get_tracer(OWN_SCOPE, __version__, SCHEMA)
        self._logger = self._logs.get_logger(OWN_SCOPE, __version__, SCHEMA)
        self._propagator = TraceContextTextMapPropagator()

    def configure(self, config: Config) -> None:
        self._servers = {route.name: _server_attributes(route) for route in config.all_routes}

    def exchange(self, exchange: Exchange, carrier: Mapping[str, str]) -> None:
        operation, provider = _NAMES.get(exchange.dialect, _OUR_OWN)
        call = {"gen_ai.operation.name": operation, "gen_ai.provider.name": provider}
        call |= self._servers.get(exchange.route, {})
        if failed := exchange.outcome is Outcome.ERROR:
            call["error.type"] = str(exchange.status) if (exchange.status or 0) >= 400 else "_OTHER"
        attributes = _request_attributes(exchange) | _check_attributes(exchange.choices)
        if self._settings.label:
            attributes[f"thinktap.{self._settings.label}"] = exchange.group
        if self._settings.include_text:
            attributes |= _text_attributes(exchange)
        name, kind = f"{operation} {exchange.model}".strip(), trace.SpanKind.CLIENT
        if is_child := exchange.dialect == SPAN_DIALECT:
            # Its parent is the call. With these, a viewer would count its tokens twice.
            attributes = {k: v for k, v in attributes.items() if not k.startswith("gen_ai.")}
            name, kind = f"thinktap.check {Tier.INLINE}", trace.SpanKind.INTERNAL
        else:
            attributes |= call
            model = {"gen_ai.request.model": self._model(exchange.model, not failed)}
            self._duration.record(exchange.duration, call | model)
        span = self._tracer.start_span(
            name,
            self._propagator.extract(carrier, Context()) if carrier else Context(),
            kind,
            attributes,
            start_time=_nanoseconds(exchange.started),
        )
        if failed and not is_child:
            span.set_status(trace.StatusCode.ERROR)
        span.end(_nanoseconds(exchange.started + exchange.duration))
        if (context := span.get_span_context()).is_valid:
            exchange.trace_id = trace.format_trace_id(context.trace_id)
            exchange.span_id = trace.format_span_id(context.span_id)
            exchange.sampled = context.trace_flags.sampled
        for index, choice in enumerate(exchange.choices):
            self._emit_findings(span, exchange, index, choice)

    def checked(
        self, exchange: Exchange, choice: int, tier: Tier, report: Report, started: float
    ) -> None:
        attributes = {"thinktap.tier": str(tier), "thinktap.queued": exchange.queued}
        attributes |= _check_attributes([report])
        span = self._child(exchange, f"thinktap.check {tier}", attributes, started)
        self._emit_findings(span, exchange, choice, report)

    def probed(
        self, exchange: Exchange, results: Sequence[Mapping[str, Any]], started: float
    ) -> None:
        for result in results:
            attributes = {
                f"thinktap.probe.{key}": result[key]
                for key in ("result", "effect", "p", "runs")
                if result.get(key) is not None
            }
            self._child(exchange, f"thinktap.probe {result['probe']}", attributes, started)

    def close(self) -> None:
        """Flush, but do not wait out a dead collector's retries."""
        closing = [
            threading.Thread(target=provider.shutdown, daemon=True)
            for provider in (self._traces, self._logs, self._meters)
        ]
        deadline = time.monotonic() + CLOSE_SECONDS
        for thread in closing:
            thread.start()
        for thread in closing:
            thread.join(max(deadline - time.monotonic(), 0))

    def _child(
        self, exchange: Exchange, name: str, attributes: dict[str, Any], started: float
    ) -> trace.Span:
        parent = Context()
        if exchange.span_id:
            flags = trace.TraceFlags(trace.TraceFlags.SAMPLED if exchange.sampled else 0)
            ids = int(exchange.trace_id, 16), int(exchange.span_id, 16)
            remote = trace.NonRecordingSpan(trace.SpanContext(*ids, True, flags))
            parent = trace.set_span_in_context(remote, parent)
        attributes["thinktap.exchange.id"] = exchange.id
        span = self._tracer.start_span(
            name, parent, attributes=attributes, start_time=_nanoseconds(started)
        )
        span.end()
        return span

    def _emit_findings(
        self, span: trace.Span, exchange: Exchange, choice: int, report: Report
    ) -> None:
        for finding in report.findings:
            self._logger.emit(
                event_name="gen_ai.evaluation.result",
                timestamp=time.time_ns(),
                context=trace.set_span_in_context(span, Context()),
                attributes={
                    "gen_ai.evaluation.name": finding.detector,
                    "gen_ai.evaluation.score.value": float(finding.score),
                    "gen_ai.evaluation.score.label": finding.kind,
                    "gen_ai.evaluation.explanation": finding.message,
                    "gen_ai.response.id": exchange.response_id,
                    "thinktap.exchange.id": exchange.id,
                    "thinktap.choice": choice,
                    "thinktap.tier": str(finding.tier),
                    "thinktap.conclusive": finding.conclusive,
                    **({"thinktap.silenced": True} if finding.silenced else {}),
                },
            )


def _server_attributes(route: Route) -> dict[str, Any]:
    url = route.litellm.api_base if route.litellm else route.upstream or f"//{route.grpc_upstream}"
    parts = urlsplit(url)
    if not parts.hostname or parts.hostname.endswith(".invalid"):  # the plug-in's stand-in
        return {}
    port = parts.port or (443 if parts.scheme == "https" else 80)
    return {"server.address": parts.hostname, "server.port": port}


def _request_attributes(exchange: Exchange) -> dict[str, Any]:
    choices = exchange.choices
    # A response that was stopped never brought its counts, so the record has our estimate.
    stopped = any(
        c.action.action in ("cut", "rescue") and c.action.result in _TRIED
        for c in choices
        if c.action
    )
    usage = Usage() if stopped else exchange.usage
    action = next((choice.action for choice in choices if choice.action), None)
    attributes = {
        "gen_ai.request.model": exchange.model,
        "gen_ai.request.choice.count": exchange.asked_choices
        if exchange.asked_choices > 1
        else None,
        "gen_ai.response.id": exchange.response_id,
        "gen_ai.response.model": exchange.response_model,
        "gen_ai.response.finish_reasons": [c.finish_reason for c in choices if c.finish_reason],
        "gen_ai.response.time_to_first_chunk": exchange.first_token,
        "gen_ai.conversation.id": exchange.conversation_id,
        "gen_ai.usage.input_tokens": usage.input_tokens,
        "gen_ai.usage.output_tokens": usage.output_tokens,
        "gen_ai.usage.reasoning.output_tokens": usage.reasoning_tokens,
        "http.response.status_code": exchange.status,
        "thinktap.exchange.id": exchange.id,
        "session.id": exchange.session,
        "thinktap.client": exchange.client,
        "thinktap.route": exchange.route,
        "thinktap.dialect": exchange.dialect,
        "thinktap.outcome": str(exchange.outcome),
        "thinktap.visibility": str(choices[0].visibility) if choices else None,
        "thinktap.action": action and f"{action.action}:{action.result}",
    }
    return {key: value for key, value in attributes.items() if value or value == 0}


def _check_attributes(reports: Sequence[Report]) -> dict[str, Any]:
    """Each detector's worst result and highest score over the choices."""
    attributes: dict[str, Any] = {}
    for report in reports:
        for name, result in report.checks.items():
            known = attributes.get(key := f"thinktap.{name}.result")
            attributes[key] = str(min(known, result, key=_WORST_FIRST.index) if known else result)
            if (score := report.scores.get(name)) is not None:
                key = f"thinktap.{name}.score"
                attributes[key] = max(score, attributes.get(key, score))
    if kinds := {finding.kind for report in reports for finding in report.findings}:
        attributes["thinktap.findings"] = sorted(kinds)
    attributes["thinktap.flagged"] = bool(kinds)
    return attributes


def _text_attributes(exchange: Exchange) -> dict[str, str]:
    def part(kind: str, text: str) -> list[dict[str, str]]:
        return [{"type": kind, "content": mask(clip(text, TEXT_CHARS))}] if text else []

    def call_part(call: ToolCall) -> dict[str, str]:
        arguments = mask(clip(call.arguments, TEXT_CHARS))
        return {"type": "tool_call", "id": call.id, "name": call.name, "arguments": arguments}

    def reply(choice: Choice) -> dict[str, Any]:
        parts = part("reasoning", choice.reasoning) + part("text", choice.answer)
        parts += map(call_part, choice.tool_calls[:MOST_CALLS])
        return {"role": "assistant", "parts": parts, "finish_reason": choice.finish_reason or ""}

    asked = [{"role": "user", "parts": part("text", exchange.prompt)}]
    replies = [reply(choice) for choice in exchange.choices]
    return {
        "gen_ai.input.messages": msgspec.json.encode(asked).decode(),
        "gen_ai.output.messages": msgspec.json.encode(replies).decode(),
    }


def _nanoseconds(seconds: float) -> int:
    return int(seconds * 1e9)
