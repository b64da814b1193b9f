"""Reads a YAML file of policy tests."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

from opentelemetry.proto.common.v1.common_pb2 import AnyValue
from pydantic import Field, StringConstraints, model_validator

from collector_svc.config.loading import Config
from collector_svc.otlp.files import read_requests
from collector_svc.otlp.fragments import Received, split_request
from collector_svc.otlp.signals import Signal
from collector_svc.otlp.values import encode_value
from collector_svc.settings.types import ConfigPath, Names, OneOrMany, Section
from collector_svc.settings.validation import unknown_name, validate
from collector_svc.settings.yaml_file import Location, YamlFile, read_yaml

_TRACE_ID = bytes(range(1, 17))
_START = 1_800_000_000 * 10**9

Values = Annotated[list[Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]], OneOrMany]


class GivenEvent(Section):
    name: str = "exception"
    attributes: dict[str, Any] = Field(default_factory=dict)


class GivenSpan(Section):
    name: str = "test"
    attributes: dict[str, Any] = Field(default_factory=dict)
    error: str | None = None
    events: list[GivenEvent] = Field(default_factory=list)


class GivenLog(Section):
    body: Any = None
    attributes: dict[str, Any] = Field(default_factory=dict)


class GivenTest(Section):
    name: str = ""
    input: Annotated[list[ConfigPath], OneOrMany] = Field(default_factory=list)
    spans: list[GivenSpan] = Field(default_factory=list)
    logs: list[GivenLog] = Field(default_factory=list)
    exporter: Names = Field(default_factory=list)
    absent: Values = Field(default_factory=list)
    present: Values = Field(default_factory=list)
    hashed: Values = Field(default_factory=list)

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if not (self.input or self.spans or self.logs):
            raise ValueError("a test needs an input: OTLP files under `input`, or `spans` or `logs`")
        if not (self.absent or self.present or self.hashed):
            raise ValueError("a test needs something under `absent`, `present` or `hashed`")
        return self


class GivenTests(Section):
    tests: list[GivenTest] = Field(min_length=1)


@dataclass(frozen=True)
class PolicyTest:
    given: GivenTest
    exporters: list[str]
    file: YamlFile
    location: Location

    @property
    def name(self) -> str:
        return self.given.name or self.where()

    def where(self, *inner: str | int) -> str:
        return self.file.where((*self.location, *inner))

    def requests(self) -> Iterator[Received]:
        for path in self.given.input:
            with path.open("rb") as stream:
                yield from read_requests(stream, str(path))
        # The spans and log records that a test spells out are one run, whose root is the first span.
        spans = [_span(span, number) for number, span in enumerate(self.given.spans, 1)]
        logs = [
            {"trace_id": _TRACE_ID, "body": _any_value(log.body), "attributes": _pairs(log.attributes)}
            for log in self.given.logs
        ]
        for signal, message in (
            (Signal.TRACES, {"resource_spans": [{"scope_spans": [{"spans": spans}]}]}),
            (Signal.LOGS, {"resource_logs": [{"scope_logs": [{"log_records": logs}]}]}),
        ):
            yield split_request(signal, signal.request(**message).SerializeToString())


def read_tests(path: Path, config: Config) -> list[PolicyTest]:
    """Raises UserError, with the file and line, before any test is run."""
    file, tests = read_yaml(path), []
    for index, given in enumerate(validate(GivenTests, file.data, file).tests):
        at = ("tests", index)
        if unknown := next((name for name in given.exporter if name not in config.exporters), None):
            raise file.error((*at, "exporter"), unknown_name("exporter", unknown, config.exporters))
        if missing := next((each for each in given.input if not each.is_file()), None):
            raise file.error((*at, "input"), f"there is no file {missing}")
        tests.append(PolicyTest(given, given.exporter or list(config.exporters), file, at))
    return tests


def _span(span: GivenSpan, number: int) -> dict[str, Any]:
    return {
        "trace_id": _TRACE_ID,
        "span_id": number.to_bytes(8),
        "parent_span_id": (1).to_bytes(8) if number > 1 else b"",
        "name": span.name,
        "start_time_unix_nano": _START,
        "end_time_unix_nano": _START + 10**9,
        "attributes": _pairs(span.attributes),
        "events": [{"name": event.name, "attributes": _pairs(event.attributes)} for event in span.events],
        "status": {} if span.error is None else {"code": 2, "message": span.error},
    }


def _pairs(attributes: dict[str, Any]) -> list[dict[str, Any]]:
    return [{"key": key, "value": _any_value(value)} for key, value in attributes.items()]


def _any_value(value: Any) -> AnyValue:
    return AnyValue.FromString(encode_value(value))
