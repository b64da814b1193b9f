"""Turns redacted batches into table rows. What the worker's record calls content is set apart and sealed."""

import hashlib
import re
from collections.abc import Callable, Iterator

import msgspec

from collector_svc.archive.interface import NO_TRACE, Unstorable
from collector_svc.archive.tables import LOGS, PASSES, SPANS, Table
from collector_svc.cache import Cache
from collector_svc.genai.tags import REDACTED
from collector_svc.otlp.envelope import Group, read_groups
from collector_svc.otlp.limits import zstd
from collector_svc.otlp.records import Origin, SpanRecord, read_log, read_origin, read_span
from collector_svc.otlp.signals import Signal
from collector_svc.otlp.tenants import run_id, tenant_of
from collector_svc.otlp.tracestate import NEVER, threshold_in
from collector_svc.otlp.values import Attributes, Shape, Value, decode_value, value_of
from collector_svc.record.batches import RUNS, Redacted
from collector_svc.record.items import ItemRecord, keys_among, record_in, without_record
from collector_svc.record.pseudonyms import ARGS_HASH, PSEUDONYM, canonical
from collector_svc.record.stored_run import ENCRYPTED, Row
from collector_svc.record.summary import Summary, decode_lines
from collector_svc.settings.keys import Keys
from collector_svc.store.cipher import Cipher, Unreadable

# An archive takes no metrics; its settings see to that.
TABLE_FOR = {Signal.TRACES: SPANS, Signal.LOGS: LOGS, RUNS: PASSES}

_PSEUDONYMS = re.compile(PSEUDONYM.pattern.encode())
_SCALARS, _MAY_HOLD_TEXT = (str, int, float), (str, bytes, list, dict)
_COPIED = (
    ("args_hash", ARGS_HASH),
    ("error_category", "collector.error.category"),
    ("error_reason", "collector.error.reason"),
)
_STATUSES = {1: "ok", 2: "error"}
_CACHED_BYTES, _LONGEST_CACHED = 4 * 1024 * 1024, 512

_Resource = tuple[msgspec.Raw, Row, set[str]]  # what is in the clear, what is sealed, and whom it names


class Sealer:
    """Encrypts content under the service secret."""

    def __init__(self, keys: Keys) -> None:
        self.key_id = keys.current.id
        self._ciphers = {key.id: Cipher(key.derive("archive")) for key in keys.all}

    def seal(self, document: object) -> bytes:
        return self._ciphers[self.key_id].seal(zstd.compress(msgspec.json.encode(document), 1))

    def text(self, key_id: str, sealed: bytes) -> str | None:
        """The document as JSON; None if its secret is not among ours, or it is damaged."""
        try:
            return zstd.decompress(self._ciphers[key_id].open(sealed)).decode()
        except (KeyError, Unreadable):
            return None

    def open(self, key_id: str, sealed: bytes) -> Row | None:
        text = self.text(key_id, sealed)
        return None if text is None else msgspec.json.decode(text, type=Row)


class _RecordMissing(Exception):
    """An item of the batch was not made for an archive by this release."""


class ReadyRow(msgspec.Struct, gc=False):
    """A row as JSON, beside what decides whether it is stored."""

    trace_id: str
    id: str
    start_time: int
    identities: list[str] | None
    line: bytes
    content_line: bytes = b""  # of its sealed content, if it has any


def ready(table: Table, row: Row, content_line: bytes = b"") -> ReadyRow:
    line = msgspec.json.encode(row)
    return ReadyRow(
        row["trace_id"], row[table.id], row["start_time"], row.get("identities"), line, content_line
    )


class RowMaker:
    def __init__(self, keys: Keys, add_records: Callable[[Redacted], Redacted]) -> None:
        self._sealer, self._add_records = Sealer(keys), add_records
        self.sender: str | None = None  # for the summaries that this instance made
        self._value_of = Cache(
            value_of, _CACHED_BYTES, lambda pair, _: 2 * len(pair) + 150, _LONGEST_CACHED
        ).__getitem__
        self._keys = Cache(_special_keys, _CACHED_BYTES, lambda given, _: given[0].size + len(given[1]))

    def rows(self, batch: Redacted) -> list[ReadyRow]:
        try:
            try:
                return list(self._rows(batch))
            except _RecordMissing:
                return list(self._rows(self._add_records(batch)))
        except (ValueError, RecursionError):
            raise Unstorable from None

    def _rows(self, batch: Redacted) -> Iterator[ReadyRow]:
        if batch.payload == RUNS:
            for summary in decode_lines(batch.data):
                summary.sender = summary.sender or self.sender
                yield ready(PASSES, summary_row(summary))
            return
        table, position = TABLE_FOR[batch.payload], 0
        for group in read_groups(batch.data):
            origin, resource = read_origin(group.resource, group.scope), None
            tenant = tenant_of(group.resource)
            for item in group.items:
                if (record := record_in(item)) is None:
                    raise _RecordMissing
                resource = resource or self._resource(group, origin, record)
                identities = resource[2] | _pseudonyms(item)
                if table is SPANS:
                    row, content = self._span(item, origin, record, identities)
                else:
                    row, content = self._log(item, group, origin, record, identities)
                    row["position"], position = position, position + 1
                row["trace_id"] = run_id(row["trace_id"], tenant)
                row["resource"], content["resource"] = resource[:2]
                row["identities"] = sorted(identities)
                row.update(record.columns or ())
                yield ready(table, row, self._sealed(table, row, content) if any(content.values()) else b"")

    def _span(self, item: bytes, origin: Origin, record: ItemRecord, identities: set[str]) -> tuple[Row, Row]:
        """The row, and its content."""
        span, facts = read_span(item), record.facts
        assert facts
        attributes, sealed = self._split(span.attributes, record, identities)
        row = msgspec.structs.asdict(facts) | {
            "trace_id": span.trace_id.hex(),
            "span_id": span.span_id.hex(),
            "parent_span_id": span.parent_id.hex() or None,
            "start_time": span.start // 1000,
            "duration_ms": max(span.end - span.start, 0) / 1e6,
            "name": record.names[0] if record.names else span.name,
            "status": _STATUSES.get(span.status_code),
            "sampling_weight": NEVER / (NEVER - threshold_in(span.trace_state)),
            "attributes": attributes,
            "scope": origin.scope_name or None,
            "events": (),
            "links": (),
        }
        for column, key in _COPIED:
            if key in attributes:
                row[column] = _text(attributes[key])
        content = {
            "attributes": sealed,
            "status_message": span.status_message != REDACTED and span.status_message,
            "name": record.names and span.name,
        }
        if span.events or span.links:
            self._add_events_and_links(span, record, identities, row, content)
        if facts.actor:
            identities.add(facts.actor)
        identities.discard(row.get("args_hash"))
        return row, content

    def _add_events_and_links(
        self, span: SpanRecord, record: ItemRecord, identities: set[str], row: Row, content: Row
    ) -> None:
        names = [event.name for event in span.events]
        shown = record.names[1:] if record.names else names
        row["events"] = [
            {"name": name, "time_us": event.time // 1000}
            for event, name in zip(span.events, shown, strict=False)
        ]
        row["links"] = [
            {"trace_id": link.trace_id.hex(), "span_id": link.span_id.hex()} for link in span.links
        ]
        content["event_names"] = record.names and names
        for place, members in (("events", span.events), ("links", span.links)):
            parts = [self._split(member.attributes, record, identities) for member in members]
            for stored, (clear, _) in zip(row[place], parts, strict=False):
                stored["attributes"] = clear
            content[place] = any(sealed for _, sealed in parts) and [sealed for _, sealed in parts]

    def _log(
        self, item: bytes, group: Group, origin: Origin, record: ItemRecord, identities: set[str]
    ) -> tuple[Row, Row]:
        log = read_log(item)
        log_id = hashlib.blake2b(group.resource + without_record(item), digest_size=12).hexdigest()
        attributes, sealed = self._split(log.attributes, record, identities)
        body = decode_value(log.body)
        return {
            "trace_id": log.trace_id.hex() or NO_TRACE + log_id,
            "log_id": log_id,
            "span_id": log.span_id.hex() or None,
            "start_time": log.time // 1000,
            "name": (record.names or [log.event_name])[0] or _text(attributes.get("event.name")),
            "service": _text(origin.resource.get("service.name")),
            "severity": log.severity_text or None,
            "attributes": attributes,
        }, {"attributes": sealed, "body": body != REDACTED and body, "name": record.names and log.event_name}

    def _resource(self, group: Group, origin: Origin, record: ItemRecord) -> _Resource:
        identities = _pseudonyms(group.resource)
        clear, sealed = self._split(origin.resource, record, identities)
        return msgspec.Raw(msgspec.json.encode(clear)), sealed, identities

    def _split(self, attributes: Attributes, record: ItemRecord, identities: set[str]) -> tuple[Row, Row]:
        """What is stored in the clear, and what is sealed. Adds whom they name to `identities`."""
        content_keys, identity_keys = self._keys[attributes.shape, record.content_keys, record.identity_keys]
        clear = dict(zip(attributes.shape.keys, map(self._value_of, attributes.pairs), strict=True))
        sealed = {}
        for key in identity_keys:
            if isinstance(value := clear[key], _SCALARS) and value != "" and value not in identities:
                identities.add(canonical(value))
        for key in content_keys:
            value = clear[key]
            if isinstance(value, _MAY_HOLD_TEXT) and value != REDACTED and not _is_hidden(value):
                sealed[key], clear[key] = value, ENCRYPTED
        return clear, sealed

    def _sealed(self, table: Table, row: Row, content: Row) -> bytes:
        content = {place: value for place, value in content.items() if value}
        shared = {name: row[name] for name in ("trace_id", "span_id", "start_time")}
        sealed = {"key_id": self._sealer.key_id, "sealed": self._sealer.seal(content)}
        return msgspec.json.encode(shared | {"item_id": row[table.id]} | sealed)


def summary_row(summary: Summary) -> Row:
    row: Row = msgspec.structs.asdict(summary)
    row["trace_id"] = run_id(summary.trace_id, row.pop("tenant"))
    row["pass_id"] = hashlib.blake2b(msgspec.json.encode(summary), digest_size=8).hexdigest()
    return row


def _special_keys(given: tuple[Shape, bytes, bytes]) -> tuple[list[str], list[str]]:
    """Those that hold content, and those that name a person."""
    shape, content, identities = given
    # A key that redaction has changed is not in the record, and was built from data.
    changed = [key for key in shape.positions if "<" in key]
    return sorted({*keys_among(content, shape.positions), *changed}), keys_among(identities, shape.positions)


def _is_hidden(value: Value) -> bool:
    return isinstance(value, str) and (not value or bool(PSEUDONYM.fullmatch(value)))


def _pseudonyms(encoded: bytes) -> set[str]:
    """Wherever they stand, JSON bags included."""
    return set(map(bytes.decode, _PSEUDONYMS.findall(encoded)))


def _text(value: object) -> str | None:
    return value if isinstance(value, str) else None
