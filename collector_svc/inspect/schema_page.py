"""One page that says what each destination gets of the keys in some traffic, for a privacy officer to sign."""

import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase

from collector_svc.config.loading import Config
from collector_svc.genai.members import PATH_MARK
from collector_svc.genai.tags import STRICTNESS, Tag
from collector_svc.inspect.untagged_keys import find_untagged
from collector_svc.otlp.fragments import Received
from collector_svc.otlp.records import read_origin
from collector_svc.pii import DetectionSettings, Masker
from collector_svc.redaction.schema import EVENT_BODY, LOG_BODY, Schema
from collector_svc.settings.text import printable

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


def schema_page(config: Config, exporters: Iterable[str], requests: Iterable[Received]) -> Iterator[str]:
    libraries: set[str] = set()

    def noting_libraries() -> Iterator[Received]:
        for received in requests:
            groups = (group for fragment in received.fragments for group in fragment.groups)
            libraries.update(read_origin(group.resource, group.scope).scope_name for group in groups)
            yield received

    by_policy: defaultdict[str, list[str]] = defaultdict(list)
    for name in exporters:
        by_policy[config.exporters[name].redaction].append(f"{name} ({config.exporters[name].describe()})")
    keys = find_untagged(config.redactions[next(iter(by_policy))], noting_libraries(), with_tagged=True)
    mask = Masker(DetectionSettings()).mask_patterns
    libraries = {mask(name).text for name in libraries}
    yield "What leaves the service"
    yield _wrapped("\nLibraries in the traffic: " + (", ".join(sorted(libraries - {""})) or "none named"), "")
    for policy, destinations in by_policy.items():
        schema = Schema(config.redactions[policy])
        yield _wrapped(f"\nTo {', '.join(destinations)}, under {policy}, schema version {schema.version}", "")
        yield from _outcomes(schema, [*_PLACES, *keys.uses])
        but = "" if schema.unknown is Tag.RETAIN else ", but a count, size or duration stays"
        yield _wrapped(f"Any key with no tag: {schema.unknown.value}{but}.", "  ")
    if keys.unlisted or keys.is_partial:
        yield "\nSome keys are not listed, because they hold data themselves or are too many."
    yield "\nApproved by: ______________________    Date: ____________"


def _outcomes(schema: Schema, keys: list[str]) -> Iterator[str]:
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
            yield _wrapped(f"{outcome or 'Has no tag'}: {', '.join(sorted(names))}", "  ")


def _family(key: str) -> str:
    return ".".join(key.split(".")[:-1][:2]) or key


def _wrapped(text: str, indent: str) -> str:
    line = text.lstrip("\n")
    filled = textwrap.fill(
        printable(line), 110, initial_indent=indent, subsequent_indent=f"{indent}  ", break_on_hyphens=False
    )
    return text.removesuffix(line) + filled
