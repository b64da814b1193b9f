"""The exporter types that a config can name."""

from collector_svc.exporters.archive import ArchiveSettings
from collector_svc.exporters.file import FileSettings
from collector_svc.exporters.judge.settings import JudgeSettings
from collector_svc.exporters.kafka import KafkaExporterSettings
from collector_svc.exporters.otlp import GrpcSettings, HttpSettings
from collector_svc.exporters.protocol import ExporterSettings

TYPES: dict[str, type[ExporterSettings]] = {
    "otlp_grpc": GrpcSettings,
    "otlp_http": HttpSettings,
    "file": FileSettings,
    "archive": ArchiveSettings,
    "kafka": KafkaExporterSettings,
    "judge": JudgeSettings,
}
# The Collector's earlier names, which its docs and most backends' still show.
ALIASES = {"otlp": "otlp_grpc", "otlphttp": "otlp_http"}
