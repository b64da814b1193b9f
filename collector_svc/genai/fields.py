"""A field is one fact about a span, such as `input_tokens`, whichever key a library keeps it under."""

from collections.abc import Callable
from operator import itemgetter
from typing import Any, Literal, NamedTuple

from collector_svc.genai.coerce import as_name, as_object, as_text, spelled
from collector_svc.genai.units import COUNTED
from collector_svc.otlp.values import Pair, Shape, Value, value_of
from collector_svc.structs import Frozen


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split())


# What a span is. These values repeat from span to span, so their reading is cached.
TRAITS = _names("""
    kind operation not_a_call provider request_model response_model plain_model finish_reason service_tier tool
    entity agent prompt_version policy_decision policy_rule cache_hit server_address server_port""")
# For each count, the field that gives it. The last three are only steps on the way to a `Usage`.
COUNT_FIELDS = {name: field for field, name in COUNTED.items()} | {
    name: f"{name}_tokens" for name in ("total", "cache_write_5m", "tool_input")
}
COUNTS = tuple(COUNT_FIELDS.values())
# A span can carry these though its operation succeeded.
ERROR_SIGNS = _names("""
    schema_valid guardrail_triggered injection_detected refusal eval_score eval_label user_feedback token_budget
    cost_budget error_type""")
FIRST_CHUNK = _names("first_chunk_seconds first_chunk_milliseconds first_chunk_time")
ANSWER = _names("output output_messages output_text output_json output_tool_calls")
LISTS = _names("input_messages output_messages tool_definitions")
_OTHERS = _names("""
    usage response model_hint name_hint kind_hint url estimated is_log cost response_id streaming chunk_seconds
    actor session metadata parameters prompt_template
    tool_call_id tool_result tool_arguments tool_arguments_hash tool_schema input request system_instructions
    output_type output_schema error_code error_message level not_a_failure http_method database eval_name
    duration_milliseconds""")
FIELDS = frozenset((*TRAITS, *COUNTS, *ERROR_SIGNS, *FIRST_CHUNK, *ANSWER, *LISTS, *_OTHERS))

# Steps of a flattened key that only name the type of what follows, as in `0.message.role`.
_TYPE_STEPS = ("message", "message_content", "tool_call", "tool")
_DEEPEST_KEY = 12

# `as_provider` is for counts that are passed on as they come. `varies` is the same, for only some versions.
Inclusion = bool | Literal["as_provider", "varies"]


class Location(Frozen):
    """Where one list of attributes keeps a field."""

    key: str
    position: int
    path: tuple[str, ...] = ()  # inside the value
    words: dict[str, str] | None = None  # what each value means, in lower case; any other means nothing
    ignored: tuple[str, ...] = ()
    members: tuple[tuple[str, int], ...] = ()  # of a flattened list: the rest of each key, and its position

    @property
    def name(self) -> str:
        """For people to read."""
        key = self.key.rpartition("\0")[2]
        return f"{key}#{'.'.join(self.path)}" if self.path else key

    def read(self, pairs: list[Pair]) -> Value:
        if self.members:
            return _unflatten({rest: value_of(pairs[position]) for rest, position in self.members})
        value = value_of(pairs[self.position])
        for step in self.path:
            holder = as_object(value)
            if isinstance(holder, list):
                holder = {str(index): item for index, item in enumerate(holder)}
            value = holder.get(step) if isinstance(holder, dict) else None
        if self.ignored and value in self.ignored:
            return None
        if self.words is None or value is None:
            return value
        return self.words.get(as_name(spelled(value)).lower()) or self.words.get("*")


class Conventions(NamedTuple):
    """How a library counts tokens, with None for what is not known. `UsageConvention` explains them."""

    input_includes_cache: Inclusion | None = None
    output_includes_reasoning: Inclusion | None = None
    omits_cache: bool | None = None
    may_be_cumulative: bool | None = None
    counts_streams_itself: bool | None = None
    media_apart: bool | None = None


class UsageKeys(NamedTuple):
    """The keys whose names look like those of counts, and the ones beside them that tell of the call."""

    members: list[tuple[tuple[str, ...], int]]  # each key in its parts, and its position
    has_own_counts: bool  # some give an input or an output, and no dialect file names them
    # The position of each other key of its usage, and whether it may repeat a count.
    unread: list[tuple[int, bool]]
    implied: Conventions  # by the names of the keys that give its counts


class Layout:
    """Where a shape of attribute list keeps each field, and what follows from that alone."""

    def __init__(
        self,
        shape: Shape,
        locations: dict[str, list[Location]],  # the most trusted first
        conventions: Conventions,
        usage_keys: UsageKeys,
    ) -> None:
        self.shape = shape
        self.locations = locations
        self.conventions = conventions
        self.usage_keys = usage_keys
        self.trait_positions = [each.position for field in TRAITS for each in locations.get(field, ())]
        self.pick_traits = _picker(self.trait_positions)
        self.counts = [
            (name, each, each.name)
            for name, field in COUNT_FIELDS.items()
            for each in locations.get(field, ())
        ]
        self.has_usage = self._has(*COUNTS, "usage")
        self.may_hold_usage = usage_keys.has_own_counts or "response" in locations
        self.may_be_call = (
            self.has_usage or self.may_hold_usage or self._has("model_hint", "kind_hint", "url", "cost")
        )
        self.has_error = self._has("error_type", "level", "error_code")
        self.has_score = self._has("eval_score", "eval_label", "user_feedback")
        self.has_budget = self._has("token_budget", "cost_budget")
        self.has_first_chunk = self._has(*FIRST_CHUNK)
        self.has_answer = self._has(*ANSWER)
        self.has_format = self._has("output_type", "output_schema", "output_json", "parameters")
        self.has_definitions = self._has("tool_definitions", "tool_schema")
        self.has_arguments = self._has("tool_arguments", "tool_arguments_hash", "input")
        # What an earlier instance of this service wrote.
        self.upstream_keys = [key for key in shape.keys if key.startswith("collector.")]
        self.has_error_signs = self._has(*ERROR_SIGNS) or "collector.error.category" in shape.positions

    def _has(self, *fields: str) -> bool:
        return any(field in self.locations for field in fields)


class Fields:
    """The fields of one span, event, log record or resource."""

    __slots__ = ("layout", "pairs")

    def __init__(self, layout: Layout, pairs: list[Pair]) -> None:
        self.layout, self.pairs = layout, pairs

    def __contains__(self, field: str) -> bool:
        return field in self.layout.locations

    def read(self, field: str) -> Value:
        """The field's most trusted value that is not empty."""
        for location in self.layout.locations.get(field, ()):
            value = location.read(self.pairs)
            if value is not None and value != "":
                return value
        return None

    def read_all(self, field: str) -> list[Value]:
        return [location.read(self.pairs) for location in self.layout.locations.get(field, ())]

    def names(self, field: str) -> list[str]:
        """Every value of the field that can be read as a name."""
        return [name for name in map(as_name, self.read_all(field)) if name]

    def texts(self, field: str) -> list[str]:
        """Every value of the field, with structured ones written as JSON."""
        return list(map(as_text, self.read_all(field))) if field in self.layout.locations else []

    def keys(self, field: str) -> list[str]:
        return [location.key for location in self.layout.locations.get(field, ())]


def _picker(positions: list[int]) -> Callable[[list[Pair]], tuple[Pair, ...]]:
    if len(positions) > 1:
        return itemgetter(*positions)
    return lambda pairs: (pairs[positions[0]],) if positions else ()


def _unflatten(members: dict[str, Value]) -> Value:
    """Keys such as `0.message.role`, as the list that they were."""
    tree: dict[str, Any] = {}
    for key, value in members.items():
        *path, leaf = (step for step in key.split(".", _DEEPEST_KEY) if step not in _TYPE_STEPS)
        node: Any = tree
        for step in path:
            node = node.setdefault(step, {}) if isinstance(node, dict) else None
        if isinstance(node, dict):
            node[leaf] = value
    return [item for item in _with_lists(tree) if isinstance(item, dict)]


def _with_lists(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    if all(key.isascii() and key.isdigit() for key in node):
        return [_with_lists(node[key]) for key in sorted(node, key=lambda key: (len(key), key))]
    return {key: _with_lists(value) for key, value in node.items()}
