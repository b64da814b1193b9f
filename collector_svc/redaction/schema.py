"""The field schema of one policy: the built-in tags, those of the user's dialect files, and the policy's own."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Any

from collector_svc.cache import Cache
from collector_svc.dialects.library import Library, built_in_libraries
from collector_svc.genai.coerce import PATH_MARK
from collector_svc.genai.tags import CONTENT_KINDS, MEANINGS, STRICTNESS, Tag
from collector_svc.otlp.tenants import TENANT
from collector_svc.otlp.values import MAX_CACHED_KEY_BYTES
from collector_svc.pii.findings import CREDENTIAL
from collector_svc.pii.keys import entity_of
from collector_svc.redaction.rules import Paths, TagRule, TagRules, glob_matcher, is_glob, paths_for, step
from collector_svc.redaction.settings import RedactionSettings
from collector_svc.redaction.wording.words import Words, is_about_a_person, is_measure
from collector_svc.settings.yaml_file import read_packaged

MAX_KEY_LENGTH = 512  # a longer key is data, not a name

# A GenAI event's body is content, where any other follows `logs:`. A user's rule for `log:body` covers all.
LOG_BODY, EVENT_BODY, ROUTINE_BODY = "log:body", "log:body of an event", "log:body below WARN"
STANDARD_LABEL = "metric:standard_label"

_AS_ERROR_TEXT = {Tag.MASK: Tag.TEXT, Tag.RETAIN: Tag.NO_CREDENTIALS}


def is_credential(key: str) -> bool:
    """`entities:` narrows masking, but never this."""
    return entity_of(key) == CREDENTIAL


def key_size(key: str, _: object) -> int:
    """What an entry costs in a cache of attribute keys."""
    return len(key) + 400


class BuiltIn:
    """The tags of `schema.yaml` and of the built-in dialect files."""

    def __init__(self) -> None:
        data, libraries = read_packaged(__package__, "schema.yaml"), built_in_libraries()
        self.version: str = data["version"]
        listed = read_packaged(__package__, "listed_values.yaml")
        self.listed = {key: frozenset(values) for key, values in listed.items()}  # by the conventions
        general = [TagRule(key, Tag(tag)) for tag, keys in data["fields"].items() for key in _flat(keys)]
        tagged = TagRules([*general, *_rules_of(libraries)])
        self.rules = TagRules(
            tagged.rules + [TagRule(key, Tag.LISTED) for key in listed if not tagged.find(key)]
        )
        self.path_rules = [TagRule(key, Tag(tag)) for key, tag in data["members"].items()]
        self.bag_tags = {key: Tag(tag) for tag, keys in data["bag_keys"].items() for key in _flat(keys)}
        self.bag_tags |= {key: tag for library in libraries for key, tag in library.bag_tags.items()}
        self.never_personal = frozenset(_flat(data["never_personal"]))
        self.metric_labels: dict[
            str, list[Callable[[str], object]]
        ] = {}  # the metrics where a key is standard
        for entry in data["metric_labels"]:
            for key in entry["keys"]:
                self.metric_labels.setdefault(key, []).extend(map(glob_matcher, entry["metrics"]))


built_in = functools.cache(BuiltIn)


def _flat(keys: list[Any]) -> list[str]:
    return [key for item in keys for key in (item if isinstance(item, list) else [item])]


def _rules_of(libraries: Iterable[Library]) -> list[TagRule]:
    return [TagRule(key, tag) for library in libraries for key, tag in library.tags.items()]


@dataclass(frozen=True)
class KeyTag:
    """What a schema says of one key."""

    tag: Tag
    rule: TagRule | None
    paths: Paths = ()
    library_tag: Tag | None = None  # what the key holds, whatever the policy has tagged it
    hidden_by_user: bool = False  # in a policy, or by a plain tag in a dialect file of theirs


class Schema:
    def __init__(self, settings: RedactionSettings) -> None:
        self.content = Tag(settings.content)
        self.unknown = Tag(settings.unknown)
        self.shows_content = self.content in _AS_ERROR_TEXT
        unset = Tag.OUTLINE if self.content is Tag.REDACT else self.content
        self.errors, self.logs = Tag(settings.errors or unset), Tag(settings.logs or unset)
        self.version = _version(settings)
        own = [TagRule(pattern, Tag(tag), by_user=True) for pattern, tag in settings.own_fields.items()]
        self.own = TagRules(rule for rule in own if PATH_MARK not in rule.pattern)
        self.path_rules = [rule for rule in own if PATH_MARK in rule.pattern]
        self.of_files = TagRules(_rules_of(settings.libraries))
        self.bag_tags = dict(built_in().bag_tags)
        for member, tag in (pair for library in settings.libraries for pair in library.bag_tags.items()):
            if member not in self.bag_tags or self._hides_more(tag, self.bag_tags[member]):
                self.bag_tags[member] = Tag.REDACT if is_credential(member) else tag
        libraries = (*built_in_libraries(), *settings.libraries)
        self._bag_prefixes = [prefix for library in libraries for prefix in library.bag_prefixes]
        self._sources: dict[str, list[str]] = {}
        self._written: dict[str, list[Any]] = {}
        for key, source, constant in settings.set_keys:
            self._sources.setdefault(key, []).extend(filter(None, [source]))
            self._written.setdefault(key, []).extend([] if constant is None else [constant])
        self._sources = {key: sources for key, sources in self._sources.items() if sources}
        self._words = settings.known_words
        self.tag_of: Callable[[str], KeyTag] = Cache(self._tag_of, MAX_CACHED_KEY_BYTES, key_size).__getitem__
        captions = {key for library in libraries for key in library.captions}
        self.hidden_captions = sorted(
            key for key in captions if self.outcome(self.tag_of(key).tag) is Tag.REDACT
        )

    def names_a_person(self, key: str) -> bool:
        """Also true of a library's identity that the policy retains."""
        tagged = self.tag_of(key)
        return tagged.tag is Tag.HASH or (tagged.tag is Tag.RETAIN and tagged.library_tag is Tag.HASH)

    def is_written_in_config(self, key: str, value: object) -> bool:
        """Such a value is the operator's and no data, so it needs no tag."""
        return key in self._written and any(
            type(each) is type(value) and each == value for each in self._written[key]
        )

    def outcome(self, tag: Tag) -> Tag:
        """Which of the six tags users would call it."""
        outcome = MEANINGS[tag].outcome
        return outcome if isinstance(outcome, Tag) else getattr(self, outcome)

    def place_of_label(self, metric: str, key: str) -> str:
        """The key whose tag a label follows: its own, unless it has none and is standard in this metric."""
        is_standard = any(matches(metric) for matches in built_in().metric_labels.get(key, ()))
        return STANDARD_LABEL if is_standard and self.tag_of(key).tag is Tag.UNTAGGED else key

    def applied(self, tag: Tag) -> Tag:
        """What error text, a stack or a log body is treated as."""
        outcome = self.outcome(tag)
        return _AS_ERROR_TEXT.get(outcome, tag if tag is Tag.STACK else outcome)

    def strictness(self, tag: Tag) -> float:
        """A name is retained, but a sentence in its place is hidden better than `mask` would hide it."""
        if tag in (Tag.NAME, Tag.LABEL, Tag.TOKEN) and not self.shows_content:
            return STRICTNESS[Tag.MASK] + 0.5
        return STRICTNESS[self.outcome(tag)]

    def _tag_of(self, key: str) -> KeyTag:
        if key == ROUTINE_BODY:
            return self.tag_of(LOG_BODY)
        if key == EVENT_BODY:
            body = self.tag_of(LOG_BODY)
            return replace(body, tag=Tag.MESSAGES) if body.tag is Tag.LOG_TEXT else body
        if len(key) > MAX_KEY_LENGTH:
            return KeyTag(Tag.REDACT, None)
        tagged = self._tag_of_copy(key) if key in self._sources else self._tag_of_attribute(key)
        return self._tag_of_member(key, tagged) if PATH_MARK in key else tagged

    def _tag_of_copy(self, key: str) -> KeyTag:
        """It shows no more than any key whose values can reach it, unless the user has tagged it by name."""
        reached = [key]
        for each in reached:
            reached += [source for source in self._sources.get(each, ()) if source not in reached]
        tagged = own = self._tag_of_attribute(key)
        sources = [(name, self._tag_of_attribute(name)) for name in reached[1:]]
        if not (own.rule and own.rule.by_user and not is_glob(own.rule.pattern)):
            for name, source in sources:
                # Such a number stays only because of its key's name.
                is_a_measure = source.tag is Tag.UNTAGGED and is_measure(name, Words(self._words))
                goes_by_name = source.tag in (Tag.UNTAGGED, Tag.LISTED) and not is_a_measure
                tagged = self._stricter(tagged, replace(source, tag=self.unknown) if goes_by_name else source)
        if tagged.tag is not own.tag:
            rule = TagRule(f"(copied from {reached[1]})", tagged.tag)
            is_hidden = tagged.tag is not Tag.UNTAGGED and self.outcome(tagged.tag) is not Tag.RETAIN
            tagged = replace(tagged, rule=rule, hidden_by_user=is_hidden)
        held = (each.library_tag for each in (own, *(source for _, source in sources)))
        personal = next((tag for tag in held if tag is Tag.HASH or tag in CONTENT_KINDS), own.library_tag)
        return replace(tagged, library_tag=personal)

    def _stricter(self, one: KeyTag, other: KeyTag) -> KeyTag:
        """Where each of two tags lets out something that the other hides, it is a third that hides both."""
        first, second = (self.unknown if each.tag is Tag.UNTAGGED else each.tag for each in (one, other))
        if one.tag is other.tag or Tag.RETAIN in (first, second):
            tag = other.tag if first is Tag.RETAIN else one.tag
            return replace(one, tag=tag, paths=(*one.paths, *other.paths))
        if one.tag is Tag.UNTAGGED and second is Tag.HASH:
            return other  # the person can still be erased, and is masked in the rest of the run
        outcome = max(map(self.outcome, (first, second)), key=STRICTNESS.__getitem__)
        checked = Tag.REDACT if {first, second} & {Tag.BAG, Tag.NUMBER} else Tag.NAME
        tag = {Tag.RETAIN: checked, Tag.MASK: Tag.REDACT, Tag.OUTLINE: Tag.REDACT}.get(outcome, outcome)
        if CONTENT_KINDS.issuperset((first, second)):
            tag = Tag.CONTENT
        elif Tag.UNTAGGED in (one.tag, other.tag) and Tag.RETAIN in map(self.outcome, (first, second)):
            tag = Tag.UNTAGGED if tag is self.unknown else tag
        return replace(one, tag=tag, paths=())

    def _tag_of_member(self, key: str, as_a_key: KeyTag) -> KeyTag:
        """`metadata#plan` names a member of a JSON value, which can become a label by itself."""
        name, _, path = key.partition(PATH_MARK)
        owner = self.tag_of(name)
        rule, paths = None, owner.paths
        for member in path.split("."):
            ended, paths = step(paths, member)
            rule = ended or rule
        holds = None if owner.library_tag is Tag.BAG else owner.library_tag
        if rule is None and (not owner.rule or (as_a_key.rule and not owner.hidden_by_user)):
            return as_a_key
        if rule is None and owner.tag is not Tag.RETAIN:
            return KeyTag(Tag.UNTAGGED if owner.tag is Tag.BAG else Tag.REDACT, None)
        if is_credential(path) and (rule is None or is_glob(rule.pattern)):
            return KeyTag(Tag.REDACT, None)
        tag = rule.tag if rule else Tag.RETAIN
        return KeyTag(tag, rule or owner.rule, (), holds, hidden_by_user=tag is not Tag.RETAIN)

    def _tag_of_attribute(self, key: str) -> KeyTag:
        ours = built_in().rules.find(key) or self._bag_rule(key)
        # Such a glob also covers what an application adds itself, as in `gen_ai.request.customer_id`.
        is_any_number = ours and ours.tag is Tag.NUMBER and is_glob(ours.pattern)
        if is_any_number and "cost" not in key and is_about_a_person(key):
            ours = None
        library = ours
        # A dialect file may tag what is not yet tagged, or hide more. Only a policy can let more out.
        if (added := self.of_files.find(key)) and (not ours or self._hides_more(added.tag, ours.tag)):
            library = added
        rule, own = library, self.own.find(key)
        if own and key == TENANT and is_glob(own.pattern):
            own = None  # bills and erasure go by it, so only its name hides it
        if own and (
            not library or own.specificity >= library.specificity or self._hides_more(own.tag, library.tag)
        ):
            rule = own
        # Neither a glob nor a dialect file can let a credential out: only its exact name in a policy does.
        loose = rule is None or (is_glob(rule.pattern) if rule.by_user else rule is not ours)
        if loose and is_credential(key) and self.outcome(rule.tag if rule else Tag.RETAIN) != Tag.DROP:
            rule = TagRule("(a credential's name)", Tag.REDACT)
        paths = paths_for(key, self.path_rules) or paths_for(
            key, built_in().path_rules if rule is ours else ()
        )
        tag = rule.tag if rule else Tag.UNTAGGED
        is_users = rule is not None and (rule.by_user or (rule is added and tag in STRICTNESS))
        return KeyTag(tag, rule, paths, library.tag if library else None, is_users and tag is not Tag.RETAIN)

    def _bag_rule(self, key: str) -> TagRule | None:
        members = (key.removeprefix(prefix) for prefix in self._bag_prefixes if key.startswith(prefix))
        return next((TagRule(key, self.bag_tags[each]) for each in members if each in self.bag_tags), None)

    def _hides_more(self, one: Tag, other: Tag) -> bool:
        return self.strictness(one) > self.strictness(other)


def _version(settings: RedactionSettings) -> str:
    """Such as `3`, `3+2026-03` with a schema file, or `3+inline.5d41402a` with tags in the config."""
    of_files = [
        (sorted((key, tag.value) for key, tag in tags.items()), each.bag_prefixes)
        for each in settings.libraries
        for tags in (each.tags, each.bag_tags)
        if tags or each.bag_prefixes
    ]
    parts = {
        "inline": sorted(settings.fields.items()),
        "dialects": of_files,
        "words": sorted(settings.vocabulary),
        "phrases": settings.templates,
        "edits": [each[:2] for each in settings.set_keys],
    }
    digests = [
        f"{name}.{sha256(repr(each).encode()).hexdigest()[:8]}" for name, each in parts.items() if each
    ]
    return "+".join(filter(None, [built_in().version, settings.own_version, *digests]))
