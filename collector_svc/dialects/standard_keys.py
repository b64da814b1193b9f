"""The standard attributes that are added to a span whose library has the same facts under other keys."""

from collections.abc import Iterator

from collector_svc.genai.fields import Layout, Location

COST = "gen_ai.usage.cost"
REPORTED_COST = "collector.cost.reported"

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
FALLBACKS = {"request_model": ("plain_model", "parameters"), "tool": ("entity",)}


def missing_counts(layout: Layout) -> list[tuple[str, str]]:
    """The standard keys that this layout lacks and could fill, each with its name in `Usage`."""
    present = {KEY_OF["cache_write_tokens"] if key == NEWER_CACHE_WRITE else key for key in layout.shape.keys}
    return [
        (key, name)
        for name, key in COUNT_KEYS.items()
        if key not in present and ("usage" in layout.locations or f"{name}_tokens" in layout.locations)
    ]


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
