"""Turns redacted batches into table rows, and sets their content apart to be sealed."""

import functools
import hashlib
import itertools
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator

import msgspec

from collector_svc.archive.options import Options
from collector_svc.archive.storage.tables import NO_TRACE, Row
from collector_svc.cache import Cache
from collector_svc.calls.index import index_run
from collector_svc.dialects.content import actor
from collector_svc.dialects.reader import Reader
from collector_svc.genai.run import Run
from collector_svc.genai.span import Span
from collector_svc.genai.tags import REDACTED, Tag
from collector_svc.metrics.meter import Meter
from collector_svc.otlp.attributes import MAX_CACHED_KEY_BYTES, Attributes, value_of
from collector_svc.otlp.envelope import Group, read_groups
from collector_svc.otlp.fragments import SUMMARISED
from collector_svc.otlp.records import Origin, read_log, read_origin
from collector_svc.otlp.tracestate import NEVER, threshold_in
from collector_svc.otlp.values import Value, decode_value
from collector_svc.otlp.views import SpanView
from collector_svc.pipeline.summaries.fields import CONTENT_TAGS, names_a_person
from collector_svc.pipeline.summaries.record import Summary
from collector_svc.redaction.hashing import ARGS_HASH, PSEUDONYM, canonical
from collector_svc.redaction.schema import Schema, key_size

ENCRYPTED = "<ENCRYPTED>"
CONTENT = "content"  # a row's member that no table has: what is to be sealed

_PSEUDONYMS = re.compile(PSEUDONYM.pattern.encode())
_STATUSES = {1: "ok", 2: "error"}
_COUNTS = ("input", "output", "cache_read", "cache_write", "reasoning")
_CACHED_BYTES, _LONGEST_CACHED = 4 * 1024 * 1024, 512
_MAX_COUNT = 2**53

_Resource = tuple[msgspec.Raw, Row, set[str]]  # what is in the clear, what is sealed, and whom it names


class RowMaker:
    def __init__(self, options: Options) -> None:
        self._reader = Reader(options.dialect)
        self._schema = Schema(options.policy)
        self._value_of = Cache(
            value_of, _CACHED_BYTES, lambda pair, _: 2 * len(pair) + 150, _LONGEST_CACHED
        ).__getitem__
        self._is_text = Cache(self._may_be_free_text, MAX_CACHED_KEY_BYTES, key_size)
        self._is_identity = Cache(
            functools.partial(names_a_person, self._schema), MAX_CACHED_KEY_BYTES, key_size
        )

    def spans(self, request: bytes, share: int, shares: int) -> Iterator[Row]:
        """Those of one share of the runs."""
        runs: defaultdict[bytes, dict[bytes, tuple[Span, bytes, _Resource]]] = defaultdict(dict)
        for group in read_groups(request):
            origin, resource = self._origin(group)
            for encoded in group.items:
                if shares > 1 and zlib.crc32(SpanView.FromString(encoded).trace_id) % shares != share:
                    continue
                span = self._reader.span(encoded, origin)
                runs[span.trace_id][span.span_id] = span, encoded, resource
        for trace_id, by_id in runs.items():
            run = Run(
                trace_id,
                sorted((each[0] for each in by_id.values()), key=lambda span: span.start),
                [],
                Meter(),
                0.0,
            )
            index_run(run)  # tells calls from their duplicate records, and hands prompt versions down
            actors: dict[bytes, str | None] = {}
            for facts, _ in run.index.tree.links:
                span, encoded, resource = by_id[facts.span_id]
                actors[facts.span_id] = actor(span) or actors.get(facts.parent_id)
                yield self._span(span, encoded, resource, actors[facts.span_id])

    def _span(self, span: Span, encoded: bytes, of_resource: _Resource, person: str | None) -> Row:
        facts, identities = span.facts, set(filter(None, [person]))
        attributes, sealed = self._split(span.attributes, identities)
        events = [self._split(event.attributes, identities) for event in span.events]
        linked = [self._split(link.attributes, identities) for link in span.links]
        resource, sealed_resource, in_resource = of_resource
        identities.update(in_resource, _pseudonyms(encoded))
        identities.discard(_text(attributes.get(ARGS_HASH)) or "")
        usage = None if "collector.cost.skipped" in attributes else facts.usage
        cost = attributes.get("gen_ai.usage.cost")
        content = {
            "attributes": sealed,
            "status_message": span.status_message if span.status_message != REDACTED else "",
            "events": _any_of([own for _, own in events]),
            "links": _any_of([own for _, own in linked]),
            "resource": sealed_resource,
        }
        return {
            "trace_id": span.trace_id.hex(),
            "span_id": facts.span_id.hex(),
            "parent_span_id": facts.parent_id.hex() or None,
            "start_time": facts.start // 1000,
            "duration_ms": max(facts.end - facts.start, 0) / 1e6,
            "name": span.name,
            "service": span.source.service or None,
            "kind": facts.kind,
            "is_call": facts.is_call,
            "operation": facts.operation or None,
            "provider": facts.provider or None,
            "model": facts.model or None,
            "request_model": facts.request_model or None,
            **{f"{name}_tokens": min(getattr(usage, name), _MAX_COUNT) for name in _COUNTS if usage},
            "cost": cost if isinstance(cost, float) else None,
            "tool_name": facts.tool or None,
            "args_hash": _text(attributes.get(ARGS_HASH)),
            "policy_decision": facts.policy_decision or None,
            "policy_rule": facts.policy_rule or None,
            "actor": person,
            "agent": facts.agent or None,
            "prompt_version": facts.prompt_version or None,
            "error_category": _text(attributes.get("collector.error.category")),
            "error_reason": _text(attributes.get("collector.error.reason")),
            "status": _STATUSES.get(span.status_code),
            "sampling_weight": NEVER / (NEVER - threshold_in(span.trace_state)),
            "attributes": attributes,
            "resource": resource,
            "scope": span.origin.scope_name or None,
            "events": [
                {"name": event.name, "time_us": event.time // 1000, "attributes": own}
                for event, (own, _) in zip(span.events, events, strict=True)
            ],
            "links": [
                {"trace_id": link.trace_id.hex(), "span_id": link.span_id.hex(), "attributes": own}
                for link, (own, _) in zip(span.links, linked, strict=True)
            ],
            "identities": sorted(identities),
            CONTENT: {place: value for place, value in content.items() if value},
        }

    def logs(self, request: bytes, share: int, shares: int) -> Iterator[Row]:
        positions = itertools.count()
        for group in read_groups(request):
            origin, (resource, sealed_resource, in_resource) = self._origin(group)
            for encoded in group.items:
                if (position := next(positions)) % shares != share:
                    continue
                log, identities = read_log(encoded), {*in_resource, *_pseudonyms(encoded)}
                log_id = hashlib.blake2b(group.resource + encoded, digest_size=12).hexdigest()
                attributes, sealed = self._split(log.attributes, identities)
                body = decode_value(log.body)
                content = {
                    "attributes": sealed,
                    "body": body != REDACTED and body,
                    "resource": sealed_resource,
                }
                yield {
                    "trace_id": log.trace_id.hex() or NO_TRACE + log_id,
                    "log_id": log_id,
                    "position": position,
                    "span_id": log.span_id.hex() or None,
                    "start_time": log.time // 1000,
                    "name": log.event_name or _text(attributes.get("event.name")),
                    "service": _text(origin.resource.get("service.name")),
                    "severity": log.severity_text or None,
                    "attributes": attributes,
                    "resource": resource,
                    "identities": sorted(identities),
                    CONTENT: {place: value for place, value in content.items() if value},
                }

    def _origin(self, group: Group) -> tuple[Origin, _Resource]:
        origin, identities = read_origin(group.resource, group.scope), _pseudonyms(group.resource)
        clear, sealed = self._split(origin.resource, identities)
        return origin, (msgspec.Raw(msgspec.json.encode(clear)), sealed, identities)

    def _split(self, attributes: Attributes, identities: set[str]) -> tuple[Row, Row]:
        """What is stored in the clear, and what is sealed. Adds whom they name to `identities`."""
        clear = dict(zip(attributes.shape.keys, map(self._value_of, attributes.pairs), strict=True))
        sealed = {}
        for key in filter(self._is_identity.__getitem__, clear):
            if isinstance(value := clear[key], str | int | float) and value != "":
                identities.add(canonical(value))
        for key in filter(self._is_text.__getitem__, clear):
            if _says_something(value := clear[key]):
                sealed[key] = value
        return clear | dict.fromkeys(sealed, ENCRYPTED), sealed

    def _may_be_free_text(self, key: str) -> bool:
        """By the key alone, since a batch may have been redacted under a policy that a reload has replaced."""
        if key == SUMMARISED:
            return False
        field = self._schema.tag_of(key)
        if field.tag in (*CONTENT_TAGS, Tag.UNTAGGED, Tag.NUMBER) or field.library_tag in CONTENT_TAGS:
            return True
        return field.hidden_by_user


def summary_row(summary: Summary) -> Row:
    row: Row = msgspec.structs.asdict(summary)
    row["pass_id"] = hashlib.blake2b(msgspec.json.encode(summary), digest_size=8).hexdigest()
    return row


def _says_something(value: Value) -> bool:
    if isinstance(value, str):
        return value not in ("", REDACTED) and not PSEUDONYM.fullmatch(value)
    return isinstance(value, bytes | list | dict)


def _pseudonyms(encoded: bytes) -> set[str]:
    """Wherever they stand, JSON bags included."""
    return {found.decode() for found in _PSEUDONYMS.findall(encoded)}


def _any_of(parts: list[Row]) -> list[Row]:
    return parts if any(parts) else []


def _text(value: object) -> str | None:
    return value if isinstance(value, str) else None
