"""Where one shape of attribute list keeps each field, worked out once per shape."""

import re
import sys
from collections.abc import Callable, Mapping, Sequence
from operator import itemgetter

from collector_svc.genai import dialects
from collector_svc.genai.memo import Memo
from collector_svc.otlp.attributes import Attributes, Shape
from collector_svc.otlp.values import Value, decode_value

MAX_CACHED_KEYS = 8192
MAX_KEY_LENGTH = 256

_FIRST_CHUNK_FIELDS = ("first_chunk_seconds", "first_chunk_milliseconds", "first_chunk_time")
_OUTPUT_FIELDS = ("output", "output_text", "output_tool_calls", "output_tool_name")


class Layout:
    def __init__(self, keys: Sequence[str], fields: dict[str, list[int]]) -> None:
        self.fields = fields  # each field's positions, the most trusted first
        self.keys = frozenset(keys[position] for positions in fields.values() for position in positions)
        self.trait_fields = [(field, keys[at]) for field in dialects.TRAITS for at in fields.get(field, ())]
        self.traits = _picker([at for field in dialects.TRAITS for at in fields.get(field, ())])
        self.counts = [
            (slot, fields[field][0]) for slot, field in enumerate(dialects.COUNTS) if field in fields
        ]
        self.has_usage = bool(self.counts) or "usage" in fields
        self.has_usage_object = self._has("usage", "response_with_usage")
        self.reasoning_apart = dialects.KEY_OF_REASONING_APART in self.keys
        self.missing_counts = [
            (spellings[0], name)
            for name, spellings in dialects.STANDARD_COUNTS.items()
            if self.keys.isdisjoint(spellings) and self._has(f"{name}_tokens", "usage")
        ]
        self.has_signals = self._has(*dialects.SIGNALS, "token_budget", "cost_budget", "error_type")
        self.has_error = self._has("error_type", "level")
        self.has_budget = self._has("token_budget", "cost_budget")
        self.has_first_chunk = self._has(*_FIRST_CHUNK_FIELDS)
        self.has_output = self._has(*_OUTPUT_FIELDS)
        self.has_format = (
            self._has("output_type", "output_schema", "parameters") or "ai.response.object" in self.keys
        )
        self.has_definitions = self._has("tool_definitions", "defined_tool_name", "tool_schema")
        self.has_arguments = self._has("tool_arguments", "input") or "collector.tool.args_hash" in keys
        # What an earlier instance of this service wrote.
        self.annotations = [key for key in keys if key.startswith("collector.")]

    def _has(self, *fields: str) -> bool:
        return any(field in self.fields for field in fields)

    def read(self, attributes: Attributes, field: str) -> Value:
        """The field's first value that is not empty."""
        for position in self.fields.get(field, ()):
            value = decode_value(attributes.values[position])
            if value is not None and value != "":
                return value
        return None


def _picker(positions: list[int]) -> Callable[[list[bytes]], tuple[bytes, ...]]:
    if len(positions) > 1:
        return itemgetter(*positions)
    return lambda values: (values[positions[0]],) if positions else ()


class Dialect:
    """The built-in keys, behind the user's own."""

    def __init__(self, own_keys: Mapping[str, Sequence[str]]) -> None:
        self._exact: dict[str, list[tuple[str, int]]] = {}
        self._patterns: list[tuple[re.Pattern[str], str, int]] = []
        for field, built_in in dialects.KEYS.items():
            for rank, key in enumerate([*own_keys.get(field, ()), *built_in]):
                if "*" in key:
                    self._patterns.append((re.compile(re.escape(key).replace(r"\*", "[^.]+")), field, rank))
                else:
                    self._exact.setdefault(key, []).append((field, rank))
        self._meanings = Memo(self._meanings_of, MAX_CACHED_KEYS)
        # Equal settings share their plans, so that reloading leaves none behind.
        self.plan_key = sys.intern(f"dialect {sorted(own_keys.items())}")

    def layout(self, shape: Shape) -> Layout:
        layout: Layout | None = shape.plans.get(self.plan_key)
        if layout is None:
            found = [
                (rank, position, field)
                for key, position in shape.positions.items()
                if len(key) <= MAX_KEY_LENGTH
                for field, rank in self._meanings[key]
            ]
            fields: dict[str, list[int]] = {}
            for _, position, field in sorted(found):
                fields.setdefault(field, []).append(position)
            layout = shape.plans[self.plan_key] = Layout(shape.keys, fields)
        return layout

    def _meanings_of(self, key: str) -> list[tuple[str, int]]:
        exact = self._exact.get(key)
        return exact or [(field, rank) for pattern, field, rank in self._patterns if pattern.fullmatch(key)]


NO_LAYOUT = Layout((), {})
