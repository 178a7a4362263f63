"""Chooses OpenTelemetry exporters by the standard `OTEL_*` variables."""

import logging
import os
from collections.abc import Callable
from importlib.metadata import entry_points
from typing import Any, Literal

from thinktap.telemetry import span_encoding

Signal = Literal["traces", "logs", "metrics"]
OnError = Callable[[str, BaseException | None], None]

_OTLP = {"grpc": "otlp_proto_grpc", "http/protobuf": "otlp_proto_http"}

log = logging.getLogger(__name__)


class _Counted:
    """An exporter whose failures are reported."""

    def __init__(self, exporter: Any, signal: Signal, on_error: OnError) -> None:
        self._signal = signal
        self._exporter = exporter
        self._on_error = on_error

    def export(self, batch: Any, **options: Any) -> Any:
        result = self._exporter.export(batch, **options)
        if result.name != "SUCCESS":
            lost = "metrics" if self._signal == "metrics" else f"{len(batch)} records"
            self._on_error("export", ConnectionError(f"{lost} were not delivered"))
        return result

    def __getattr__(self, name: str) -> Any:
        return getattr(self._exporter, name)


def exporters(signal: Signal, on_error: OnError) -> list[Any]:
    """With no endpoint and no exporter named there are none, so nothing calls out unasked.

    These variables are often set for a whole cluster, so a value that is not known only warns.
    """
    endpoint = _setting(signal, "ENDPOINT")
    variable = f"OTEL_{signal.upper()}_EXPORTER"
    names = os.environ.get(variable) or ("otlp" if endpoint else "none")
    chosen = []
    for name in (name.strip().lower() for name in names.split(",")):
        if name == "otlp":
            usual = "grpc" if endpoint.rstrip("/").endswith(":4317") else "http/protobuf"
            protocol = _setting(signal, "PROTOCOL").lower() or usual
            if protocol not in _OTLP:
                log.warning('OTLP as "%s" is not supported; %s go as %s', protocol, signal, usual)
            name = _OTLP.get(protocol, _OTLP[usual])
        if found := entry_points(group=f"opentelemetry_{signal}_exporter", name=name):
            exporter = found[name].load()
            if signal == "traces" and name in _OTLP.values():
                span_encoding.use_in(exporter)
            chosen.append(_Counted(exporter(), signal, on_error))
        elif name != "none":
            log.warning(
                '%s names "%s", which is ignored; use otlp, console or none', variable, name
            )
    return chosen


def _setting(signal: Signal, name: str) -> str:
    own = os.environ.get(f"OTEL_EXPORTER_OTLP_{signal.upper()}_{name}")
    return (own or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}", "")).strip()
