"""Redacts a run under one policy."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from collector_svc.cache import Cache
from collector_svc.dialects.standard_keys import COST, COST_SOURCE, COUNT_KEYS, REPORTED_COST, copies
from collector_svc.genai.fields import Layout, Location
from collector_svc.genai.run import Run, Span
from collector_svc.genai.tags import CONTENT_KINDS, Tag
from collector_svc.otlp.envelope import Group
from collector_svc.otlp.records import MAX_CACHED_ORIGIN_BYTES, STATUS_ERROR, Origin
from collector_svc.otlp.signals import Signal
from collector_svc.otlp.tenants import TENANT
from collector_svc.otlp.tracestate import with_further_sampling, with_threshold
from collector_svc.otlp.values import (
    MAX_CACHED_KEY_BYTES,
    Attributes,
    Pair,
    Shape,
    Value,
    decode_value,
    value_of,
)
from collector_svc.pii.findings import IDENTITY, Personal
from collector_svc.pii.known_values import KnownValues
from collector_svc.redaction.edits import Edit, Editor
from collector_svc.redaction.policy import Context, Notes, Policy
from collector_svc.redaction.rules import step
from collector_svc.redaction.schema import EVENT_BODY, Schema
from collector_svc.redaction.series import SeriesRedactor
from collector_svc.redaction.settings import RedactionSettings
from collector_svc.redaction.walk import TEMPLATE_KEYS, Walk, is_genai_event, routes_in
from collector_svc.redaction.wording.echoes import Echoes, find_echoes
from collector_svc.redaction.wording.words import could_hold_content, holds_output
from collector_svc.settings.keys import Key

_MOST_ERRORS = 4  # of a run; the later ones are compared with all of its content
_says_error = re.compile("error", re.IGNORECASE).search


class RedactedRun(NamedTuple):
    groups: dict[Signal, list[Group]]
    personal: Personal  # what was given, and what was found
    hidden: list[tuple[str, str]]  # the action and entity for each value
    untagged: list[str]  # keys, as a log may show them


def _sampling_mark(run: Run) -> Callable[[str], str]:
    threshold = run.verdict.threshold if run.verdict else 0
    if run.verdict and run.verdict.by_session:
        return lambda state: with_further_sampling(state, threshold, run.trace_id)
    return lambda state: with_threshold(state, threshold)


class Redactor:
    def __init__(
        self, settings: RedactionSettings, key: Key, mark: Callable[[Origin, bool], dict[str, str]]
    ) -> None:
        """`mark` gives what a resource gains whatever the policy says. It is told if the policy shows tenants."""
        self._mark = mark
        self._policy = Policy(settings, key)
        self.schema = self._policy.schema
        self._editor = self.editor(Context())
        self._labels = self.editor(Context(is_label=True))
        self._series = SeriesRedactor(self._editor)
        self._hidden = HiddenContent(self.schema)
        self._hidden_from_labels = HiddenContent(self.schema, for_labels=True)
        self._origins = Cache[Origin, Edit](
            lambda origin: self._origin(origin, self._editor),
            MAX_CACHED_ORIGIN_BYTES,
            lambda origin, _: origin.size,
        )
        self._withheld = Cache(
            self._copies_of_hidden_keys, MAX_CACHED_KEY_BYTES, lambda layout, _: layout.shape.size
        )

    def redact(self, run: Run, personal: Personal) -> RedactedRun:
        """Changes none of its arguments. `personal` is what earlier passes found."""
        if run.points:
            series, notes = self._series.redact(run.points)
            return RedactedRun({Signal.METRICS: series}, personal, notes.counts, notes.untagged)
        mark, routes = _sampling_mark(run), routes_in(run.spans)
        first = Walk(self._editor, mark, routes)
        groups, notes = self._walk(run, self._editor, first)
        if notes.personal:
            # KnownValues keeps only the first of them, so identities go first.
            personal = sorted(dict.fromkeys(personal + notes.personal), key=lambda pair: pair[1] != IDENTITY)
        known = KnownValues(personal)
        echoes = self._hidden.echoes(run, notes.phrases) if notes.phrases else frozenset()
        # What is hidden in one place may be readable in another, and then the run is walked again.
        if echoes or (known and notes.shows_any_of(known)):
            editor = Editor(self._policy, Context(known, echoes), self._editor)
            groups, notes = self._walk(run, editor, Walk(editor, mark, routes, first))
        return RedactedRun(groups, personal, notes.counts, notes.untagged)

    def echoes_in_labels(self, run: Run, labels: Collection[str]) -> Echoes:
        """Where these repeat the run's content, or anything else that the policy hides of it."""
        return self._hidden_from_labels.echoes(run, labels) if labels else frozenset()

    def editor(self, context: Context) -> Editor:
        return Editor(self._policy, context)

    def label(self, key: str, value: str, editor: Editor | None = None) -> str:
        """An attribute's value as a metric label or a run summary may show it."""
        result = (editor or self._labels).places[key, value, ()].result
        return result if isinstance(result, str) else ""

    def shown_key(self, key: str, editor: Editor | None = None) -> str:
        return str((editor or self._labels).keys[key].result)

    def scans(self) -> Counter[str]:
        """How many texts have been found in a cache so far, and how many were given to the detectors."""
        masker = self._policy.masker
        scanned = masker.texts_scanned
        return Counter(cached=masker.texts_given - scanned + self._editor.cached_messages, scanned=scanned)

    def _walk(self, run: Run, editor: Editor, walk: Walk) -> tuple[dict[Signal, list[Group]], Notes]:
        encoded = {
            Signal.TRACES: [(span.origin, walk.span(span, self._added(span))) for span in run.spans],
            Signal.LOGS: [
                (log.origin, walk.log(log, self._added(log.call) if log.call else None)) for log in run.logs
            ],
        }
        groups: dict[Signal, list[Group]] = {}
        for signal, items in encoded.items():
            by_origin: dict[Origin, list[bytes]] = {}
            for origin, item in items:
                by_origin.setdefault(origin, []).append(item)
            for origin, shared in by_origin.items():
                edit = self._origins[origin] if editor is self._editor else self._origin(origin, editor)
                walk.edits.append(edit)
                groups.setdefault(signal, []).append(Group(edit.result[0], edit.result[1], shared))
        return groups, walk.notes()

    def _origin(self, origin: Origin, editor: Editor) -> Edit:
        walk = Walk(editor)
        mark = self._mark(origin, not self.schema.tag_of(TENANT).hidden_by_user)
        added = {"collector.schema.version": self.schema.version, **dict.fromkeys(mark)}
        return Edit(walk.origin(origin, added, mark.items()), walk.notes())

    def withheld(self, span: Span) -> frozenset[str]:
        """The standard keys that would bring back the value of a key that the user hid."""
        withheld = self._withheld[span.fields.layout]
        for event in span.event_fields:
            withheld |= self._withheld[event.layout]
        if REPORTED_COST in withheld and span.added.get(COST_SOURCE) == "reported":
            withheld |= {COST}
        return withheld

    def _added(self, span: Span) -> dict[str, Value]:
        withheld = self.withheld(span) if span.added else None
        return span.added | dict.fromkeys(withheld.intersection(span.added)) if withheld else span.added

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


class HiddenContent:
    """The text that a policy hides of a run, and which the run's errors and names must therefore not repeat."""

    def __init__(self, schema: Schema, for_labels: bool = False) -> None:
        """A label repeats no content, even if the policy shows that elsewhere."""
        self._for_labels = for_labels
        self._schema = schema
        self._keys = Cache(self._hidden_keys, MAX_CACHED_KEY_BYTES, lambda shape, _: shape.size)

    def echoes(self, run: Run, phrases: Collection[str]) -> Echoes:
        """Where these repeat the run's hidden content. An error that a prompt repeats later is no echo of it."""
        found = find_echoes(phrases, self._texts(run))
        failed = [span for span in run.spans if span.status_code == STATUS_ERROR] if found else []
        judged: set[tuple[str, str, str]] = set()
        for span in sorted(failed, key=lambda span: span.end)[:_MOST_ERRORS]:
            raised = (str(event.attributes.get("exception.message")) for event in span.events)
            if own := found.intersection(find_echoes(phrases, [span.status_message, *raised])) - judged:
                judged |= own
                found -= own - find_echoes(phrases, self._texts(run, until=span.end))
        return found

    def _texts(self, run: Run, until: int = 2**64) -> Iterator[str]:
        """One at a time, since decoded text can be four times the size."""
        events = (event for span in run.spans for event in span.events if event.time <= until)
        logs = [log for log in run.logs if log.time <= until]
        # Each turn of a chat repeats those before it, and a parent span its children.
        pairs = {
            pair for records in (events, logs) for each in records for _, pair in self._in(each.attributes)
        }
        for span in run.spans:
            failed = span.status_code == STATUS_ERROR
            for key, pair in self._in(span.attributes):
                is_output = (failed or span.end > until) and holds_output(key)
                # Some libraries copy a span's error into its output.
                is_the_error = is_output and failed and _says_error(str(value_of(pair)))
                if not is_the_error and (span.end if is_output and not failed else span.start) <= until:
                    pairs.add(pair)
        for pair in sorted(pairs):
            yield str(value_of(pair))
        if self._is_hidden(EVENT_BODY):
            for log in logs:
                if is_genai_event(log):
                    yield str(decode_value(log.body))

    def _in(self, attributes: Attributes) -> Iterator[tuple[str, Pair]]:
        positions = attributes.shape.positions
        return ((key, attributes.pairs[positions[key]]) for key in self._keys[attributes.shape])

    def _hidden_keys(self, shape: Shape) -> list[str]:
        return [key for key in shape.positions if self._is_hidden(key) and could_hold_content(key)]

    def _is_hidden(self, key: str) -> bool:
        tagged = self._schema.tag_of(key)
        if self._for_labels and tagged.tag in CONTENT_KINDS:
            return True
        is_untagged = tagged.tag is Tag.UNTAGGED and key not in TEMPLATE_KEYS
        is_text = is_untagged or tagged.hidden_by_user or tagged.tag in CONTENT_KINDS
        return is_text and self._schema.outcome(tagged.tag) in (Tag.HASH, Tag.REDACT, Tag.DROP)
