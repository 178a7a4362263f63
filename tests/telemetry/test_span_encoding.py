"""Our encoding of spans is the SDK's, message for message."""

import importlib

import pytest
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import SpanLimits, TracerProvider
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from tests.support.collector import collecting
from thinktap.dialects.spans.entry import OWN_SCOPE
from thinktap.telemetry import span_encoding
from thinktap.telemetry.exporters import exporters

VALUES = {"text": "≈ 4", "empty": "", "no": False, "zero": 0, "score": 0.0, "kinds": ["a", "b"]}
CALLER = {
    "traceparent": "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01",
    "tracestate": "one=1,two=2",
}


def spans_of(provider, scope):
    tracer = provider.get_tracer(scope, "1.0", "https://example.invalid/schema")
    root = tracer.start_span("first")
    parents = None, trace.set_span_in_context(root), TraceContextTextMapPropagator().extract(CALLER)
    spans = [root]
    for parent in parents:
        spans += [tracer.start_span("chat", parent, kind, VALUES) for kind in trace.SpanKind]
    spans[-1].set_status(trace.StatusCode.ERROR)
    for span in spans:
        span.end()
    return spans


@pytest.mark.parametrize("limits", [{}, {"max_span_attributes": 3, "max_attribute_length": 1}])
def test_it_gives_the_same_request(limits):
    spans = spans_of(TracerProvider(span_limits=SpanLimits(**limits)), OWN_SCOPE)
    assert span_encoding.encode(spans) == encode_spans(spans)


@pytest.mark.parametrize("odd", [2**63, "\ud800", ["\ud800"], [], ["a", None], b"a", {"a": 1}])
def test_one_odd_value_costs_no_span_and_no_other_value(odd):
    tracer = TracerProvider().get_tracer(OWN_SCOPE)
    spans = [tracer.start_span("chat", attributes=VALUES) for _ in range(3)]
    spans[1].set_attribute("odd", odd)
    for span in spans:
        span.end()
    assert span_encoding.encode(spans) == encode_spans(spans)


def test_an_applications_own_spans_keep_all_that_they_have():
    provider = TracerProvider()
    theirs = [provider.get_tracer("shop").start_span("pay") for _ in range(2)]
    for span in theirs:
        span.add_event("retried")
        span.end()
    for spans in ([], theirs, spans_of(provider, OWN_SCOPE) + theirs):
        assert span_encoding.encode(spans) == encode_spans(spans)


@pytest.mark.parametrize("protocol", ["grpc", "http/protobuf"])
def test_the_sdks_exporters_use_it(protocol, monkeypatch, stack):
    collector, encoded, encode = stack.enter_context(collecting(protocol)), [], span_encoding.encode
    for variable, value in collector.env.items():
        monkeypatch.setenv(variable, value)
    name = f"opentelemetry.exporter.otlp.proto.{protocol.partition('/')[0]}.trace_exporter"
    monkeypatch.setattr(importlib.import_module(name), "encode_spans", encode_spans)
    monkeypatch.setattr(span_encoding, "encode", lambda spans: encoded.append(1) or encode(spans))
    [exporter] = exporters("traces", lambda *error: pytest.fail(str(error)))
    exporter.export(spans := spans_of(TracerProvider(), OWN_SCOPE))
    exporter.shutdown()
    assert encoded and len(collector.spans) == len(spans)
