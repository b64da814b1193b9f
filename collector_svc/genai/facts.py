"""What is known of a span and of a run, without content. Both are stored for the sake of late spans."""

from itertools import compress
from typing import Final, Literal

import msgspec
from msgspec.structs import astuple

Kind = Literal["model", "embedding", "tool", "retrieval", "agent", "policy", "other"]
MODEL: Final = "model"
EMBEDDING: Final = "embedding"
TOOL: Final = "tool"
RETRIEVAL: Final = "retrieval"
AGENT: Final = "agent"
POLICY: Final = "policy"
OTHER: Final = "other"
MODEL_KINDS: Final = frozenset({MODEL, EMBEDDING})

ORDINARY_ENDS = frozenset({"", "stop", "tool_calls"})

DEFAULT_TIERS = frozenset({"", "auto", "default", "standard", "standard_only", "on_demand", "unspecified"})

CONTENT_ERROR: Final = "content_error"

DUPLICATE: Final = "duplicate"
ROLLUP: Final = "rollup"
OTHER_RUN: Final = "other_run"

# Records that may tell of a call that has a span of its own.
FOUND: Final = "found"  # a span that is not known for a call, but looks like one
LOGGED: Final = "logged"  # a log record
LOG_SPAN: Final = "log_span"  # a span that is only a line of a log

MAX_NAME_LENGTH = 200
MAX_NAMES = 64  # in each list or map of `Totals`


class Doubt:
    """The reasons for which a cost is marked as estimated."""

    CACHE_UNCLEAR: Final = "cache_unclear"
    REASONING_UNCLEAR: Final = "reasoning_unclear"
    CACHE_MISSING: Final = "cache_missing"
    CACHED_MEDIA: Final = "cached_media"
    OWN_COUNTS: Final = "counted_by_library"
    COUNT_MISSING: Final = "count_missing"
    COUNTS_DIFFER: Final = "counts_differ"
    CUMULATIVE: Final = "cumulative"
    INFERRED: Final = "inferred"
    PROVIDER_UNKNOWN: Final = "provider_unknown"
    TIER_UNPRICED: Final = "tier_unpriced"
    OTHER_MODEL: Final = "other_model"
    FEE_UNPRICED: Final = "fee_unpriced"
    UNREAD: Final = "unread_count"
    RATE_ASSUMED: Final = "rate_assumed"
    REGION_UNPRICED: Final = "region_unpriced"


DOUBTS = frozenset(word for name, word in vars(Doubt).items() if name.isupper())


class Usage(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """Token counts. `input` and `output` are whole: every other count is a part of one of them."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    reasoning: int = 0
    cache_write_1h: int = 0  # a part of `cache_write`
    input_audio: int = 0
    output_audio: int = 0
    others: dict[str, float] | None = None  # the rarer counts, by their names in `UNITS`

    @classmethod
    def of(cls, counts: dict[str, float]) -> "Usage":
        others = {name: count for name, count in counts.items() if count and name not in _COMMON_COUNTS}
        return cls(*[int(counts.get(name, 0)) for name in _COMMON_COUNTS], others or None)  # type: ignore[call-arg, arg-type]

    def counts(self) -> dict[str, int | float]:
        """Those that are not zero. Compiled code would turn an int that is typed as a float into one."""
        values = astuple(self)
        common = dict(compress(zip(_COMMON_COUNTS, values, strict=False), values))
        return common | self.others if self.others else common

    def billed(self) -> tuple[int, int]:
        """The input and output, with those of any compaction."""
        if not self.others:
            return self.input, self.output
        more = self.others.get
        return self.input + int(more("compaction_input", 0)), self.output + int(more("compaction_output", 0))


_COMMON_COUNTS = Usage.__struct_fields__[:-1]


class Facts(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """Stored by position: add new fields at the end, with a default."""

    span_id: bytes
    parent_id: bytes  # empty for none
    start: int  # nanoseconds since the epoch
    end: int
    scope: int = 0  # a checksum of the instrumentation scope's name

    # From the span's attributes.
    kind: Kind = OTHER
    genai: bool = False  # whether any dialect marks it as part of an LLM application
    operation: str = ""
    provider: str = ""
    request_model: str = ""
    response_model: str = ""
    finish_reason: str = ""
    service_tier: str = ""
    tool: str = ""
    agent: str = ""
    prompt_version: str = ""  # the `calls` stage fills it in from ancestors and the resource
    policy_decision: str = ""  # allow, deny or approve
    policy_rule: str = ""
    cache_hit: bool = False  # a gateway answered from its own cache

    usage: Usage | None = None
    call_id: bytes = b""  # the encoded id of the model's response, or of the tool call
    failure: str = ""  # why the operation itself failed, wherever the error began

    # From the `calls` stage.
    is_call: bool = False  # the one span that stands for a real model call, tool call or retrieval
    repeat: str = ""  # DUPLICATE, ROLLUP or OTHER_RUN when another span accounts for its usage

    # From the processors.
    cost: float | None = None  # USD billed on this span
    price_entry: str = ""  # the name under which a price list knows its model
    arguments_digest: int = 0
    groups: dict[str, str] | None = None  # its own values for the `group_by` keys
    unpriced: str = ""
    error_category: str = ""  # only where an error began
    error_reason: str = ""
    error_recovered: bool = False

    # Seldom set, so last: trailing defaults are not stored.
    reported_cost: float | None = None
    first_chunk: float | None = None  # seconds from the start
    server: bool = False  # a model server's own span
    token_budget: float | None = None
    cost_budget: float | None = None
    address: str = ""  # of the server that was called: a host, with a port or a path if they are known
    doubt: str = ""  # a `Doubt`: what had to be guessed in reading its usage
    estimated: str = ""  # the `Doubt` that its cost rests on
    evidence: str = ""  # FOUND, LOGGED or LOG_SPAN
    evaluates: bool = False  # it judges the run afterwards, and is no part of its time or cost

    @property
    def model(self) -> str:
        return self.response_model or self.request_model

    @property
    def input_tokens(self) -> int | None:
        return self.usage.input if self.usage else None

    @property
    def output_tokens(self) -> int | None:
        return self.usage.output if self.usage else None


class Verdict(msgspec.Struct, frozen=True, array_like=True, gc=False):
    keep: bool
    rule: str  # shown to users in collector.sampling.rule
    threshold: int = 0  # of consistent sampling; 0 for a run that was sure to be kept
    by_session: bool = False  # the chance was its session's, and not its own


class Totals(msgspec.Struct, omit_defaults=True):
    """What the processors have concluded about a run so far. Names in it have not passed redaction."""

    cost: float = 0.0
    unpriced_calls: int = 0
    error_category: str | None = None
    violations: list[str] = []
    denied_actions: int = 0
    negative_feedback: bool = False
    prompt_version: str = ""

    # From the `calls` stage.
    root_id: bytes = b""
    remote_root: bool = False
    name: str = ""  # of the root, or until it comes of the earliest span
    service: str = ""
    start: int = 0
    end: int = 0
    spans: int = 0
    genai: bool = False
    model_calls: int = 0
    tool_calls: int = 0
    retrievals: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    models: list[str] = []
    tools: list[str] = []
    missing_parents: int = 0

    # From the processors.
    priced_calls: int = 0
    estimated_calls: int = 0
    groups: dict[str, str] = {}  # the `group_by` values of the span that carries the run's attributes
    error_reason: str = ""
    error_recovered: bool = False
    errors: int = 0
    evaluations: dict[str, float] = {}  # the worst score under each name
    guardrail_triggered: bool = False
    refusals: int = 0
    has_budgets: bool = False  # whether any span has set one
    over_budget: bool = False  # in USD
    over_token_budget: bool = False
    error_logs: int = 0
    max_severity: int = 0  # of its log records
    measured_as_failed: bool = False
    measured: bool = False  # whether the per-run metrics have counted it
    gap_counted: bool = False  # likewise for its missing parents

    @property
    def has_failed(self) -> bool:
        """Whether it spends the error budget. A failed evaluation spends that of correctness instead."""
        return self.error_category not in (None, CONTENT_ERROR) and not self.error_recovered

    @property
    def duration(self) -> float:
        """Seconds from the first start to the last end."""
        return max(self.end - self.start, 0) / 1e9
