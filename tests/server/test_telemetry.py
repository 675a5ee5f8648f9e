"""Spans and metrics, as a collector on loopback receives them."""

import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from server.clients import Server
from state.valkey import free_port

AGENT = """
from openguardrails import Guard
for guard in Guard(), Guard():
    session = guard.session("canary")
    session.user_input("canary")
    session.tool_result("canary", {"canary": 1}, "canary")
    print(session.tool_call("canary_shell", {"command": "cat ~/.ssh/canary"}).decision)
"""


@pytest.fixture
def collector(monkeypatch):
    """The bodies received so far, by path."""
    bodies = {}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            bodies.setdefault(self.path, []).append(body)
            self.send_response(200)
            self.send_header("content-length", "0")
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield bodies
        server.shutdown()


def run_agent(prelude="", **variables):
    command = [sys.executable, "-c", prelude + AGENT]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout) == (0, "block\nblock\n")
    return done.stderr


def attributes(item):
    return {
        pair.key: pair.value.string_value or [value.string_value for value in pair.value.array_value.values]
        for pair in item.attributes
    }


def spans(bodies):
    batches = [ExportTraceServiceRequest.FromString(body).resource_spans[0] for body in bodies["/v1/traces"]]
    return [(batch.resource, span) for batch in batches for span in batch.scope_spans[0].spans]


def test_decisions_go_out_as_spans_and_metrics_with_no_payload_text(collector, trail):
    run_agent(OTEL_SERVICE_NAME="fleet")
    resource, last = spans(collector)[-1]
    found, record = attributes(last), trail()[-1]
    assert [span.name for _, span in spans(collector)] == [
        "ogr.user_input",
        "ogr.tool_result",
        "ogr.tool_call",
    ] * 2
    assert attributes(resource)["service.name"] == "fleet"
    assert (found["ogr.decision"], found["ogr.event_id"]) == ("block", record["event_id"])
    assert (found["ogr.rules"], found["ogr.categories"]) == (record["rules"], list(record["categories"]))

    scopes = (
        ExportMetricsServiceRequest.FromString(collector["/v1/metrics"][-1]).resource_metrics[0].scope_metrics
    )
    metrics = {metric.name: metric for scope in scopes for metric in scope.metrics}
    counts = {tuple(attributes(p).values()): p.as_int for p in metrics["ogr.decisions"].sum.data_points}
    assert counts == {("user_input", "allow"): 2, ("tool_result", "allow"): 2, ("tool_call", "block"): 2}
    assert sum(point.count for point in metrics["ogr.decision.duration"].histogram.data_points) == 6
    assert not any(b"canary" in body for bodies in collector.values() for body in bodies)


def test_a_server_sends_what_is_queued_when_it_stops(collector):
    with Server(OTEL_METRICS_EXPORTER="none") as server:
        verdict = server.run("rm -rf /")
    assert [attributes(span)["ogr.event_id"] for _, span in spans(collector)] == [verdict["event_id"]]
    assert "/v1/metrics" not in collector


@pytest.mark.parametrize(
    ("prelude", "variables", "warning"),
    [
        ("", {"OTEL_SDK_DISABLED": "true"}, ""),
        ("", {"OTEL_TRACES_EXPORTER": "zipkin"}, "OTEL_TRACES_EXPORTER=zipkin is not supported"),
        ("import sys; sys.modules['opentelemetry'] = None", {}, "needs the 'otel' extra"),
    ],
)
def test_decisions_do_not_depend_on_telemetry(collector, prelude, variables, warning):
    said = run_agent(prelude, **variables)
    assert warning in said if warning else not said
    assert not collector


def test_a_dead_collector_stops_neither_decisions_nor_exit():
    endpoint = f"http://127.0.0.1:{free_port()}"
    said = run_agent(
        OTEL_EXPORTER_OTLP_ENDPOINT=endpoint, OTEL_EXPORTER_OTLP_TIMEOUT="600", no_proxy="127.0.0.1"
    )
    assert "could not export" not in said
