"""Users' own tests of a redaction policy, which `collector-svc check` reads from YAML and runs through the pipeline."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

import msgspec
from google.protobuf.message import Message
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from pydantic import Field, StringConstraints, model_validator

from collector_svc.config.model import Config
from collector_svc.inspect.offline import Offline
from collector_svc.otlp.envelope import write_groups
from collector_svc.otlp.files import read_requests
from collector_svc.otlp.fragments import Received, split_request
from collector_svc.otlp.signals import Signal
from collector_svc.otlp.values import encode_value, from_message
from collector_svc.pii.escapes import Decoded
from collector_svc.pipeline.choice import CHOICES
from collector_svc.record.batches import ANSWERS, RUNS, SCORES
from collector_svc.record.pseudonyms import PSEUDONYM, Hasher
from collector_svc.settings.types import ConfigPath, Names, OneOrMany, Section
from collector_svc.settings.validation import unknown_name, validate
from collector_svc.settings.yaml_file import Location, YamlFile, read_yaml

_TRACE_ID = bytes(range(1, 17))
_START = 1_800_000_000 * 10**9

Values = Annotated[list[Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]], OneOrMany]
Texts = dict[str, str]  # each text with its escapes undone, and the first place that holds it
_PLACES = {RUNS: "a run's summary", ANSWERS: "what is to be judged", SCORES: "a score"}
_METRICS = "a metric label"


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


def failures_of(test: PolicyTest, config: Config) -> list[str]:
    """With what may explain them."""
    notes: dict[str, None] = {}
    failures = list(_failures(test, config, notes))
    return failures and [*failures, *notes]


def _failures(test: PolicyTest, config: Config, notes: dict[str, None]) -> Iterator[str]:
    given = test.given
    came = _texts(
        each
        for received in test.requests()
        for fragment in received.fragments
        for each in _in_message(fragment.signal.request.FromString(write_groups(fragment.groups)))
    )
    secret = [
        (kind, index, value)
        for kind in ("absent", "hashed")
        for index, value in enumerate(getattr(given, kind))
    ]
    for kind, index, value in secret:
        if not _place_of(value, came):
            yield f'{test.where(kind, index)}: "{value}" is not in the input, so this could never fail'
    hasher = Hasher(config.service.keys.current)
    for exporter in test.exporters:
        # Nothing is sampled out, since a run that was dropped would pass any test of absence.
        with Offline(config.without_sampling(), exporter, summaries=True) as offline:
            left = _texts(_output(test, offline))
            notes.update(dict.fromkeys(offline.routing_problems()))
        for kind, index, value in secret:
            if place := _place_of(value, left):
                yield f'{test.where(kind, index)}: {exporter} gets "{value}", in {place}'
        exported = [text for text, place in left.items() if place != _METRICS]
        for index, value in enumerate(given.present):
            if not any(value in text for text in exported):
                yield f'{test.where("present", index)}: {exporter} does not get "{value}"'
        for index, value in enumerate(given.hashed):
            pseudonym = hasher.identity(value)
            if not any(pseudonym in text for text in exported):
                yield f'{test.where("hashed", index)}: {exporter} gets no pseudonym of "{value}"'


def _output(test: PolicyTest, offline: Offline) -> Iterator[tuple[str, str]]:
    for batch in offline.process(test.requests()):
        if place := _PLACES.get(batch.payload):
            for line in msgspec.json.Decoder().decode_lines(batch.data):
                yield from ((text, place) for text in _in_value(line, numbers=False))
        else:
            yield from _in_message(Signal(batch.payload).request.FromString(batch.data))
    # The labels of that family come from the config.
    metrics = (each for each in offline.registry.collect() if not CHOICES.name.startswith(each.name))
    samples = (sample for metric in metrics for sample in metric.samples)
    yield from ((text, _METRICS) for each in samples for name, text in each.labels.items() if name != "le")


def _texts(found: Iterable[tuple[str, str]]) -> Texts:
    texts: Texts = {}
    for text, place in found:
        texts.setdefault(text, place)
    return {Decoded(text).text: place for text, place in texts.items()} | texts


def _place_of(value: str, texts: Texts) -> str | None:
    folded = value.casefold()
    # A few digits can stand in a pseudonym by chance.
    return next(
        (place for text, place in texts.items() if folded in PSEUDONYM.sub("", text).casefold()), None
    )


def _in_message(message: Message, place: str = "") -> Iterator[tuple[str, str]]:
    """Every text and attribute, but no id and no time."""
    if isinstance(message, KeyValue):
        yield message.key, "a key"
        yield from _in_message(message.value, message.key)
    elif isinstance(message, AnyValue):
        yield from ((text, place) for text in _in_value(from_message(message)))
    else:
        for field, given in message.ListFields():
            inner = f"the {message.DESCRIPTOR.name.lower().removesuffix('record')}'s {field.name}"
            for value in given if field.is_repeated else [given]:
                if isinstance(value, Message):
                    yield from _in_message(value, inner)
                elif isinstance(value, str):
                    yield value, inner


def _in_value(value: Any, numbers: bool = True) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
        value = list(value.values())
    if isinstance(value, list):
        yield from (text for item in value for text in _in_value(item, numbers))
    elif isinstance(value, str | bytes):
        yield value if isinstance(value, str) else value.decode(errors="replace")
    elif value is not None and numbers:
        yield msgspec.json.encode(value).decode()
