"""Reads the counts and the cost that a dialect file has located."""

from collector_svc.cache import Cache
from collector_svc.dialects.count_names import words_of
from collector_svc.dialects.standard_keys import COST
from collector_svc.dialects.usage import Counts, Reading, as_count, habits_of, settle
from collector_svc.dialects.usage_objects import UsageObject, members_of, objects_in
from collector_svc.genai.coerce import as_data, as_flag, as_number
from collector_svc.genai.facts import OWN_COUNTS
from collector_svc.genai.fields import Fields, Habits, Layout
from collector_svc.otlp.attributes import MAX_CACHED_KEY_BYTES, Attributes, value_of
from collector_svc.otlp.values import Pair

MAX_REPORTED_COST = 10_000.0
MAX_CACHED_COUNT_BYTES = 4 * 1024 * 1024

_counts = Cache[Pair, float | None](
    lambda encoded: as_count(value_of(encoded)), MAX_CACHED_COUNT_BYTES, lambda encoded, _: len(encoded) + 100
)


def _implied_by_keys(layout: Layout) -> Habits:
    spellings = {name: frozenset(words_of(each.key)) for name, each in reversed(layout.counts)}
    return habits_of(spellings, is_providers=False)


_implied = Cache(_implied_by_keys, MAX_CACHED_KEY_BYTES, lambda layout, _: layout.shape.size)


def read_usage(
    fields: Fields, objects: list[tuple[str, UsageObject]], model: str, sources: dict[str, str] | None = None
) -> Reading:
    """`objects` are the `declared_objects`. Notes in `sources` the key that each count came from."""
    layout, pairs = fields.layout, fields.pairs
    counts: Counts = {}
    for name, location in layout.counts:
        if name not in counts:
            is_whole = not (location.path or location.ignored or location.words)
            count = _counts[pairs[location.position]] if is_whole else as_count(location.read(pairs))
            if count is not None:
                counts[name] = count
                if sources is not None:
                    sources[name] = location.name
    implied, from_object = _implied[layout], not counts
    for key, found in objects:
        if not {"input", "cache_read"} <= counts.keys():
            own = habits_of(found.spellings, is_providers="input" not in counts)
            implied = own if any(each is not None for each in own[:2]) else implied
        for name, count in found.counts.items():
            if name not in counts or (name not in ("input", "output") and counts[name] <= 0):
                counts[name] = count
                if sources is not None:
                    sources[name] = f"{key}#{'.'.join(found.sources[name][-1:])}"
    if (
        from_object
        and "input" in counts
        and counts.keys().isdisjoint(("output", "total"))
        and "embed" not in model
    ):
        return Reading(None)  # the value was cut short
    habits = layout.habits
    counted_itself = habits.counts_streams_itself and "cache_read" not in counts
    reading = settle(counts, habits, implied, model)
    return (
        Reading(reading.usage, OWN_COUNTS)
        if counted_itself and as_flag(fields.read("streaming"))
        else reading
    )


def declared_objects(fields: Fields) -> list[tuple[str, UsageObject]]:
    found = []
    for location in fields.layout.locations.get("usage", ()):
        # The key's own name can tell what the members count, as `input_token_details` does.
        path = ("usage", location.name.rpartition(".")[2] if "details" in location.name.lower() else "usage")
        members = members_of(path, location.read(fields.pairs), is_usage=True)
        found += [(location.name, each) for each in objects_in(members)[:1]]
    return found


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
        if cost := believable_cost(value):
            return cost
    return None
