"""The one walk over every place in a run where text can sit."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from opentelemetry.proto.common.v1.common_pb2 import EntityRef
from opentelemetry.proto.trace.v1.trace_pb2 import Status

from collector_svc.genai.run import Run
from collector_svc.genai.span import Log, Span
from collector_svc.metrics.meter import Family, Meter
from collector_svc.otlp import views
from collector_svc.otlp.attributes import Attributes, read_attributes
from collector_svc.otlp.envelope import Group, count_items, split_groups, write_groups
from collector_svc.otlp.records import Event, Origin
from collector_svc.otlp.tracestate import with_threshold
from collector_svc.otlp.values import Value
from collector_svc.pii import DETECTOR_FAILURE, KnownValues, Masker
from collector_svc.processors.redaction import frames
from collector_svc.processors.redaction.fields import FieldRedactor, Pass
from collector_svc.processors.redaction.hashing import Hasher
from collector_svc.processors.redaction.output import Payload, Redacted
from collector_svc.processors.redaction.schema import Schema
from collector_svc.processors.redaction.settings import RedactionSettings
from collector_svc.processors.redaction.values import IDENTITY, Notes
from collector_svc.settings.keys import Key

logger = logging.getLogger(__name__)

REDACTIONS = Family(
    "collector_redactions_total",
    "counter",
    "Values hidden, once for each policy. Entity DETECTOR_FAILURE: redacted whole since scanning failed.",
    ("action", "entity"),
)

SCANS = Family(
    "collector_scans_total", "counter", "Texts given to the detectors: cached or scanned.", ("result",)
)

BATCH_BYTES = 1024 * 1024
MAX_NEW_UNTAGGED = 1000

_is_state_entry = re.compile(r"[a-z0-9][a-z0-9_*/@-]{0,255}=[ -+\--<>-~]{1,256}").fullmatch
_is_sampling_state = re.compile(r"ot=(?:(?:th|rv):[0-9a-f]{1,14};?)+").fullmatch


Personal = list[tuple[str, str]]


class Redactor:
    def __init__(self, settings: RedactionSettings, key: Key) -> None:
        self.schema = Schema(settings)
        self.masker = Masker(settings)
        self.hasher = Hasher(key)
        self.untagged: list[str] = []  # keys met since the caller last emptied this
        self._new_untagged: list[str] = []  # not yet checked for their run's personal values
        self._fields = fields = FieldRedactor(self.schema, self.masker, self.hasher, self._note_untagged)
        self._span_name = fields.slot("span:name")
        self._event_name = fields.slot("event:name")

    def redact(self, run: Run, quotes_content: bool, personal: Personal) -> tuple[list[Group], list[Group]]:
        """The run's spans and log records. `personal` holds what earlier passes found, and is added to."""
        this = Pass(quotes_content)
        redacted = self._run(run, this)
        notes = _notes_of(this)
        if found := [pair for each, _ in notes if each.personal for pair in each.personal]:
            # Only so many are used, so identities go first.
            personal[:] = sorted(dict.fromkeys([*personal, *found]), key=lambda pair: pair[1] != IDENTITY)
        known = KnownValues(personal) if personal else None
        if known and known.occur_in({text for each, _ in notes for text in each.visible}):
            this = Pass(quotes_content, known)
            redacted = self._run(run, this)
            notes = _notes_of(this)
        if self._new_untagged:
            self.untagged += [known.replace(key).text if known else key for key in self._new_untagged]
            self._new_untagged.clear()
        for each, uses in notes:
            for labels in each.counts:
                run.meter.add(REDACTIONS, labels, uses)
        return redacted

    def has_content(self, run: Run) -> bool:
        return any(self._fields.has_content(span.attributes) for span in run.spans)

    def label(self, key: str, value: str, known: KnownValues | None = None) -> str:
        """An attribute's value as a metric label or a run summary may show it."""
        return self._text(key, value, Pass(True, known))

    def count_scans(self, meter: Meter) -> None:
        masker = self.masker
        meter.add(SCANS, ("cached",), masker.cache_hits + self._fields.remembered_messages)
        meter.add(SCANS, ("scanned",), masker.cache_misses)
        masker.cache_hits = masker.cache_misses = self._fields.remembered_messages = 0

    def shown_key(self, key: str, known: KnownValues | None = None) -> str:
        return self._fields.key(key, Pass(True, known))

    @staticmethod
    def batches(payload: Payload, groups: Iterable[Group]) -> Iterator[Redacted]:
        for batch in split_groups(groups, BATCH_BYTES):
            yield Redacted(payload, count_items(batch), write_groups(batch))

    def _note_untagged(self, key: str) -> None:
        if len(self.untagged) + len(self._new_untagged) < MAX_NEW_UNTAGGED:
            self._new_untagged.append(key)

    def _run(self, run: Run, this: Pass) -> tuple[list[Group], list[Group]]:
        threshold = run.verdict.threshold if run.verdict else 0
        spans: dict[Origin, list[bytes]] = {}
        for span in run.spans:
            try:
                encoded = self._span(span, threshold, this)
            except Exception as error:
                encoded = frames.bare_span(span, threshold)
                _note_failure(error, this)
            spans.setdefault(span.origin, []).append(encoded)
        logs: dict[Origin, list[bytes]] = {}
        for log in run.logs:
            try:
                encoded = self._log(log, this)
            except Exception as error:
                encoded = frames.bare_log(log)
                _note_failure(error, this)
            logs.setdefault(log.origin, []).append(encoded)
        return (
            [Group(*self._origin(origin, this), items) for origin, items in spans.items()],
            [Group(*self._origin(origin, this), items) for origin, items in logs.items()],
        )

    def _span(self, span: Span, threshold: int, this: Pass) -> bytes:
        attributes = self._fields.attributes(frames.SPAN_ATTRIBUTE, span.attributes, span.added, this)
        name = self._fields.text(self._span_name, span.name, this)
        if span.frame and name == span.name:
            return b"".join((span.frame, frames.state_field(threshold), attributes))
        view = frames.known_fields(views.SpanView, span.encoded)
        view.name = name
        view.trace_state = with_threshold(self._trace_state(view.trace_state, this), threshold)
        message = self._text("span:status_message", span.status_message, this)
        view.status = Status(code=span.status_code, message=message).SerializeToString()  # type: ignore[arg-type]
        view.events[:] = [self._event(*event, this) for event in zip(view.events, span.events, strict=True)]
        view.links[:] = [self._link(link, this) for link in view.links]
        return frames.with_attributes(view, attributes)

    def _event(self, encoded: bytes, event: Event, this: Pass) -> bytes:
        view = frames.known_fields(views.EventView, encoded)
        view.name = self._fields.text(self._event_name, event.name, this)
        return self._with_redacted(view, this, event.attributes)

    def _link(self, encoded: bytes, this: Pass) -> bytes:
        view = frames.known_fields(views.LinkView, encoded)
        if len(view.trace_id) != 16 or len(view.span_id) != 8:
            view.trace_id, view.span_id = bytes(16), bytes(8)
        view.trace_state = self._trace_state(view.trace_state, this)
        return self._with_redacted(view, this)

    def _with_redacted(
        self,
        view: Any,
        this: Pass,
        attributes: Attributes | None = None,
        added: dict[str, Value] | None = None,
    ) -> bytes:
        attributes = attributes or read_attributes(view.attributes[:])
        return frames.with_attributes(
            view, self._fields.attributes(frames.attribute_tag(view.DESCRIPTOR), attributes, added, this)
        )

    def _trace_state(self, state: str, this: Pass) -> str:
        """An entry stays whole or goes, since a replacement would not be valid there."""

        def stays(entry: str) -> bool:
            return bool(_is_sampling_state(entry)) or (
                bool(_is_state_entry(entry)) and self._text("span:trace_state", entry, this) == entry
            )

        entries = [entry.strip() for entry in state.split(",", 32)[:32]]
        # Sampling's own keys are kept apart from others in the same entry, which may have to go.
        parts = [
            part
            for e in entries
            for part in ([f"ot={p}" for p in e[3:].split(";")] if e[:3] == "ot=" else [e])
        ]
        kept = list(filter(stays, parts))
        ours = ";".join(part[3:] for part in kept if part.startswith("ot="))
        return ",".join(
            ([f"ot={ours}"] if ours else []) + [part for part in kept if not part.startswith("ot=")]
        )

    def _log(self, log: Log, this: Pass) -> bytes:
        view = frames.known_fields(views.LogView, log.encoded)
        view.body = self._fields.encoded(self._fields.slot("log:body"), log.body, this) or b""
        view.severity_text = self._text("log:severity_text", view.severity_text, this)
        view.event_name = self._text("log:event_name", log.event_name, this)
        return self._with_redacted(view, this, log.attributes)

    def _origin(self, origin: Origin, this: Pass) -> tuple[bytes, bytes]:
        plan: Any = None if this.known else origin.plans.get(self)
        if plan is None:
            own = Pass(quotes_content=True, known=this.known)
            try:
                encoded = (self._resource(origin, own), self._scope(origin, own))
            except Exception as error:
                _note_failure(error, own)
                encoded = (b"", b"")
            plan = (encoded, own.edits)
            if not this.known:
                origin.plans[self] = plan
        (resource, scope), edits = plan
        this.edits += edits
        return resource, scope

    def _resource(self, origin: Origin, this: Pass) -> bytes:
        group = frames.known_fields(views.ResourceGroupView, origin.encoded_resource)
        view = frames.known_fields(views.ResourceView, group.resource)
        view.entity_refs[:] = [self._entity(encoded, this) for encoded in view.entity_refs]
        group.resource = self._with_redacted(
            view, this, origin.resource, {"collector.schema.version": self.schema.version}
        )
        group.schema_url = self._text("schema:url", group.schema_url, this)
        encoded: bytes = group.SerializeToString()
        return encoded

    def _entity(self, encoded: bytes, this: Pass) -> bytes:
        entity = EntityRef.FromString(encoded)
        return EntityRef(
            schema_url=self._text("schema:url", entity.schema_url, this),
            type=self._text("entity:type", entity.type, this),
            id_keys=[self._fields.key(key, this) for key in entity.id_keys],
            description_keys=[self._fields.key(key, this) for key in entity.description_keys],
        ).SerializeToString()

    def _scope(self, origin: Origin, this: Pass) -> bytes:
        group = frames.known_fields(views.ScopeGroupView, origin.encoded_scope)
        view = frames.known_fields(views.ScopeView, group.scope)
        view.name = self._text("scope:name", view.name, this)
        view.version = self._text("scope:version", view.version, this)
        group.scope = self._with_redacted(view, this)
        group.schema_url = self._text("schema:url", group.schema_url, this)
        encoded: bytes = group.SerializeToString()
        return encoded

    def _text(self, key: str, text: str, this: Pass) -> str:
        return self._fields.text(self._fields.slot(key), text, this)


def _notes_of(this: Pass) -> list[tuple[Notes, int]]:
    return [(edit.notes, uses) for edit, uses in Counter(this.edits).items() if edit.notes]


def _note_failure(error: Exception, this: Pass) -> None:
    logger.error(
        "Redaction failed with %s; the item leaves with its ids and times only", type(error).__name__
    )
    this.note(Notes([("redact", DETECTOR_FAILURE)]))
