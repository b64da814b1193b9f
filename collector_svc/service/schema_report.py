"""What each destination sees of each field, for a privacy officer to read."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import assert_never

from collector_svc.genai.tags import STRICTNESS, Tag
from collector_svc.otlp.attributes import Attributes
from collector_svc.otlp.fragments import Fragment, Received
from collector_svc.otlp.records import read_log, read_origin, read_span
from collector_svc.otlp.signals import Signal
from collector_svc.pii import DetectionSettings, KnownValues, Masker
from collector_svc.pii.keys import entity_of
from collector_svc.redaction.hashing import canonical
from collector_svc.redaction.rules import PATH_MARK
from collector_svc.redaction.schema import MAX_KEY_LENGTH, Schema, built_in
from collector_svc.redaction.settings import RedactionSettings, SchemaFile
from collector_svc.redaction.values import IDENTITY
from collector_svc.service.config import Config, load_config
from collector_svc.settings.yaml_file import read_yaml

UNTAGGED = "(any other key)"
MAX_LISTED_KEYS = 10_000

Policies = dict[str, RedactionSettings]  # by destination

_NOTES = built_in().notes


def policies_of(config: Config) -> Policies:
    return {name: config.redactions[exporter.redaction] for name, exporter in config.exporters.items()}


def load_policies(path: Path) -> Policies:
    """From a config, or from a schema file alone."""
    data = read_yaml(path).data
    if isinstance(data, dict) and data.keys() & SchemaFile.model_fields.keys():
        return {"every destination": RedactionSettings.model_validate({"schema": path})}
    return policies_of(load_config(path))


def _patterns(policies: Iterable[RedactionSettings]) -> list[str]:
    patterns = {rule.pattern for rule in built_in().rules.rules}
    for policy in policies:
        schema = Schema(policy)
        patterns |= {*policy.own_fields, *(rule.pattern for rule in schema.of_files.rules)}
        patterns |= {f"metadata{PATH_MARK}{key}" for key in schema.bag_tags}
        patterns |= {
            f"{start}{key}"
            for each in policy.libraries
            for start in each.bag_prefixes
            for key in schema.bag_tags
        }
    return [*sorted(patterns), UNTAGGED]


def _tag(schema: Schema, pattern: str) -> Tag:
    if pattern == UNTAGGED:
        catch_all = schema.own.find("\0")
        return catch_all.tag if catch_all else Tag.UNTAGGED
    key, mark, member = pattern.partition(PATH_MARK)
    tag = schema.tag_of(key).tag
    if not mark:
        return tag
    own = next((rule.tag for rule in schema.path_rules if rule.pattern == pattern), None)
    return own or (schema.bag_tags.get(member, Tag.UNTAGGED) if tag is Tag.BAG else tag)


def _cell(schema: Schema, tag: Tag) -> str:
    return f"{schema.outcome(tag)} ({_NOTES[tag]})" if tag in _NOTES else schema.outcome(tag).value


def field_table(policies: Policies) -> Iterator[list[str]]:
    schemas = [Schema(policy) for policy in policies.values()]
    for pattern in _patterns(policies.values()):
        yield [pattern, *(_cell(schema, _tag(schema, pattern)) for schema in schemas)]


@dataclass(frozen=True)
class Change:
    destination: str
    field: str
    before: str
    after: str
    exposes: bool


def changes(old: Policies, new: Policies) -> Iterator[Change]:
    patterns = _patterns([*old.values(), *new.values()])
    for destination in old.keys() - new.keys():
        yield Change(destination, "(everything)", "sent", "not sent", exposes=False)
    for destination, policy in new.items():
        if destination not in old:
            yield Change(destination, "(everything)", "not sent", "sent", exposes=True)
        # A new destination is compared with the defaults.
        previous = old.get(destination, RedactionSettings())
        before, after = Schema(previous), Schema(policy)
        for pattern in patterns:
            was, now = _tag(before, pattern), _tag(after, pattern)
            if _cell(before, was) != _cell(after, now):
                exposes = _rank(after, now) < _rank(before, was)
                yield Change(destination, pattern, _cell(before, was), _cell(after, now), exposes)
        for name in DetectionSettings.model_fields.keys() - {"cache_size"}:
            if getattr(previous, name) != getattr(policy, name):
                # The lists hold personal data themselves, and any change to detection deserves a look.
                yield Change(destination, f"(masking: {name})", "", "changed", exposes=True)


def _rank(schema: Schema, tag: Tag) -> float:
    outcome = STRICTNESS[schema.outcome(tag)]
    if tag not in _NOTES or tag is Tag.CONTENT:
        return outcome
    # A note on `retain` or `mask` hides something more; on the others it lets something out.
    return outcome + (0.5 if outcome <= STRICTNESS[Tag.MASK] else -0.5)


def untagged_yaml(policy: RedactionSettings, requests: Iterable[Received]) -> str:
    schema, masker = Schema(policy), Masker(policy)
    counts: Counter[str] = Counter()
    holding_data: set[str] = set()
    for received in requests:
        for fragment in received.fragments:
            pairs = [(key, each) for each in _attribute_lists(fragment) for key in each.shape.keys]
            identities = (each.get(key) for key, each in pairs if schema.tag_of(key).tag is Tag.HASH)
            known = KnownValues(
                (canonical(value), IDENTITY) for value in identities if isinstance(value, str | int)
            )
            for key, _ in pairs:
                if schema.tag_of(key).tag is Tag.UNTAGGED and (
                    key in counts or len(counts) < MAX_LISTED_KEYS
                ):
                    counts[key] += 1
                    if known.replace(key).entities:
                        holding_data.add(key)
    untagged: Counter[str] = Counter()
    for key, count in counts.items():
        untagged["" if key in holding_data else _as_pattern(key, masker)] += count
    if not untagged:
        return "# Every key in these files has a tag.\n"
    unshown = untagged.pop("", 0)
    lines = [
        "# Keys with no tag. Their text follows `unknown:`, and their numbers stay.",
        "# Choose retain, hash, redact, mask or drop for each, and paste this under processors.redaction.",
        "fields:",
    ]
    for pattern, count in sorted(untagged.items()):
        hint = f"; the key suggests {entity}" if (entity := entity_of(pattern)) else ""
        lines.append(
            f"  {json.dumps(pattern, ensure_ascii=not pattern.isprintable())}: redact  # uses: {count:,}{hint}"
        )
    if unshown:
        lines.append(
            f"# Not listed: keys that hold personal data themselves (uses: {unshown:,}). A glob can tag them."
        )
    if len(counts) >= MAX_LISTED_KEYS:
        lines.append(f"# Only the first {MAX_LISTED_KEYS:,} distinct keys were looked at.")
    return "\n".join(lines) + "\n"


def _as_pattern(key: str, masker: Masker) -> str:
    """List indexes become wildcards. Empty for a key that is itself data, and must not be shown."""
    if len(key) > MAX_KEY_LENGTH or masker.find(key):
        return ""
    first, *rest = key.replace(PATH_MARK, "?").replace("*", "?").split(".")
    return ".".join([first, *("*" if part.isdigit() else part for part in rest)])


def _attribute_lists(fragment: Fragment) -> Iterator[Attributes]:
    for group in fragment.groups:
        origin = read_origin(group.resource, group.scope)
        yield from (origin.resource, origin.scope)
        for item in group.items:
            match fragment.signal:
                case Signal.TRACES:
                    span = read_span(item)
                    yield span.attributes
                    yield from (event.attributes for event in span.events)
                    yield from (link.attributes for link in span.links)
                case Signal.LOGS:
                    yield read_log(item).attributes
                case _:
                    assert_never(fragment.signal)
