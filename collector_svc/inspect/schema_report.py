"""What each destination sees of each field, for a privacy officer to read."""

import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from collector_svc.config.loading import load_config
from collector_svc.config.model import Config
from collector_svc.genai.coerce import PATH_MARK
from collector_svc.genai.tags import MEANINGS, STRICTNESS, Tag
from collector_svc.inspect.untagged_keys import find_untagged
from collector_svc.otlp.fragments import Received
from collector_svc.otlp.records import read_origin
from collector_svc.pii.masker import Masker
from collector_svc.pii.settings import DetectionSettings
from collector_svc.redaction.schema import EVENT_BODY, LOG_BODY, Schema, built_in
from collector_svc.redaction.settings import RedactionSettings, SchemaFile
from collector_svc.settings.errors import printable
from collector_svc.settings.yaml_file import read_yaml

UNTAGGED = "(any other key)"

Policies = dict[str, RedactionSettings]  # by destination

_NOTES = {tag: meaning.text for tag, meaning in MEANINGS.items() if meaning.text}
_PLACES = ("span:name", "span:status_message", "event:name", LOG_BODY, EVENT_BODY)
_OUTCOMES = {
    Tag.RETAIN: "Leaves readable",
    Tag.MASK: "Leaves readable, without the personal data that is found in it",
    Tag.OUTLINE: "Leaves as its technical wording",
    Tag.HASH: "Leaves as a pseudonym",
    Tag.REDACT: "Is hidden, though messages keep their shape",
    Tag.DROP: "Is removed",
}
_BY_TAG = {
    Tag.BAG: "Has members that each follow their own key",
    Tag.LISTED: "Leaves readable if it is a standard value, and otherwise has no tag",
    Tag.UNTAGGED: None,
}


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
        prefixes = (start for each in policy.libraries for start in each.bag_prefixes)
        patterns |= {start + key for start in (f"metadata{PATH_MARK}", *prefixes) for key in schema.bag_tags}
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
                is_more = bool(has - had)
                yield Change(
                    destination, f"({name})", "", "more words" if is_more else "fewer words", is_more
                )


def _rank(schema: Schema, tag: Tag) -> float:
    strictness = schema.strictness(tag)
    if tag not in _NOTES or tag in (Tag.CONTENT, Tag.ERROR_TEXT, Tag.LOG_TEXT):
        return strictness
    # A note on `retain` or `mask` hides something more; on the others it lets something out.
    return strictness + (0.25 if strictness < STRICTNESS[Tag.OUTLINE] else -0.25)


def schema_page(config: Config, exporters: Iterable[str], requests: Iterable[Received]) -> Iterator[str]:
    libraries: set[str] = set()

    def noting_libraries() -> Iterator[Received]:
        for received in requests:
            groups = (group for fragment in received.fragments for group in fragment.groups)
            libraries.update(read_origin(group.resource, group.scope).scope_name for group in groups)
            yield received

    exporters = list(exporters)
    first = config.redactions[config.exporters[exporters[0]].redaction]
    keys = find_untagged(first, noting_libraries(), with_tagged=True)
    mask = Masker(DetectionSettings()).mask_patterns
    libraries = {mask(name).text for name in libraries}
    yield "What leaves the service"
    yield _wrapped("\nLibraries in the traffic: " + (", ".join(sorted(libraries - {""})) or "none named"), "")
    for each in outcomes_by_policy(config, exporters, list(keys.uses)):
        to = ", ".join(f"{name} ({where})" for name, where in each.destinations.items())
        yield _wrapped(f"\nTo {to}, under {each.name}, schema version {each.version}", "")
        yield from (
            _wrapped(f"{outcome}: {', '.join(names)}", "  ") for outcome, names in each.outcomes.items()
        )
        yield _wrapped(f"Any key with no tag: {each.untagged}.", "  ")
    if keys.unlisted or keys.is_partial:
        yield "\nSome keys are not listed, because they hold data themselves or are too many."
    yield "\nApproved by: ______________________    Date: ____________"


@dataclass(frozen=True)
class PolicyOutcomes:
    name: str
    version: str
    destinations: dict[str, str]  # each with its description
    outcomes: dict[str, list[str]]  # the keys that have each
    untagged: str


def outcomes_by_policy(config: Config, exporters: Iterable[str], keys: list[str]) -> Iterator[PolicyOutcomes]:
    by_policy: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for name in exporters:
        by_policy[config.exporters[name].redaction][name] = config.exporters[name].describe()
    for policy, destinations in by_policy.items():
        schema = Schema(config.redactions[policy])
        but = "" if schema.unknown is Tag.RETAIN else ", but a count, size or duration stays"
        outcomes = dict(_outcomes(schema, [*_PLACES, *keys]))
        yield PolicyOutcomes(policy, schema.version, destinations, outcomes, f"{schema.unknown.value}{but}")


def _outcomes(schema: Schema, keys: list[str]) -> Iterator[tuple[str, list[str]]]:
    tags = {key: schema.tag_of(key.replace("*", "9" * 9)).tag for key in keys}
    # A tag on one member of a value, or on one item of a list, is an exception to what is said of the rest.
    for rule in (*schema.own.rules, *schema.path_rules):
        owner = rule.pattern.partition(PATH_MARK)[0]
        if any(
            fnmatchcase(owner, key) or (owner != rule.pattern and fnmatchcase(key, owner)) for key in keys
        ):
            tags.setdefault(rule.pattern, rule.tag)
    said = {key: _BY_TAG.get(tag, _OUTCOMES[schema.outcome(tag)]) for key, tag in tags.items()}
    keys = list(tags)
    families: defaultdict[str, list[str | None]] = defaultdict(list)
    for key in keys:
        families[_family(key)].append(said.get(key))
    # Keys are put together only where all those of their family fare alike.
    alike = {family for family, each in families.items() if len(each) > 1 and len(set(each)) == 1}
    for outcome in (*map(_OUTCOMES.get, STRICTNESS), *_BY_TAG.values()):
        names = {
            f"{_family(key)}.*" if _family(key) in alike else key for key in keys if said.get(key) == outcome
        }
        if names:
            yield outcome or "Has no tag", sorted(names)


def _family(key: str) -> str:
    return ".".join(key.split(".")[:-1][:2]) or key


def _wrapped(text: str, indent: str) -> str:
    line = text.lstrip("\n")
    filled = textwrap.fill(
        printable(line), 110, initial_indent=indent, subsequent_indent=f"{indent}  ", break_on_hyphens=False
    )
    return text.removesuffix(line) + filled
