"""Sends to Kafka as the Collector does with `partition_traces_by_id` and `partition_logs_by_trace_id`."""

import asyncio
import hashlib
from collections import defaultdict
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from collector_svc.exporters.protocol import (
    Exporter,
    ExporterSettings,
    Invalid,
    NoSuchSignal,
    SendFailure,
    TooLarge,
    TryAgain,
    Unauthorized,
)
from collector_svc.otlp.envelope import Group, read_groups, split_groups
from collector_svc.otlp.json_writer import request_to_json
from collector_svc.otlp.signals import Signal
from collector_svc.otlp.views import LogView, SpanView
from collector_svc.record.batches import Redacted
from collector_svc.settings.kafka import KafkaSettings, fault_text
from collector_svc.settings.keys import Keys
from collector_svc.settings.types import KIB, MIB, AnyCase, Duration, Section, Size

_FRAMING = 512  # bytes of a message beside its value
_FAILURES: dict[str, type[SendFailure]] = {
    **dict.fromkeys(("MSG_SIZE_TOO_LARGE", "RECORD_LIST_TOO_LARGE"), TooLarge),
    **dict.fromkeys(
        ("_AUTHENTICATION", "TOPIC_AUTHORIZATION_FAILED", "CLUSTER_AUTHORIZATION_FAILED"), Unauthorized
    ),
    **dict.fromkeys(("UNKNOWN_TOPIC_OR_PART", "_UNKNOWN_TOPIC"), NoSuchSignal),
    "INVALID_RECORD": Invalid,
}


class ProducerSettings(Section):
    max_message_bytes: Annotated[Size, Field(ge=32 * KIB, le=64 * MIB)] = 1_000_000
    """A longer run is sent in several messages, and a larger span has its content cut."""
    compression: Annotated[Literal["none", "gzip", "snappy", "lz4", "zstd"], AnyCase] = "none"
    """Of batches of messages."""


class KafkaExporterSettings(KafkaSettings, ExporterSettings):
    producer: ProducerSettings = ProducerSettings()
    timeout: Annotated[Duration, Field(ge=1, le=600)] = 30.0
    """For every replica that is in sync to have a message."""

    @classmethod
    def reaching(cls, source: KafkaSettings) -> Self:
        """The same brokers, credentials and topics, for `doctor` to try."""
        given = source.model_fields_set & cls.model_fields.keys()
        return cls.model_construct(**{name: getattr(source, name) for name in given})

    @property
    def optional_payloads(self) -> frozenset[str]:
        """A topic that the config names is meant to be there."""
        return super().optional_payloads - {each for each in self.topics if getattr(self, each).topic}

    def open(self, keys: Keys) -> Exporter:
        return KafkaExporter(self)


class KafkaExporter(Exporter):
    def __init__(self, settings: KafkaExporterSettings) -> None:
        self._settings = settings
        self._largest = settings.producer.max_message_bytes - _FRAMING
        self.batch_bytes = 4 * MIB
        self.max_bytes = self._largest
        self._producer: Any = None
        self._connection_fault: Any = None

    async def send(self, batch: Redacted) -> int:
        await asyncio.to_thread(self._send, batch)
        return 0

    async def close(self) -> None:
        self._forget_producer()

    def check(self, signal: str) -> None:
        """Sends nothing. Raises SendFailure unless the signal's topic is there."""
        from confluent_kafka import KafkaException

        topic, producer = self._settings.topics[signal], self._connected()
        try:
            error = producer.list_topics(timeout=self._settings.timeout).topics[topic].error
        except KeyError:
            raise NoSuchSignal(f"the topic {topic} does not exist") from None
        except KafkaException as failure:
            producer.poll(0)
            error = failure.args[0]
        if error:
            raise self._failure(error)

    def _send(self, batch: Redacted) -> None:
        from confluent_kafka import KafkaException

        producer, topic, errors = self._connected(), self._settings.topics[batch.payload], []
        try:
            for key, value in self._messages(batch):
                producer.produce(topic, value, key, on_delivery=lambda error, _: errors.append(error))
        except KafkaException as failure:
            errors.append(failure.args[0])
        producer.flush()  # each message ends by `timeout` at the latest
        if error := next(filter(None, errors), None):
            failure_ = self._failure(error)
            self._forget_producer()  # some faults are fatal to one
            raise failure_
        self._connection_fault = None

    def _messages(self, batch: Redacted) -> Iterator[tuple[str, bytes]]:
        """What is in no trace goes by its resource, so that a series stays in order."""
        signal, by_key = Signal(batch.payload), defaultdict[str, list[Group]](list)
        view = {Signal.TRACES: SpanView, Signal.LOGS: LogView}.get(signal)
        is_json = self._settings.is_json(signal)
        for group in read_groups(batch.data):
            untraced = hashlib.blake2b(group.resource, digest_size=16).hexdigest()
            for item in group.items:
                key = (view and view.FromString(item).trace_id.hex()) or untraced
                by_key[key].append(Group(group.resource, group.scope, [item]))
        for key, groups in by_key.items():
            for part in split_groups(groups, self._largest // (4 if is_json else 1)):
                request = batch.regrouped(part).request()
                yield key, request_to_json(signal, request) if is_json else request

    def _connected(self) -> Any:
        from confluent_kafka import KafkaException, Producer

        if self._producer is None:
            try:
                self._producer = Producer(self._options())
            except KafkaException as failure:
                raise self._failure(failure.args[0]) from None
        return self._producer

    def _options(self) -> dict[str, Any]:
        settings = self._settings
        return settings.client_options() | {
            "acks": "all",
            "enable.idempotence": True,
            "partitioner": "fnv1a",  # the Collector's
            "compression.type": settings.producer.compression,
            "message.max.bytes": settings.producer.max_message_bytes,
            "message.timeout.ms": int(settings.timeout * 1000),
            "topic.metadata.propagation.max.ms": int(settings.timeout * 500),
            "queue.buffering.max.messages": 0,  # a batch is bounded already
            "error_cb": self._note_fault,
        }

    def _forget_producer(self) -> None:
        producer, self._producer = self._producer, None
        if producer is not None:
            producer.purge()

    def _note_fault(self, error: Any) -> None:
        if error.name() != "_ALL_BROKERS_DOWN":
            self._connection_fault = error

    def _failure(self, error: Any) -> SendFailure:
        """A message only times out, and the fault of the connection says why."""
        if error.name() in ("_MSG_TIMED_OUT", "_TRANSPORT"):
            error = self._connection_fault or error
        return _FAILURES.get(error.name(), TryAgain)(fault_text(error))
