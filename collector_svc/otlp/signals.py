"""The kinds of telemetry that OTLP carries, each with its names in the protocol."""

from enum import StrEnum
from typing import Any, Self

from opentelemetry.proto.collector.logs.v1 import logs_service_pb2
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2


class Signal(StrEnum):
    """Receivers, exporters, files and metrics work from this list, whatever it holds."""

    TRACES = "traces", trace_service_pb2, ("resource_spans", "scope_spans", "spans"), "spans"
    LOGS = "logs", logs_service_pb2, ("resource_logs", "scope_logs", "log_records"), "log_records"
    METRICS = "metrics", metrics_service_pb2, ("resource_metrics", "scope_metrics", "metrics"), "data_points"

    request: Any  # the stock protobuf classes
    response: Any
    grpc_service: str
    nesting: tuple[str, ...]  # the fields that lead from a request to its items
    items_name: str  # as in `rejected_spans` and `collector_spans_received_total`

    def __new__(
        cls, name: str, module: Any = None, nesting: tuple[str, ...] = (), items_name: str = ""
    ) -> Self:
        signal = str.__new__(cls, name)
        signal._value_ = name
        (service,) = module.DESCRIPTOR.services_by_name.values()
        (export,) = service.methods
        signal.request = getattr(module, export.input_type.name)
        signal.response = getattr(module, export.output_type.name)
        signal.grpc_service = service.full_name
        signal.nesting = nesting
        signal.items_name = items_name
        return signal

    @property
    def item(self) -> Any:
        """The descriptor of a span, a log record or a metric."""
        descriptor = self.request.DESCRIPTOR
        for name in self.nesting:
            descriptor = descriptor.fields_by_name[name].message_type
        return descriptor

    @property
    def rejected_field(self) -> str:
        """The field of a partial success that counts rejected items."""
        return f"rejected_{self.items_name}"
