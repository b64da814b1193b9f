"""The field schema of one policy: the built-in tags, with the user's on top."""

import functools
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import yaml

from collector_svc.pii.findings import CREDENTIAL
from collector_svc.pii.keys import entity_of
from collector_svc.processors.redaction.rules import PATH_MARK, Paths, Rule, RuleSet, is_glob, paths_for
from collector_svc.processors.redaction.settings import RedactionSettings
from collector_svc.processors.redaction.tags import CONTENT_KINDS, STRICTNESS, Tag

MAX_CACHED_KEYS = 10_000

_FOLLOW_CONTENT = CONTENT_KINDS | {Tag.ERROR_TEXT, Tag.STACK}
_RETAINED = (Tag.CHECKED, Tag.ID, Tag.NAME, Tag.HOST, Tag.NUMBER)
_MASKED = (Tag.TITLE, Tag.TEXT, Tag.URL, Tag.QUERY, Tag.SQL)


@functools.lru_cache(MAX_CACHED_KEYS)
def _entity_of(key: str) -> str | None:
    return entity_of(key)


def named_entity(key: str) -> str | None:
    """What a key says that its value is. `entities:` narrows masking, never this."""
    return _entity_of(key[-128:])


def is_credential(key: str) -> bool:
    return named_entity(key) == CREDENTIAL


@dataclass(frozen=True)
class BuiltIn:
    version: str
    fields: RuleSet
    bag_prefixes: tuple[str, ...]
    bag_keys: dict[str, Tag]
    never_personal: frozenset[str]


@functools.cache
def built_in() -> BuiltIn:
    source = files(__package__).joinpath("schema.yaml").read_bytes()
    data = yaml.load(source, getattr(yaml, "CSafeLoader", yaml.SafeLoader))

    def flat(keys: list[Any]) -> Iterator[str]:
        for item in keys:
            yield from item if isinstance(item, list) else [item]

    return BuiltIn(
        data["version"],
        RuleSet(Rule(key, Tag(tag)) for tag, keys in data["fields"].items() for key in flat(keys)),
        tuple(prefix.removesuffix("*") for prefix in flat(data["bag_prefixes"])),
        {key: Tag(tag) for tag, keys in data["bag_keys"].items() for key in flat(keys)},
        frozenset(flat(data["never_personal"])),
    )


@dataclass(frozen=True)
class Field:
    tag: Tag
    rule: Rule | None
    paths: Paths = ()
    is_identity: bool = False  # whatever the user has tagged it


class Schema:
    def __init__(self, settings: RedactionSettings) -> None:
        self.content = Tag(settings.content)
        self.unknown = Tag(settings.unknown)
        self.version = _version(settings)
        own = [Rule(pattern, Tag(tag), by_user=True) for pattern, tag in settings.own_fields.items()]
        self.own = RuleSet(rule for rule in own if PATH_MARK not in rule.pattern)
        self.path_rules = [rule for rule in own if PATH_MARK in rule.pattern]

    def outcome(self, tag: Tag) -> Tag:
        """Which of the five tags users would call it."""
        if tag in _FOLLOW_CONTENT:
            return self.content
        if tag is Tag.ACCOUNT:
            return Tag.HASH
        if tag in (Tag.BAG, Tag.UNTAGGED):
            return self.unknown
        return Tag.RETAIN if tag in _RETAINED else Tag.MASK if tag in _MASKED else tag

    def field(self, key: str) -> Field:
        ours, theirs = _built_in_rule(key), self.own.find(key)
        rule = ours
        if theirs and (not ours or theirs.specificity >= ours.specificity or self._hides_more(theirs, ours)):
            rule = theirs
        # A glob was not written with this key in mind, so it cannot let a credential out.
        loose = rule is None or (rule.by_user and is_glob(rule.pattern))
        if loose and is_credential(key) and self.outcome(rule.tag if rule else Tag.RETAIN) != Tag.DROP:
            rule = Rule("(a credential's name)", Tag.REDACT)
        is_identity = ours is not None and ours.tag is Tag.HASH
        return Field(rule.tag if rule else Tag.UNTAGGED, rule, paths_for(key, self.path_rules), is_identity)

    def _hides_more(self, theirs: Rule, ours: Rule) -> bool:
        return STRICTNESS[self.outcome(theirs.tag)] > STRICTNESS[self.outcome(ours.tag)]


def _built_in_rule(key: str) -> Rule | None:
    schema = built_in()
    if rule := schema.fields.find(key):
        return rule
    for prefix in schema.bag_prefixes:
        if key.startswith(prefix) and (tag := schema.bag_keys.get(key.removeprefix(prefix))):
            return Rule(key, tag)
    return None


def _version(settings: RedactionSettings) -> str:
    """Such as `1`, `1+2026-03` with a schema file, or `1+inline.5d41402a` with tags in the config."""
    parts = [built_in().version, settings.own_version]
    if settings.fields:
        parts.append(
            "inline." + hashlib.sha256(repr(sorted(settings.fields.items())).encode()).hexdigest()[:8]
        )
    return "+".join(filter(None, parts))
