"""Searches a span or a log record for usage, wherever its library has put it."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

import msgspec

from collector_svc.dialects.agreement import agree, complete
from collector_svc.dialects.clues import MAX_RESPONSES
from collector_svc.dialects.count_names import words_of
from collector_svc.dialects.declared_usage import believable_cost
from collector_svc.dialects.model_names import MAX_EVENTS, is_well_known
from collector_svc.dialects.usage import habits_of, settle
from collector_svc.dialects.usage_objects import UsageObject, members_of, objects_in
from collector_svc.dialects.vocabulary import QUOTING_WORDS, RESPONSE_WORDS
from collector_svc.genai.coerce import as_name
from collector_svc.genai.facts import INFERRED, Usage
from collector_svc.genai.fields import Fields, Habits, Location
from collector_svc.genai.reprs import read_printed
from collector_svc.genai.span import Span
from collector_svc.otlp.attributes import value_of
from collector_svc.otlp.values import Pair, Value

MAX_LOG_LINE = 16 * 1024
BODY = "log:body"

_FIRST_CHUNK = 8  # tokens
_WINDOW = 1500  # bytes; no provider's usage object is longer
_OF_NOTE = re.compile(
    rb"""(?:okens|ount|cost|requests|queries|read|creation|reasoning|audio)\\*["']?[:=] ?(0\.\d+|[1-9]\d*)"""
    rb"""|["'](fast|batch|flex|priority|AUDIO|IMAGE|VIDEO)\\*["']"""
)
_SEARCH_ITEM = re.compile(rb"""\btype["']?[:=] ?["'](web|file)_search_call["']""")


class Found(msgspec.Struct, gc=False):
    """One call's usage, with what stands beside it."""

    usage: Usage
    doubt: str
    sources: dict[str, str]  # where each count was, as a key and a path
    model: str
    response_id: str
    finish_reason: str
    service_tier: str
    cost: float | None


def find_calls(span: Span, model: str, known: Usage | None, body: Value = None) -> list[Found]:
    """Each distinct usage in a record. Given `known`, it skips values that would only repeat it."""
    calls: list[Found] = []
    for key, found in _objects(span, known, body):
        if call := _read(key, found, span.fields.layout.habits, model):
            same = next((each for each in calls if _is_same(each, call)), None)
            if same:
                _merge(same, call)
            else:
                calls.append(call)
        elif calls and key and found.counts.keys() == {"output"}:
            # Anthropic's stream ends with the output alone.
            calls[-1].usage.output = max(calls[-1].usage.output, int(found.counts["output"]))
    return calls


def note_extras(span: Span, usage: Usage) -> None:
    """OpenAI lists a call's searches among its output, and shows a batch only by the id around the response."""
    for location in span.fields.layout.locations["response"]:
        encoded = span.fields.pairs[location.position]
        if b"_search_call" in encoded:
            searches = Counter(f"{kind.decode()}_searches" for kind in _SEARCH_ITEM.findall(encoded))
            usage.others = {**searches, **(usage.others or {})} or None
        if b'"batch_req_' in encoded:
            span.facts.service_tier = "batch"


def as_one(calls: list[Found]) -> Found:
    """Several are added up, though some may be from earlier turns."""
    if len(calls) == 1:
        return calls[0]
    counts = Counter[str]()
    for call in calls:
        counts.update(call.usage.counts())
    return msgspec.structs.replace(calls[-1], usage=Usage.of(dict(counts)), doubt=INFERRED, cost=None)


def _objects(span: Span, known: Usage | None, body: Value) -> Iterator[tuple[str, UsageObject]]:
    """Each with the key whose value it is inside, or none if it is spread over keys."""
    yield from _objects_among(span.fields, known, span.fields.layout.clues.has_own_counts)
    for event, fields in zip(span.events[-MAX_EVENTS:], span.event_fields[-MAX_EVENTS:], strict=True):
        if QUOTING_WORDS.isdisjoint(words_of(event.name)):
            yield from _objects_among(fields, known, True)
            # An event that is named for the output may keep it under any key.
            if not RESPONSE_WORDS.isdisjoint(words_of(event.name)) and "response" not in fields:
                keys = [key for key in event.attributes.shape.keys if QUOTING_WORDS.isdisjoint(words_of(key))]
                places = [
                    Location(key, event.attributes.shape.positions[key]) for key in keys[:MAX_RESPONSES]
                ]
                yield from _objects_inside(places, event.attributes.pairs, known)
    if body:
        data = read_printed(body[:MAX_LOG_LINE]) if isinstance(body, str) else body
        yield from ((BODY, each) for each in objects_in(members_of((), data)))


def _objects_among(fields: Fields, known: Usage | None, with_keys: bool) -> Iterator[tuple[str, UsageObject]]:
    layout, pairs = fields.layout, fields.pairs
    if with_keys and layout.clues.members:
        members = {path: value_of(pairs[position]) for path, position in layout.clues.members}
        yield from (("", each) for each in objects_in(members))
    yield from _objects_inside(layout.locations.get("response", ()), pairs, known)


def _objects_inside(
    places: Sequence[Location], pairs: list[Pair], known: Usage | None
) -> Iterator[tuple[str, UsageObject]]:
    for location in places:
        if _is_worth_reading(pairs[location.position], known):
            is_usage = "usage" in location.name.lower()
            members = members_of(("usage",) * is_usage, location.read(pairs), is_usage)
            yield from ((location.name, each) for each in objects_in(members))


def _is_worth_reading(encoded: bytes, known: Usage | None) -> bool:
    """Most responses hold no usage, or none beyond the span's own counts. This tells so without parsing them."""
    last = encoded.rfind(b"oken")
    if last < 0 or known is None:
        return last >= 0 or (known is None and (b"usage" in encoded or b"eval_count" in encoded))
    first = encoded.find(b"oken", max(last - _WINDOW, 0))
    counts = {b"%d" % count for count in (known.input + known.output, *known.counts().values())}
    numbers = _OF_NOTE.findall(encoded, first, last + 200)
    return not numbers or not counts.issuperset(number or word for number, word in numbers)


def _read(key: str, found: UsageObject, habits: Habits, model: str) -> Found | None:
    details = {name: as_name(value) for name, value in found.details.items()}
    own_model = details.get("model", "") if is_well_known(details.get("model", "")) else ""
    model = own_model or model
    if not (found.is_whole or ("embed" in model and found.counts.keys() & {"input", "total"})):
        return None
    # A library's habits are those of its own keys, and not of a response that it passes on.
    # Nothing shows that a library which is not known records the cache, until it does.
    known = Habits() if key else habits._replace(omits_cache=habits.omits_cache is not False)
    usage, doubt = settle(dict(found.counts), known, habits_of(found.spellings, bool(key)), model)
    if usage is None:
        return None
    # The members that lead to an object inside a value are data, and may be anything.
    start = f"{key}#" if key else "".join(f"{step}." for step in found.path)
    sources = {name: start + ".".join(path) for name, path in found.sources.items()}
    tier = "fast" if details.get("speed") == "fast" else details.get("service_tier", "").lower()
    response_id, ending = details.get("id", ""), details.get("finish_reason", "")
    cost = believable_cost(found.details.get("cost")) if key and (own_model or model) else None
    return Found(usage, doubt, sources, own_model, response_id, ending, tier, cost)


def _is_same(one: Found, other: Found) -> bool:
    """Each chunk of a stream may give the counts so far."""
    if one.response_id and other.response_id and one.sources.keys() == other.sources.keys():
        return one.response_id == other.response_id
    return agree(one.usage, other.usage) or one.usage.input == other.usage.input


def _merge(ours: Found, theirs: Found) -> None:
    doubt = ours.doubt if ours.doubt == INFERRED else ours.doubt and theirs.doubt
    if not agree(ours.usage, theirs.usage):
        if not ours.response_id and min(ours.usage.output, theirs.usage.output) > _FIRST_CHUNK:
            doubt = INFERRED  # or they are several answers to one prompt
        if theirs.usage.output > ours.usage.output:
            ours.usage, ours.sources = theirs.usage, theirs.sources
    complete(ours.usage, theirs.usage)
    ours.doubt = doubt
    ours.sources = theirs.sources | ours.sources
    for name in ("model", "response_id", "finish_reason", "service_tier", "cost"):
        setattr(ours, name, getattr(ours, name) or getattr(theirs, name))
