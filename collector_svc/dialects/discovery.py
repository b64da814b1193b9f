"""Finds the usage of a span or a log record: first where a dialect file says, and then wherever else it may be."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import msgspec

from collector_svc.cache import Cache
from collector_svc.dialects.dialect import MAX_RESPONSES
from collector_svc.dialects.standard_keys import COST, COST_SOURCE
from collector_svc.dialects.usage import (
    agree,
    as_count,
    complete,
    conventions_of,
    ids_differ,
    joint_doubt,
    settle,
)
from collector_svc.dialects.usage_objects import (
    SIGNS_OF_USAGE,
    UsageObject,
    count_name,
    members_of,
    objects_in,
    words_of,
)
from collector_svc.dialects.vocabulary import QUOTING_WORDS, RESPONSE_WORDS, is_well_known
from collector_svc.genai.coerce import as_data, as_flag, as_name, as_number, read_printed
from collector_svc.genai.facts import Doubt, Usage
from collector_svc.genai.fields import Conventions, Fields, Location
from collector_svc.genai.run import Span
from collector_svc.otlp.values import Attributes, Pair, Value, value_of
from collector_svc.structs import Mutable

MAX_EVENTS = 16  # the last ones of a span
MAX_LOG_LINE = 16 * 1024
BODY = "log:body"

_FIRST_CHUNK = 8  # tokens of output; a usage with no more may be that of a stream's first chunk
_INSIDE = rb"(?:[^{}()]++|[{(]%s[})])*+"
_USAGE_TEXT = re.compile(
    rb"""sage(?<=[uU]sage)\w*+\\*+["']?[:=] ?[\w.]*+[{(]""" + _INSIDE % (_INSIDE % (_INSIDE % rb"[^{}()]*+"))
).findall
_NUMBERS = re.compile(rb"""(\w++)\\*+["']?[:=] ?([1-9][\d.]*|0\.0*[1-9]\d*)""").findall
_OF_NOTE = re.compile(rb"""["'](?:fast|batch|priority|us|AUDIO|IMAGE|VIDEO)\\*["']""").search
_USUAL_REGIONS = ("", "global", "not_available")

TICK = 1e-10  # USD, as xAI gives a cost
MAX_REPORTED_COST = 10_000.0
MAX_CACHED_COUNT_BYTES = 4 * 1024 * 1024

_counts = Cache[Pair, float | None](
    lambda encoded: as_count(value_of(encoded)), MAX_CACHED_COUNT_BYTES, lambda encoded, _: len(encoded) + 100
)


class Found(Mutable):
    """One call's usage, with what stands beside it."""

    usage: Usage
    doubt: str
    sources: dict[str, str]  # where each count was, as a key and a path
    model: str = ""
    response_id: str = ""
    finish_reason: str = ""
    service_tier: str = ""
    cost: float | None = None


def declared_call(fields: Fields, model: str) -> Found | None:
    """The first place to look is the one that a dialect file gives."""
    found, implied = _declared_usage(fields)
    conventions, has = fields.layout.conventions, found.counts.keys()
    if not fields.layout.counts and "input" in has and not found.is_whole and "embed" not in model:
        return None  # the value was cut short
    counted_itself = (
        conventions.counts_streams_itself and "cache_read" not in has and as_flag(fields.read("streaming"))
    )
    call = _read(found, conventions, implied, model)
    if call and counted_itself and not found.has_unread:
        call.doubt = Doubt.OWN_COUNTS
    return call


def _declared_usage(fields: Fields) -> tuple[UsageObject, Conventions]:
    """As one object, with what the names of its counts imply."""
    layout, pairs = fields.layout, fields.pairs
    own, implied = UsageObject(()), layout.usage_keys.implied
    counts = own.counts
    for name, location, source in layout.counts:
        if name not in counts:
            is_whole = not (location.path or location.ignored or location.words)
            count = _counts[pairs[location.position]] if is_whole else as_count(location.read(pairs))
            if count is not None:
                counts[name], own.sources[name] = count, source
    for location in layout.locations.get("usage", ()):
        # The key's own name can tell what the members count, as `input_token_details` does.
        path = ("usage", location.name.rpartition(".")[2] if "details" in location.name.lower() else "usage")
        for found in objects_in(members_of(path, location.read(pairs)))[:1]:
            if not {"input", "cache_read"} <= counts.keys():
                theirs = conventions_of(found.spellings, is_providers="input" not in counts)
                implied = theirs if any(each is not None for each in theirs[:2]) else implied
            for name, count in found.counts.items():
                if name not in counts or (name not in ("input", "output") and counts[name] <= 0):
                    counts[name], own.sources[name] = count, f"{location.name}#{found.sources[name]}"
            own.details, own.has_unread = found.details | own.details, own.has_unread or found.has_unread
    for position, may_repeat in layout.usage_keys.unread:
        number = as_number(value_of(pairs[position])) or 0
        known = (counts.get("input", 0) + counts.get("output", 0), *counts.values())
        own.has_unread |= number > 0 and not (may_repeat and number in known)
    return own, implied


def find_calls(span: Span, model: str, known: Usage | None, body: Value = None) -> list[Found]:
    """Each distinct usage in a record. Given `known`, it skips values that would only repeat it."""
    calls: list[Found] = []
    for key, found in _objects(span, known, body):
        if call := _read_found(key, found, span.fields.layout.conventions, model):
            if same := next((each for each in calls if _is_same(each, call)), None):
                _merge(same, call)
            else:
                calls.append(call)
        elif calls and key and found.counts.keys() == {"output"}:
            # Anthropic's stream ends with the output alone.
            calls[-1].usage.output = max(calls[-1].usage.output, int(found.counts["output"]))
    return calls


def as_one(calls: list[Found]) -> Found:
    """Several are added up, though some may be from earlier turns."""
    if len(calls) == 1:
        return calls[0]
    counts = Counter[str]()
    for call in calls:
        counts.update(call.usage.counts())
    return msgspec.structs.replace(calls[-1], usage=Usage.of(dict(counts)), doubt=Doubt.INFERRED, cost=None)


def _objects(span: Span, known: Usage | None, body: Value) -> Iterator[tuple[str, UsageObject]]:
    """Each with the key whose value it is inside, or none if it is spread over keys."""
    yield from _objects_among(span.fields, known, span.fields.layout.usage_keys.has_own_counts)
    for event, fields in zip(span.events[-MAX_EVENTS:], span.event_fields[-MAX_EVENTS:], strict=True):
        if QUOTING_WORDS.isdisjoint(words_of(event.name)):
            yield from _objects_among(fields, known, True)
            # An event that is named for the output may keep it under any key.
            if not RESPONSE_WORDS.isdisjoint(words_of(event.name)) and "response" not in fields:
                shape = event.attributes.shape
                keys = [key for key in shape.keys if QUOTING_WORDS.isdisjoint(words_of(key))]
                places = [Location(key, shape.positions[key]) for key in keys[:MAX_RESPONSES]]
                yield from _objects_inside(places, event.attributes.pairs, known)
    if body:
        data = read_printed(body[:MAX_LOG_LINE]) if isinstance(body, str) else body
        yield from ((BODY, each) for each in objects_in(members_of((), data)))


def _objects_among(fields: Fields, known: Usage | None, with_keys: bool) -> Iterator[tuple[str, UsageObject]]:
    layout, pairs = fields.layout, fields.pairs
    if with_keys and layout.usage_keys.members:
        members = {path: value_of(pairs[position]) for path, position in layout.usage_keys.members}
        yield from (("", each) for each in objects_in(members))
    yield from _objects_inside(layout.locations.get("response", ()), pairs, known)


def _objects_inside(
    places: Sequence[Location], pairs: list[Pair], known: Usage | None
) -> Iterator[tuple[str, UsageObject]]:
    for location in places:
        if _is_worth_reading(pairs[location.position], known):
            members = members_of(("usage",) * ("usage" in location.name.lower()), location.read(pairs))
            yield from ((location.name, each) for each in objects_in(members))


def _is_worth_reading(encoded: bytes, known: Usage | None) -> bool:
    """Most responses hold no usage, or none beyond the span's own counts. This tells so without parsing them."""
    if known is None or b"oken" not in encoded:
        return known is None and any(sign.encode() in encoded for sign in SIGNS_OF_USAGE)
    text = b"".join(_USAGE_TEXT(encoded))
    counts = {b"%d" % count for count in (known.input + known.output, *known.counts().values())}
    numbers = _NUMBERS(text)
    is_known = all(number in counts and _is_a_plain_count(name) for name, number in numbers)
    return not (numbers and is_known) or bool(_OF_NOTE(text))


def _is_a_plain_count(name: bytes) -> bool:
    found = count_name(("usage", name.decode()))
    return found is not None and not found.lead


def _read_found(key: str, found: UsageObject, conventions: Conventions, model: str) -> Found | None:
    own_model = as_name(found.details.get("model"))
    own_model = own_model if is_well_known(own_model) else ""
    model = own_model or model
    if not (found.is_whole or ("embed" in model and found.counts.keys() & {"input", "total"})):
        return None
    if key:
        # A library's conventions are those of its keys, and not of a provider's response that it passes on.
        # But if it omits the cache from its keys, it does so from an object that it writes itself.
        is_providers = bool(found.details) or "prompt" in found.spellings.get("input", ())
        conventions = Conventions(omits_cache=not is_providers and conventions.omits_cache)
    if call := _read(found, conventions, conventions_of(found.spellings, bool(key)), model):
        # The members that lead to an object inside a value are data, and may be anything.
        start = f"{key}#" if key else "".join(f"{step}." for step in found.path)
        call.sources = {name: start + source for name, source in found.sources.items()}
        call.model, call.cost = own_model, call.cost if key and model else None
    return call


def _read(found: UsageObject, known: Conventions, implied: Conventions, model: str) -> Found | None:
    usage, doubt = settle(found.counts.copy(), known, implied, model)
    if usage is None:
        return None
    call = Found(usage, Doubt.UNREAD if found.has_unread else doubt, found.sources)
    if found.details:
        detail = defaultdict(str, {name: as_name(value) for name, value in found.details.items()})
        call.response_id, call.finish_reason = detail["id"], detail["finish_reason"]
        call.service_tier = "fast" if detail["speed"] == "fast" else detail["service_tier"].lower()
        call.doubt = call.doubt or ("" if detail["region"] in _USUAL_REGIONS else Doubt.REGION_UNPRICED)
        # With the customer's own key, a router's cost is only its fee.
        upstream = as_number(detail["upstream"]) if found.details.get("own_key") else 0
        cost = (as_number(detail["cost"]) or (as_number(detail["ticks"]) or 0) * TICK) + (upstream or 0)
        call.cost = None if upstream is None else _believable_cost(cost)
    return call


def _is_same(one: Found, other: Found) -> bool:
    """Each chunk of a stream may give the counts so far."""
    if ids_differ(one.response_id.encode(), other.response_id.encode(), by_form=True):
        return False
    is_same_id = bool(one.response_id) and one.response_id == other.response_id
    return is_same_id or agree(one.usage, other.usage) or one.usage.input == other.usage.input


def _merge(ours: Found, theirs: Found) -> None:
    doubt = joint_doubt(ours.doubt, theirs.doubt)
    if not agree(ours.usage, theirs.usage):
        if not ours.response_id and min(ours.usage.output, theirs.usage.output) > _FIRST_CHUNK:
            doubt = Doubt.INFERRED  # or they are several answers to one prompt
        if theirs.usage.output > ours.usage.output:
            ours.usage, ours.sources = theirs.usage, theirs.sources
    complete(ours.usage, theirs.usage)
    ours.doubt = doubt
    ours.sources = theirs.sources | ours.sources
    ours.model, ours.cost = ours.model or theirs.model, ours.cost or theirs.cost
    ours.response_id = ours.response_id or theirs.response_id
    ours.finish_reason = ours.finish_reason or theirs.finish_reason
    ours.service_tier = ours.service_tier or theirs.service_tier


def _believable_cost(value: object) -> float | None:
    cost = as_number(value)
    return cost if cost is not None and 0 < cost <= MAX_REPORTED_COST else None


def read_reported_cost(fields: Fields, attributes: Attributes) -> float | None:
    """A positive cost that the application reported; one that this service computed is not that."""
    computed = attributes.get(COST_SOURCE) == "computed"
    for location in fields.layout.locations["cost"]:
        if computed and location.key == COST:
            continue
        value = as_data(location.read(fields.pairs))
        if isinstance(value, dict):
            value = value["total"] if "total" in value else sum(as_number(v) or 0 for v in value.values())
        if location.key.endswith("ticks"):
            value = (as_number(value) or 0) * TICK
        if cost := _believable_cost(value):
            return cost
    return None
