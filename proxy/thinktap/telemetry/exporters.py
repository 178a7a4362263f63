"""Chooses OpenTelemetry exporters by the standard `OTEL_*` variables."""

import os
from collections.abc import Callable, Sequence
from importlib.metadata import entry_points
from typing import Any, Literal

from thinktap.config import ConfigError

Signal = Literal["traces", "logs"]
OnError = Callable[[str, BaseException | None], None]

_OTLP = {"grpc": "otlp_proto_grpc", "http/protobuf": "otlp_proto_http"}


class _Counted:
    """An exporter whose failures are reported."""

    def __init__(self, exporter: Any, on_error: OnError) -> None:
        self._exporter = exporter
        self._on_error = on_error

    def export(self, batch: Sequence[Any]) -> Any:
        result = self._exporter.export(batch)
        if result.name != "SUCCESS":
            self._on_error("export", ConnectionError(f"{len(batch)} records were not delivered"))
        return result

    def __getattr__(self, name: str) -> Any:
        return getattr(self._exporter, name)


def exporters(signal: Signal, on_error: OnError) -> list[Any]:
    """With no endpoint and no exporter named there are none, so nothing calls out unasked."""
    endpoint = _setting(signal, "ENDPOINT")
    variable = f"OTEL_{signal.upper()}_EXPORTER"
    names = os.environ.get(variable) or ("otlp" if endpoint else "none")
    chosen = []
    for name in (name.strip().lower() for name in names.split(",")):
        if name == "otlp":
            usual = "grpc" if endpoint.rstrip("/").endswith(":4317") else "http/protobuf"
            protocol = _setting(signal, "PROTOCOL") or usual
            if protocol not in _OTLP:
                raise ConfigError(
                    f'OTEL_EXPORTER_OTLP_PROTOCOL is "{protocol}"; use grpc or http/protobuf'
                )
            name = _OTLP[protocol]
        if name != "none":
            found = entry_points(group=f"opentelemetry_{signal}_exporter", name=name)
            if not found:
                raise ConfigError(f'{variable} names "{name}"; use otlp, console or none')
            chosen.append(_Counted(found[name].load()(), on_error))
    return chosen


def _setting(signal: Signal, name: str) -> str:
    own = os.environ.get(f"OTEL_EXPORTER_OTLP_{signal.upper()}_{name}")
    return (own or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}", "")).strip()
