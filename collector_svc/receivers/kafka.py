"""Reads OTLP from Kafka. A message's offset is committed once it is in the store, or has been counted as bad."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from confluent_kafka import Consumer, KafkaException, TopicPartition

from collector_svc.otlp.signals import Signal
from collector_svc.receivers.admission import Admission, Upload
from collector_svc.receivers.settings import KafkaReceiverSettings
from collector_svc.settings.kafka import fault_text
from collector_svc.settings.types import MIB

T = TypeVar("T")

TRANSPORT = "kafka"
_MOST_MESSAGES, _MOST_BYTES = 500, 2 * MIB  # in one transaction
_WAIT_SECONDS, _GATHER_SECONDS = 0.25, 0.05
_LARGEST_MESSAGE = 64 * MIB


class KafkaReceiver:
    def __init__(
        self, settings: KafkaReceiverSettings, admission: Admission, note_partitions: Callable[[int], None]
    ) -> None:
        self._admission, self._note_partitions = admission, note_partitions
        self._thread = ThreadPoolExecutor(1, TRANSPORT)
        self._held: list[Any] = []  # read, and not yet in the store
        self._is_paused = self._is_stopping = False
        self._stopped = asyncio.Event()
        self._stopped.set()
        self.reload(settings)

    def reload(self, settings: KafkaReceiverSettings) -> None:
        """Only a change to these settings makes it join its group again."""
        self._wanted = settings, settings.client_options()

    async def stop(self) -> None:
        self._is_stopping = True
        with contextlib.suppress(TimeoutError):  # with no broker, leaving the group takes long
            await asyncio.wait_for(self._stopped.wait(), 5)

    async def run(self) -> None:
        self._stopped.clear()
        try:
            while not self._is_stopping:
                try:
                    await self._consume()
                except KafkaException as failure:  # a new client may do better, or a reload may mend it
                    self._admission.warn_now_and_then(f"Reading from Kafka: {fault_text(failure.args[0])}")
                    await asyncio.sleep(1)
        finally:
            self._stopped.set()
            self._thread.shutdown(wait=False)
        await asyncio.Future()  # a part of the service that ends would end the drain

    async def _consume(self) -> None:
        settings, options = used = self._wanted
        consumer = Consumer(
            options
            | {
                "group.id": settings.group_id,
                "auto.offset.reset": settings.initial_offset,
                "enable.auto.commit": False,
                "partition.assignment.strategy": "range",  # a run's spans and logs then meet in one instance
                "session.timeout.ms": int(settings.session_timeout * 1000),
                "heartbeat.interval.ms": 1000,
                "queued.max.messages.kbytes": 16 * 1024,
                "fetch.max.bytes": 8 * MIB,
                "fetch.queue.backoff.ms": 50,
                "error_cb": self._warn,
            }
        )
        signals = {topic: Signal(name) for name, topic in settings.topics.items() if name in settings.signals}
        largest = self._admission.within_limits(_LARGEST_MESSAGE)
        try:
            consumer.subscribe(
                list(signals),
                on_assign=lambda _, given: self._note_partitions(len(given)),
                on_revoke=self._let_go,
                on_lost=self._let_go,
            )
            while used == self._wanted and not self._is_stopping:
                await self._in_thread(lambda: self._read(consumer))
                tenant_in = self._admission.tenant_reader(settings.trust_tenant)
                uploads = [
                    Upload(
                        signal,
                        each.value() or b"",
                        largest,
                        is_json=settings.is_json(signal),
                        tenant_in=tenant_in,
                    )
                    for each in self._held
                    if (signal := signals[each.topic()])
                ]
                if uploads and await self._admission.take_all(uploads, TRANSPORT, self._place_of):
                    await self._in_thread(lambda: self._commit(consumer))
        finally:
            closed = self._thread.submit(self._close, consumer)
        await asyncio.wrap_future(closed)

    def _place_of(self, position: int) -> str:
        message = self._held[position]
        return f"offset {message.offset()} of partition {message.partition()} of {message.topic()}"

    async def _in_thread(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, work)

    def _read(self, consumer: Any) -> None:
        """While messages wait for room it takes no more, but still polls, or its group would wait for it."""
        if self._held or self._is_paused:
            self._is_paused = bool(self._held)
            with contextlib.suppress(KafkaException):  # the partitions have just changed
                (consumer.pause if self._held else consumer.resume)(consumer.assignment())
        size, deadline = 0, time.monotonic() + _WAIT_SECONDS
        while (message := consumer.poll(max(deadline - time.monotonic(), 0))) is not None:
            if error := message.error():
                self._warn(error, message.topic())
            else:
                self._held.append(message)
                size, deadline = size + len(message), min(deadline, time.monotonic() + _GATHER_SECONDS)
            if error or size >= _MOST_BYTES or len(self._held) >= _MOST_MESSAGES:
                return

    def _commit(self, consumer: Any) -> None:
        """If it fails, the messages may come again, here or at another instance."""
        ends = {(each.topic(), each.partition()): each.offset() + 1 for each in self._held}
        self._held = []
        with contextlib.suppress(KafkaException):
            consumer.commit(
                offsets=[TopicPartition(*at, end) for at, end in ends.items()], asynchronous=False
            )

    def _let_go(self, consumer: Any, partitions: list[Any]) -> None:
        """Their next owner starts from the committed offsets, so it reads what is held here."""
        self._held = []
        self._note_partitions(0)
        with contextlib.suppress(KafkaException):
            consumer.resume(partitions)  # or they would come back paused

    def _close(self, consumer: Any) -> None:
        self._note_partitions(0)
        with contextlib.suppress(KafkaException):
            consumer.close()
        self._held, self._is_paused = [], False

    def _warn(self, error: Any, topic: str | None = None) -> None:
        if error.fatal():
            raise KafkaException(error)
        if error.name() != "_ALL_BROKERS_DOWN":
            self._admission.warn_now_and_then(f"Reading {topic or 'from Kafka'}: {fault_text(error)}")
