"""Decisions as OpenTelemetry spans and metrics. They carry ids and names of rules, never a payload's text."""

import atexit
import importlib
import logging
import os
import threading
import time
import uuid
from collections.abc import Callable
from datetime import datetime
from functools import cache
from typing import Any

from openguardrails.contract.errors import missing_extra
from openguardrails.contract.events import GuardEvent
from openguardrails.contract.verdicts import Verdict

log = logging.getLogger("openguardrails")

_FLUSH_SECONDS = 2.0  # the longest that a dead collector can hold up exit
_BUCKETS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5)
_PROTOCOLS = {"http/protobuf": "http", "grpc": "grpc"}
_closing = threading.Event()
_closers: list[threading.Thread] = []


@cache
def exporter() -> Callable[[GuardEvent, Verdict], None] | None:
    """This process's exporter, as the `OTEL_*` variables describe it. Calling it never raises or waits."""
    if os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true":
        return None
    try:
        return _Exporter()
    except ImportError as error:
        log.warning("OpenGuardrails sends no telemetry: it needs %s (%s)", missing_extra("otel"), error)
    except Exception as error:
        log.warning("OpenGuardrails sends no telemetry: %s", error)
    return None


@atexit.register
def shutdown() -> None:
    """Send what is still queued, and stop."""
    if not _closing.is_set():
        _closing.set()
        deadline = time.monotonic() + _FLUSH_SECONDS
        for closer in _closers:
            closer.join(max(0, deadline - time.monotonic()))


class _Exporter:
    """It has providers of its own, so the host's OpenTelemetry set-up stays as it is."""

    def __init__(self) -> None:
        from opentelemetry.sdk.metrics import MeterProvider
        from opentelemetry.sdk.metrics.export import ConsoleMetricExporter, PeriodicExportingMetricReader
        from opentelemetry.sdk.metrics.view import ExplicitBucketHistogramAggregation, View
        from opentelemetry.sdk.resources import OTELResourceDetector, Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter

        defaults = {"service.name": "openguardrails", "service.instance.id": str(uuid.uuid4())}
        resource = Resource.create(defaults).merge(OTELResourceDetector().detect())
        span_sinks = _sinks("TRACES", "trace_exporter", "OTLPSpanExporter", ConsoleSpanExporter)
        metric_sinks = _sinks("METRICS", "metric_exporter", "OTLPMetricExporter", ConsoleMetricExporter)
        traces = TracerProvider(resource=resource, shutdown_on_exit=False)
        for sink in span_sinks:
            traces.add_span_processor(BatchSpanProcessor(sink))
        view = View(instrument_name="*.duration", aggregation=ExplicitBucketHistogramAggregation(_BUCKETS))
        readers = [PeriodicExportingMetricReader(sink) for sink in metric_sinks]
        metrics = MeterProvider(readers, resource, shutdown_on_exit=False, views=[view])
        _on_shutdown(traces.shutdown)
        _on_shutdown(metrics.shutdown)

        self._tracer = traces.get_tracer("openguardrails")
        meter = metrics.get_meter("openguardrails")
        self._decisions = meter.create_counter("ogr.decisions", "{decision}", "Decisions made")
        self._duration = meter.create_histogram("ogr.decision.duration", "s", "From event to decision")
        self._findings = meter.create_counter("ogr.findings", "{finding}", "Categories found")
        self._failures = meter.create_counter("ogr.detector.failures", "{failure}", "Answers not given")
        self._has_failed = False

    def __call__(self, event: GuardEvent, verdict: Verdict) -> None:
        try:
            self._record(event, verdict)
        except Exception as error:
            if not self._has_failed:
                log.warning("OpenGuardrails could not export a decision: %r", error)
            self._has_failed = True

    def _record(self, event: GuardEvent, verdict: Verdict) -> None:
        end = time.time_ns()
        start = min(end, int(datetime.fromisoformat(event.timestamp).timestamp() * 1e9))
        categories, failed = [category.id for category in verdict.categories], list(verdict.failures)
        outcome = {"ogr.kind": event.kind, "ogr.decision": verdict.decision}
        details: dict[str, Any] = {
            "ogr.observation_point": event.observation_point,
            "ogr.event_id": event.event_id,
            "ogr.guard_id": event.guard_id,
            "ogr.untrusted": bool(event.untrusted),
            "ogr.categories": categories,
            "ogr.rules": verdict.rules,
            "ogr.failed_detectors": failed,
        }
        self._tracer.start_span(f"ogr.{event.kind}", attributes=outcome | details, start_time=start).end(end)
        self._decisions.add(1, outcome)
        self._duration.record((end - start) / 1e9, outcome)
        for category in categories:
            self._findings.add(1, outcome | {"ogr.category": category})
        for provider in failed:
            self._failures.add(1, {"ogr.detector": provider})


def _sinks(signal: str, module: str, otlp: str, console: Callable[[], Any]) -> list[Any]:
    """The exporters that the environment asks for, for traces or for metrics."""
    variable = f"OTEL_{signal}_EXPORTER"
    names = {name.strip() for name in (os.environ.get(variable) or "otlp").lower().split(",")}
    if unknown := names - {"otlp", "console", "none"}:
        raise ValueError(f"{variable}={min(unknown)} is not supported; use otlp, console or none")
    sinks = [console()] if "console" in names else []
    if "otlp" in names:
        general = os.environ.get("OTEL_EXPORTER_OTLP_PROTOCOL") or "http/protobuf"
        protocol = (os.environ.get(f"OTEL_EXPORTER_OTLP_{signal}_PROTOCOL") or general).strip().lower()
        if protocol not in _PROTOCOLS:
            raise ValueError(f"the OTLP protocol {protocol} is not supported; use http/protobuf or grpc")
        transport = _PROTOCOLS[protocol]
        try:
            found = importlib.import_module(f"opentelemetry.exporter.otlp.proto.{transport}.{module}")
        except ImportError:
            raise ValueError(f"install opentelemetry-exporter-otlp-proto-{transport}") from None
        sinks.append(getattr(found, otlp)())
    return sinks


def _on_shutdown(close: Callable[[], object]) -> None:
    """The thread starts now, since some Pythons start none at exit."""

    def wait() -> None:
        _closing.wait()
        close()

    _closers.append(threading.Thread(target=wait, name="ogr-telemetry", daemon=True))
    _closers[-1].start()
