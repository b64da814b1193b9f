"""What each destination sees of each field, for a privacy officer to read."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from collector_svc.config.loading import Config, load_config
from collector_svc.genai.members import PATH_MARK
from collector_svc.genai.tags import MEANINGS, STRICTNESS, Tag
from collector_svc.pii import DetectionSettings
from collector_svc.redaction.schema import Schema, built_in
from collector_svc.redaction.settings import RedactionSettings, SchemaFile
from collector_svc.settings.yaml_file import read_yaml

UNTAGGED = "(any other key)"

Policies = dict[str, RedactionSettings]  # by destination

_NOTES = {tag: meaning.text for tag, meaning in MEANINGS.items() if meaning.text}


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
    note = (
        "a sentence is content" if tag in (Tag.NAME, Tag.LABEL) and schema.shows_content else _NOTES.get(tag)
    )
    return f"{schema.outcome(tag)} ({note})" if note else schema.outcome(tag).value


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
        for name, had, has in (
            ("vocabulary", set(previous.vocabulary), set(policy.vocabulary)),
            ("phrases", set(previous.templates), set(policy.templates)),
        ):
            if had != has:
                yield Change(
                    destination,
                    f"({name})",
                    "",
                    "more words" if has - had else "fewer words",
                    bool(has - had),
                )


def _rank(schema: Schema, tag: Tag) -> float:
    strictness = schema.strictness(tag)
    if tag not in _NOTES or tag in (Tag.CONTENT, Tag.ERROR_TEXT, Tag.LOG_TEXT):
        return strictness
    # A note on `retain` or `mask` hides something more; on the others it lets something out.
    return strictness + (0.25 if strictness < STRICTNESS[Tag.OUTLINE] else -0.25)
