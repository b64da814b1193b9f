"""Runs one policy test through the real pipeline."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from google.protobuf.message import Message
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue

from collector_svc.config.loading import Config
from collector_svc.inspect.offline import Offline
from collector_svc.inspect.policy_tests.files import PolicyTest
from collector_svc.otlp.envelope import write_groups
from collector_svc.otlp.signals import Signal
from collector_svc.otlp.values import from_message
from collector_svc.pii.escapes import Decoded
from collector_svc.pipeline.choice import CHOICES
from collector_svc.record.batches import RUNS
from collector_svc.record.pseudonyms import PSEUDONYM, Hasher

Texts = dict[str, str]  # each text with its escapes undone, and the first place that holds it

_METRICS = "a metric label"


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
        if batch.payload == RUNS:
            for summary in msgspec.json.Decoder().decode_lines(batch.data):
                yield from ((text, "a run's summary") for text in _in_value(summary, numbers=False))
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
