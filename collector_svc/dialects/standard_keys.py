"""The standard attributes that are added to a span whose library has the same facts under other keys."""

from collections.abc import Iterator

from collector_svc.genai.coerce import as_number
from collector_svc.genai.facts import Usage
from collector_svc.genai.fields import COUNT_FIELDS, Layout, Location
from collector_svc.genai.run import Span

COST = "gen_ai.usage.cost"
COST_SOURCE = "collector.cost.source"
SKIPPED = "collector.cost.skipped"
PRICE_VERSION = "collector.cost.price_version"
REPORTED_COST = "collector.cost.reported"
# Before a count that has no standard key, or whose standard key leaves a part out.
BILLED = "collector.usage."

KEY_OF = {
    "kind": "gen_ai.operation.name",
    "provider": "gen_ai.provider.name",
    "request_model": "gen_ai.request.model",
    "response_model": "gen_ai.response.model",
    "finish_reason": "gen_ai.response.finish_reasons",
    "tool": "gen_ai.tool.name",
    "agent": "gen_ai.agent.name",
    "input_tokens": "gen_ai.usage.input_tokens",
    "output_tokens": "gen_ai.usage.output_tokens",
    "cache_read_tokens": "gen_ai.usage.cache_read.input_tokens",
    "cache_write_tokens": "gen_ai.usage.cache_creation.input_tokens",
    "reasoning_tokens": "gen_ai.usage.reasoning.output_tokens",
    "cost": REPORTED_COST,
}
NEWER_CACHE_WRITE = "gen_ai.usage.cache_write.input_tokens"
# By the name that each has in `Usage`.
COUNT_KEYS = {
    field.removesuffix("_tokens"): key for field, key in KEY_OF.items() if field.endswith("_tokens")
}
# Fields that stand in for another when it is absent.
FALLBACKS = {
    "request_model": ("plain_model", "parameters", "model_hint", "name_hint", "response"),
    "response_model": ("model_hint", "response"),
    "tool": ("entity",),
}


def add_counts(span: Span, usage: Usage) -> None:
    """Writes the counts that a span lacks. With these, another instance of this service prices it alike."""
    has, added = span.attributes.shape.positions, span.added
    for name, count in usage.counts().items():
        key = COUNT_KEYS.get(name)
        if key is None:
            added[BILLED + COUNT_FIELDS[name]] = int(count) if count == int(count) else count
        elif key not in has and not (name == "cache_write" and NEWER_CACHE_WRITE in has):
            added[key] = count
    if usage.cache_read or usage.cache_write or usage.reasoning or "response" in span.fields:
        wholes = {"input": usage.input, "output": usage.output}
        # A key that is added here would be read with its library's conventions.
        known = span.fields.layout.conventions
        inclusions = {known.input_includes_cache, known.output_includes_reasoning}
        is_misread = COUNT_KEYS["input"] in added and not inclusions <= {None, True}
        given = {name: as_number(span.attributes.get(COUNT_KEYS[name])) for name in wholes}
        if is_misread or any(given[name] not in (None, count) for name, count in wholes.items()):
            added.update({BILLED + COUNT_FIELDS[name]: count for name, count in wholes.items()})


def copies(layout: Layout) -> Iterator[tuple[str, Location]]:
    """Each standard key, with each other place in this layout that its value may be taken from."""
    found = layout.locations
    for field, standard in KEY_OF.items():
        places = found.get(field) or [
            each for name in FALLBACKS.get(field, ()) for each in found.get(name, ())
        ]
        if field == "tool" and not places:
            places = [Location("span:name", 0)]
        yield from ((standard, each) for each in places if each.key != standard)
