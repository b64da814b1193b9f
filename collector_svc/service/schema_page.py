"""One page that says what each destination gets of the keys in some traffic, for a privacy officer to sign."""

import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator

from collector_svc.genai.tags import STRICTNESS, Tag
from collector_svc.otlp.fragments import Received
from collector_svc.otlp.records import read_origin
from collector_svc.redaction.schema import LOG_BODY, Schema
from collector_svc.service.config import Config
from collector_svc.service.untagged_keys import find_untagged
from collector_svc.settings.text import printable

_PLACES = ("span:name", "span:status_message", LOG_BODY)
_OUTCOMES = {
    Tag.RETAIN: "Leaves readable",
    Tag.MASK: "Leaves readable, without the personal data that is found in it",
    Tag.OUTLINE: "Leaves as its technical wording",
    Tag.HASH: "Leaves as a pseudonym",
    Tag.REDACT: "Is hidden, though messages keep their shape",
    Tag.DROP: "Is removed",
}
_BY_KEY = "Has members that each follow their own key"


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
    yield "What leaves the service"
    yield _wrapped("\nLibraries in the traffic: " + (", ".join(sorted(libraries - {""})) or "none named"), "")
    for policy, destinations in by_policy.items():
        schema = Schema(config.redactions[policy])
        yield _wrapped(f"\nTo {', '.join(destinations)}, under {policy}, schema version {schema.version}", "")
        yield from _outcomes(schema, [*_PLACES, *keys.uses])
        yield _wrapped(
            f"Any key with no tag: {schema.unknown.value}, but a count, size or duration stays.", "  "
        )
    if keys.unlisted or keys.is_partial:
        yield "\nSome keys are not listed, because they hold data themselves or are too many."
    yield "\nApproved by: ______________________    Date: ____________"


def _outcomes(schema: Schema, keys: list[str]) -> Iterator[str]:
    tags = {key: schema.tag_of(key.replace("*", "0")).tag for key in keys}
    said = {
        key: _BY_KEY
        if tag is Tag.BAG
        else _OUTCOMES[Tag.RETAIN if tag is Tag.LISTED else schema.outcome(tag)]
        for key, tag in tags.items()
        if tag is not Tag.UNTAGGED
    }
    families: defaultdict[str, list[str | None]] = defaultdict(list)
    for key in keys:
        families[_family(key)].append(said.get(key))
    # Keys are put together only where all those of their family fare alike.
    alike = {family for family, each in families.items() if len(each) > 1 and len(set(each)) == 1}
    for outcome in (*map(_OUTCOMES.get, STRICTNESS), _BY_KEY, None):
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
