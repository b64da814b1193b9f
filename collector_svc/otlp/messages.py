"""The stock protobuf classes of each signal."""

from typing import Any

from opentelemetry.proto.collector.logs.v1 import logs_service_pb2
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2

from collector_svc.otlp.envelope import Signal

REQUEST: dict[Signal, Any] = {
    Signal.TRACES: trace_service_pb2.ExportTraceServiceRequest,
    Signal.LOGS: logs_service_pb2.ExportLogsServiceRequest,
}
RESPONSE: dict[Signal, Any] = {
    Signal.TRACES: trace_service_pb2.ExportTraceServiceResponse,
    Signal.LOGS: logs_service_pb2.ExportLogsServiceResponse,
}
REJECTED_FIELD = {Signal.TRACES: "rejected_spans", Signal.LOGS: "rejected_log_records"}
GRPC_SERVICE = {
    Signal.TRACES: "opentelemetry.proto.collector.trace.v1.TraceService",
    Signal.LOGS: "opentelemetry.proto.collector.logs.v1.LogsService",
}
# The fields that lead from a request to its items.
NESTING = {
    Signal.TRACES: ("resource_spans", "scope_spans", "spans"),
    Signal.LOGS: ("resource_logs", "scope_logs", "log_records"),
}
ID_BYTES = {"trace_id": 16, "span_id": 8, "parent_span_id": 8}


class BadRequest(Exception):
    """A request that no retry can mend. The text holds none of its data."""


class BadJson(BadRequest):
    def __init__(self, lines_before: int) -> None:
        super().__init__("not valid JSON")
        self.lines_before = lines_before


class TooLarge(BadRequest):
    pass
