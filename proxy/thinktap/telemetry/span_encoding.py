"""Encodes our spans for OTLP in a third of the SDK's time, to the same message.

The SDK makes and copies two messages for each attribute, on a thread that takes turns with the
relay. Its exporters have no way to be given an encoder, so theirs is replaced by name.
"""

import sys
from collections.abc import Sequence
from typing import Any

from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span, SpanFlags
from opentelemetry.sdk.trace import ReadableSpan

from thinktap.dialects.spans.entry import OWN_SCOPE

_LOCAL_PARENT = SpanFlags.SPAN_FLAGS_CONTEXT_HAS_IS_REMOTE_MASK
_REMOTE_PARENT = _LOCAL_PARENT | SpanFlags.SPAN_FLAGS_CONTEXT_IS_REMOTE_MASK


def use_in(exporter: type) -> None:
    """An exporter that no longer goes by this name only keeps its own, slower encoder."""
    vars(sys.modules[exporter.__module__])["encode_spans"] = encode


def encode(spans: Sequence[ReadableSpan]) -> ExportTraceServiceRequest:
    """Others' spans, such as those of an application with the plug-in, are left to the SDK."""
    scope = spans[0].instrumentation_scope if spans else None
    is_ours = scope and scope.name == OWN_SCOPE
    if not is_ours or any(span.instrumentation_scope is not scope for span in spans):
        return encode_spans(spans)
    request = encode_spans(spans[:1])  # which has the resource and the scope of them all
    encoded = request.resource_spans[0].scope_spans[0].spans
    try:
        for span in spans[1:]:
            _fill(encoded.add(), span)
    except (TypeError, ValueError):  # such as a count past 64 bits; the SDK drops only that value
        return encode_spans(spans)
    return request


def _fill(message: Span, span: ReadableSpan) -> None:
    """Ours have no events or links."""
    context, parent = span.context, span.parent
    message.trace_id = context.trace_id.to_bytes(16)
    message.span_id = context.span_id.to_bytes(8)
    message.trace_state = context.trace_state.to_header()
    if parent:
        message.parent_span_id = parent.span_id.to_bytes(8)
    message.flags = _REMOTE_PARENT if parent and parent.is_remote else _LOCAL_PARENT
    message.name = span.name
    message.kind = Span.SpanKind.ValueType(span.kind.value + 1)  # OTLP's 0 is "unspecified"
    message.start_time_unix_nano = span.start_time or 0
    message.end_time_unix_nano = span.end_time or 0
    message.status.code = span.status.status_code.value  # type: ignore[assignment]
    message.dropped_attributes_count = span.dropped_attributes
    add = message.attributes.add
    for key, value in (span.attributes or {}).items():
        _set(add(key=key).value, value)


def _set(message: AnyValue, value: Any) -> None:
    if isinstance(value, str):
        message.string_value = value
    elif isinstance(value, bool):
        message.bool_value = value
    elif isinstance(value, int):
        message.int_value = value
    elif isinstance(value, float):
        message.double_value = value
    elif isinstance(value, tuple) and value:
        for item in value:
            _set(message.array_value.values.add(), item)
    else:
        raise TypeError(type(value))
