import json
import socket
from importlib.metadata import distribution

import pytest

from tests.support.collector import PROMPTLY, attributes, collecting
from tests.support.programs import eventually, free_port, running
from tests.support.upstream import LOOP, chat_events, chatting, replying
from thinktap.config import ConfigError

TRACE, PARENT = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"


@pytest.fixture
def setenv(monkeypatch):
    return lambda env: [monkeypatch.setenv(*pair) for pair in env.items()]


@pytest.fixture
def collector(stack, setenv, request):
    collector = stack.enter_context(collecting(getattr(request, "param", "http/protobuf")))
    setenv(collector.env)
    return collector


@pytest.mark.parametrize("collector", ["grpc", "http/protobuf"], indirect=True)
def test_an_exchange_is_one_span_in_the_callers_trace_and_a_finding_is_an_event(collector, proxied):
    proxy = proxied(chatting(LOOP, "", "length"))
    traceparent = f"00-{TRACE}-{PARENT}-01"
    headers, _ = proxy.chat(headers={"traceparent": traceparent})
    [span], [event] = eventually(lambda: collector.spans), eventually(lambda: collector.events)
    assert (span.name, span.trace_id.hex(), span.parent_span_id.hex()) == ("chat m", TRACE, PARENT)
    assert (
        attributes(span).items()
        >= {
            "gen_ai.operation.name": "chat",
            "gen_ai.request.model": "m",
            "gen_ai.response.id": "chatcmpl-1",
            "gen_ai.response.finish_reasons": ["length"],
            "gen_ai.usage.output_tokens": 90,
            "thinktap.exchange.id": headers["x-thinktap-id"],
            "thinktap.outcome": "no_answer",
            "thinktap.runaway.result": "flagged",
            "thinktap.divergence.result": "skipped",
            "thinktap.findings": ["verbatim_loop"],
        }.items()
    )
    assert (event.event_name, event.span_id) == ("gen_ai.evaluation.result", span.span_id)
    assert attributes(event)["gen_ai.evaluation.score.label"] == "verbatim_loop"
    assert collector.resources[0]["service.name"] == "thinktap"
    assert proxy.exchange(headers["x-thinktap-id"])["trace_id"] == TRACE
    assert ("Traceparent", traceparent) in proxy.upstream.requests[0].headers


@pytest.mark.parametrize("include_text", [False, True])
def test_text_is_exported_only_when_switched_on_and_credentials_never(
    collector, proxied, caplog, include_text
):
    caplog.set_level("DEBUG", "thinktap")
    proxy = proxied(chatting(LOOP), telemetry={"include_text": include_text})
    key = "sk-proj-" + "a1B2" * 10
    secrets = {"Authorization": "Bearer hush-1", "x-api-key": "hush-2", "Cookie": "s=hush-3"}
    path = "/v1/chat/completions?key=hush-4"
    proxy.chat(f"Plums and {key}", headers=secrets, path=path, api_key="hush-5")
    exported = str(eventually(lambda: collector.spans)) + str(eventually(lambda: collector.events))
    assert ("Plums" in exported) == ("two totals" in exported) == include_text
    everywhere = exported + caplog.text + json.dumps(proxy.exchanges()) + str(proxy.samples())
    assert "hush" not in everywhere and key not in everywhere
    assert "two totals" not in caplog.text


def test_an_error_marks_the_span(collector, proxied):
    proxied(replying([b'data: {"error": {"message": "no"}}\n\n'])).chat(stream=True)
    [span] = eventually(lambda: collector.spans)
    assert span.status.code == span.status.STATUS_CODE_ERROR


def test_a_dead_collector_is_counted_and_changes_nothing_for_the_client(setenv, proxied):
    url = f"http://127.0.0.1:{free_port()}"
    setenv({"OTEL_EXPORTER_OTLP_ENDPOINT": url, "OTEL_EXPORTER_OTLP_TIMEOUT": "1", **PROMPTLY})
    proxy = proxied(chatting("Hm.", "4"))
    assert proxy.chat(stream=True)[1] == b"".join(chat_events("Hm.", "4"))
    eventually(lambda: proxy.metric("thinktap_monitor_errors_total", stage="export"))
    assert proxy.chat(stream=True)[1] == b"".join(chat_events("Hm.", "4"))


def test_an_unknown_protocol_is_named(setenv, proxied):
    setenv({"OTEL_TRACES_EXPORTER": "otlp", "OTEL_EXPORTER_OTLP_PROTOCOL": "smoke"})
    with pytest.raises(ConfigError, match="use grpc or http/protobuf"):
        proxied(chatting())


@pytest.mark.parametrize("protocol", ["grpc", "http/protobuf"])
@pytest.mark.parametrize(
    ("signal", "wanted"),
    [("traces", "thinktap.runaway.result"), ("logs", "gen_ai.evaluation.score.label")],
)
def test_a_real_collector_receives_spans_and_finding_events(
    stack, setenv, proxied, tmp_path, protocol, signal, wanted
):
    ports, log = {"grpc": free_port(), "http/protobuf": free_port()}, tmp_path / "log"
    command = [distribution("rotel").locate_file("rotel/rotel-agent"), "start"]
    command += ["--otlp-grpc-endpoint", f"127.0.0.1:{ports['grpc']}"]
    command += ["--otlp-http-endpoint", f"127.0.0.1:{ports['http/protobuf']}"]
    command += ["--exporter", "blackhole", "--debug-log", signal]
    stack.enter_context(running([*command, "--debug-log-verbosity", "detailed"], log=log))
    eventually(lambda: socket.create_connection(("127.0.0.1", ports[protocol])).close() is None)
    url = f"http://127.0.0.1:{ports[protocol]}"
    setenv(
        {"OTEL_EXPORTER_OTLP_ENDPOINT": url, "OTEL_EXPORTER_OTLP_PROTOCOL": protocol, **PROMPTLY}
    )
    proxied(chatting(LOOP)).chat()
    eventually(lambda: wanted in log.read_text())
