"""The only type that exporters accept."""

from enum import StrEnum

import msgspec


class Payload(StrEnum):
    TRACES = "traces"
    LOGS = "logs"
    RUNS = "runs"  # content-free summaries of every run, sampled out or not


class Redacted(msgspec.Struct, frozen=True, array_like=True):
    """Made by a Redactor. The outbox and delivery only store, join and split it."""

    payload: Payload
    count: int  # spans, log records or summaries
    data: bytes  # an encoded OTLP request; two of them end to end are one too
