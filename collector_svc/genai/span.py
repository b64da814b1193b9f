"""One span or log record, as the stages see it: the record as it came, and what was read from it."""

import msgspec

from collector_svc.genai.facts import Facts
from collector_svc.genai.fields import Fields
from collector_svc.otlp.records import LogRecord, Origin, SpanRecord
from collector_svc.otlp.values import Value


class Source(msgspec.Struct, frozen=True, gc=False):
    """What a resource and a scope say of all their items."""

    scope: int  # as in `Facts`
    service: str
    prompt_version: str
    matched_scopes: frozenset[int]  # which of the dialect's conditions the scope meets


class Span(SpanRecord, frozen=True, gc=False):
    """What leaves is the record with `added` laid over its attributes, after redaction."""

    origin: Origin
    source: Source
    fields: Fields
    event_fields: tuple[Fields, ...]  # one for each event
    facts: Facts  # conclusions, for later stages and later passes; they never leave
    added: dict[str, Value]  # each replaces an attribute of the same key, and None removes one

    def remove_upstream(self, prefix: str) -> None:
        """Removes what an earlier instance of this service wrote under `prefix`."""
        for key in self.fields.layout.upstream_keys:
            if key.startswith(prefix):
                self.added[key] = None


class Log(LogRecord, frozen=True, gc=False):
    origin: Origin
    fields: Fields
    call: Span | None  # the model call that it reports, whose `added` leaves with the record


class Point(msgspec.Struct, frozen=True, gc=False):
    """A metric's data point. No stage reads it, so it stays encoded until it is redacted."""

    origin: Origin
    encoded: bytes
