"""The keys in some traffic that a policy has no tag for."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import assert_never

from collector_svc.genai.coerce import PATH_MARK
from collector_svc.genai.tags import Tag
from collector_svc.otlp.fragments import Fragment, Received
from collector_svc.otlp.points import read_point
from collector_svc.otlp.records import read_log, read_origin, read_span
from collector_svc.otlp.signals import Signal
from collector_svc.otlp.values import Attributes
from collector_svc.pii.findings import IDENTITY
from collector_svc.pii.keys import entity_of
from collector_svc.pii.known_values import KnownValues
from collector_svc.pii.masker import Masker
from collector_svc.record.pseudonyms import canonical
from collector_svc.redaction.schema import MAX_KEY_LENGTH, Schema
from collector_svc.redaction.settings import RedactionSettings
from collector_svc.redaction.wording.words import Words, clean_key

MAX_LISTED_KEYS = 10_000


@dataclass(frozen=True)
class UntaggedKeys:
    uses: dict[str, int]  # by pattern, in order
    unlisted: int  # uses of keys that are personal data themselves
    is_partial: bool

    def __bool__(self) -> bool:
        return bool(self.uses or self.unlisted)

    def rows(self) -> Iterator[tuple[str, int, str]]:
        yield from ((pattern, count, entity_of(pattern) or "") for pattern, count in self.uses.items())
        if self.unlisted:
            yield "(keys that hold personal data)", self.unlisted, ""

    def as_yaml(self) -> str:
        if not self:
            return "# Every key in these files has a tag.\n"
        lines = [
            "# Keys with no tag. Their values follow `unknown:`, apart from counts, sizes and durations.",
            "# Choose retain, hash, redact, mask, outline or drop for each, and paste this under processors.redaction.",
            "fields:",
        ]
        for pattern, count in self.uses.items():
            hint = f"; the key suggests {entity}" if (entity := entity_of(pattern)) else ""
            key = json.dumps(pattern, ensure_ascii=not pattern.isprintable())
            lines.append(f"  {key}: redact  # uses: {count:,}{hint}")
        if self.unlisted:
            lines.append(
                f"# Not listed: keys that hold personal data (uses: {self.unlisted:,}). A glob can tag them."
            )
        if self.is_partial:
            lines.append(f"# Only the first {MAX_LISTED_KEYS:,} distinct keys were looked at.")
        return "\n".join(lines) + "\n"


def find_untagged(
    policy: RedactionSettings, requests: Iterable[Received], with_tagged: bool = False
) -> UntaggedKeys:
    schema, masker, words = Schema(policy), Masker(policy), Words(policy.known_words)
    counts: Counter[str] = Counter()
    holding_data: set[str] = set()
    for fragment in (fragment for received in requests for fragment in received.fragments):
        pairs = [
            (key, each)
            for metric, each in _attribute_lists(fragment)
            for key in each.shape.keys
            if not metric or schema.place_of_label(metric, key) == key
        ]
        identities = (each.get(key) for key, each in pairs if schema.tag_of(key).tag is Tag.HASH)
        known = KnownValues(
            (canonical(value), IDENTITY) for value in identities if isinstance(value, str | int)
        )
        for key, _ in pairs:
            is_wanted = with_tagged or schema.tag_of(key).tag is Tag.UNTAGGED
            if is_wanted and (key in counts or len(counts) < MAX_LISTED_KEYS):
                counts[key] += 1
                if known.replace(key).entities:
                    holding_data.add(key)
    uses: Counter[str] = Counter()
    for key, count in counts.items():
        uses["" if key in holding_data else _as_pattern(key, masker, words)] += count
    unlisted = uses.pop("", 0)
    return UntaggedKeys(dict(sorted(uses.items())), unlisted, len(counts) >= MAX_LISTED_KEYS)


def _as_pattern(key: str, masker: Masker, words: Words) -> str:
    """List indexes become wildcards. Empty for a key that is itself data, and must not be shown."""
    if len(key) > MAX_KEY_LENGTH or masker.find(key) or clean_key(key, words, own_segments=len(key)) != key:
        return ""
    first, *rest = key.replace(PATH_MARK, "?").replace("*", "?").split(".")
    return ".".join([first, *("*" if part.isdigit() else part for part in rest)])


def _attribute_lists(fragment: Fragment) -> Iterator[tuple[str, Attributes]]:
    """Each comes with the name of the metric whose labels it is, if any."""
    for group in fragment.groups:
        origin = read_origin(group.resource, group.scope)
        yield from (("", origin.resource), ("", origin.scope))
        for item in group.items:
            match fragment.signal:
                case Signal.TRACES:
                    span = read_span(item)
                    yield "", span.attributes
                    yield from (("", event.attributes) for event in span.events)
                    yield from (("", link.attributes) for link in span.links)
                case Signal.LOGS:
                    yield "", read_log(item).attributes
                case Signal.METRICS:
                    point = read_point(item)
                    yield point.name, point.labels
                    yield from (("", each) for each in (point.metadata, *point.exemplars))
                case _:
                    assert_never(fragment.signal)
