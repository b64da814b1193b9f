"""Gathers the counts and the cost that a dialect file has located."""

from collector_svc.cache import Cache
from collector_svc.dialects.count_names import words_of
from collector_svc.dialects.standard_keys import COST
from collector_svc.dialects.usage import as_count, conventions_of
from collector_svc.dialects.usage_objects import UsageObject, members_of, objects_in
from collector_svc.genai.coerce import as_data, as_number
from collector_svc.genai.fields import Conventions, Fields, Layout
from collector_svc.otlp.attributes import MAX_CACHED_KEY_BYTES, Attributes, value_of
from collector_svc.otlp.values import Pair

TICK = 1e-10  # USD, as xAI gives a cost
MAX_REPORTED_COST = 10_000.0
MAX_CACHED_COUNT_BYTES = 4 * 1024 * 1024

_counts = Cache[Pair, float | None](
    lambda encoded: as_count(value_of(encoded)), MAX_CACHED_COUNT_BYTES, lambda encoded, _: len(encoded) + 100
)


def _implied_by_keys(layout: Layout) -> Conventions:
    spellings = {name: frozenset(words_of(each.key)) for name, each, _ in reversed(layout.counts)}
    return conventions_of(spellings, is_providers=False)


_implied = Cache(_implied_by_keys, MAX_CACHED_KEY_BYTES, lambda layout, _: layout.shape.size)


def declared_usage(fields: Fields) -> tuple[UsageObject, Conventions]:
    """As one object, with what the names of its counts imply."""
    layout, pairs = fields.layout, fields.pairs
    own, implied = UsageObject(()), _implied[layout]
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
        repeats = may_repeat and (
            number in counts.values() or number == counts.get("input", 0) + counts.get("output", 0)
        )
        own.has_unread |= number > 0 and not repeats
    return own, implied


def believable_cost(value: object) -> float | None:
    cost = as_number(value) if isinstance(value, int | float | str) else None
    return cost if cost is not None and 0 < cost <= MAX_REPORTED_COST else None


def read_reported_cost(fields: Fields, attributes: Attributes) -> float | None:
    """A positive cost that the application reported; one that this service computed is not that."""
    computed = attributes.get("collector.cost.source") == "computed"
    for location in fields.layout.locations["cost"]:
        if computed and location.key == COST:
            continue
        value = as_data(location.read(fields.pairs))
        if isinstance(value, dict):
            value = value["total"] if "total" in value else sum(as_number(v) or 0 for v in value.values())
        if location.key.endswith("ticks"):
            value = (as_number(value) or 0) * TICK
        if cost := believable_cost(value):
            return cost
    return None
