"""Redacts a run under one policy."""

from collections import Counter
from typing import NamedTuple

from collector_svc.cache import Cache
from collector_svc.dialects.standard_keys import COST, COUNT_KEYS, REPORTED_COST, copies
from collector_svc.genai.fields import Layout, Location
from collector_svc.genai.run import Run
from collector_svc.genai.span import Span
from collector_svc.genai.tags import Tag
from collector_svc.otlp.attributes import MAX_CACHED_KEY_BYTES
from collector_svc.otlp.envelope import Group
from collector_svc.otlp.records import MAX_CACHED_ORIGIN_BYTES, Origin
from collector_svc.otlp.signals import Signal
from collector_svc.otlp.values import Value
from collector_svc.pii import KnownValues, Masker
from collector_svc.redaction.edits import Edit, Editor
from collector_svc.redaction.hashing import Hasher
from collector_svc.redaction.rules import step
from collector_svc.redaction.schema import Schema
from collector_svc.redaction.settings import RedactionSettings
from collector_svc.redaction.values import IDENTITY, Notes, Personal
from collector_svc.redaction.walk import Walk
from collector_svc.settings.keys import Key


class RedactedRun(NamedTuple):
    groups: dict[Signal, list[Group]]
    personal: Personal  # what was given, and what was found
    hidden: list[tuple[str, str]]  # the action and entity for each value
    untagged: list[str]  # keys, as they left


class Redactor:
    def __init__(self, settings: RedactionSettings, key: Key) -> None:
        self.schema = Schema(settings)
        self._masker = Masker(settings)
        self._hasher = Hasher(key)
        self._editor = self.editor_knowing(None)
        self._origins = Cache[Origin, Edit](
            lambda origin: self._origin(origin, self._editor),
            MAX_CACHED_ORIGIN_BYTES,
            lambda origin, _: origin.size,
        )
        self._withheld = Cache(
            self._copies_of_hidden_keys, MAX_CACHED_KEY_BYTES, lambda layout, _: layout.shape.size
        )

    def redact(self, run: Run, quotes_content: bool, personal: Personal) -> RedactedRun:
        """Changes none of its arguments.

        `quotes_content` says that error text may quote a prompt. `personal` is what earlier passes found.
        """
        groups, notes = self._walk(run, quotes_content, self._editor)
        if notes.personal:
            # Only so many are used, so identities go first.
            personal = sorted(dict.fromkeys(personal + notes.personal), key=lambda pair: pair[1] != IDENTITY)
        known = KnownValues(personal)
        # A value that is personal in one place may be readable in another, and then the run is walked again.
        if known and known.occur_in(set(notes.visible)):
            groups, notes = self._walk(run, quotes_content, self.editor_knowing(known))
        return RedactedRun(groups, personal, notes.counts, notes.untagged)

    def editor_knowing(self, known: KnownValues | None) -> Editor:
        return Editor(self.schema, self._masker, self._hasher, known)

    def label(self, key: str, value: str, editor: Editor | None = None) -> str:
        """An attribute's value as a metric label or a run summary may show it."""
        result = (editor or self._editor).places[key, value, True].result
        return result if isinstance(result, str) else ""

    def shown_key(self, key: str, editor: Editor | None = None) -> str:
        return str((editor or self._editor).keys[key].result)

    def scans(self) -> Counter[str]:
        """How many texts have been found in a cache so far, and how many were given to the detectors."""
        scanned = self._masker.texts_scanned
        return Counter(
            cached=self._masker.texts_given - scanned + self._editor.cached_messages, scanned=scanned
        )

    def _walk(
        self, run: Run, quotes_content: bool, editor: Editor
    ) -> tuple[dict[Signal, list[Group]], Notes]:
        walk = Walk(editor, quotes_content, run.verdict.threshold if run.verdict else 0)
        encoded = {
            Signal.TRACES: [(span.origin, walk.span(span, self._added(span))) for span in run.spans],
            Signal.LOGS: [(log.origin, walk.log(log)) for log in run.logs],
        }
        groups: dict[Signal, list[Group]] = {}
        for signal in Signal:
            by_origin: dict[Origin, list[bytes]] = {}
            for origin, item in encoded[signal]:
                by_origin.setdefault(origin, []).append(item)
            for origin, shared in by_origin.items():
                edit = self._origins[origin] if editor is self._editor else self._origin(origin, editor)
                walk.edits.append(edit)
                groups.setdefault(signal, []).append(Group(edit.result[0], edit.result[1], shared))
        return groups, walk.notes()

    def _origin(self, origin: Origin, editor: Editor) -> Edit:
        walk = Walk(editor, quotes_content=True)
        encoded = walk.origin(origin, {"collector.schema.version": self.schema.version})
        return Edit(encoded, walk.notes())

    def _added(self, span: Span) -> dict[str, Value]:
        """A standard key must not bring back the value of a key that the user hid."""
        withheld = self._withheld[span.fields.layout]
        if not withheld:
            return span.added
        if REPORTED_COST in withheld and span.added.get("collector.cost.source") == "reported":
            withheld |= {COST}
        return span.added | dict.fromkeys(withheld.intersection(span.added))

    def _copies_of_hidden_keys(self, layout: Layout) -> frozenset[str]:
        return frozenset(copy for copy, source in copies(layout) if self._is_hidden(source, copy))

    def _is_hidden(self, source: Location, copy: str) -> bool:
        tagged = self.schema.tag_of(source.key)
        paths = tagged.paths
        for member in filter(lambda each: not each.isdigit(), source.path):
            rule, paths = step(paths, member)
            if rule:
                return rule.tag is not Tag.RETAIN
        # Hiding a model's whole reply does not hide the token counts inside it.
        return tagged.hidden_by_user and not (source.path and copy in COUNT_KEYS.values())
