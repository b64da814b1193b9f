"""The columns of the archive's Parquet files. A change here needs a new `catalog.FORMAT`."""

from dataclasses import dataclass

_LABELS = "MAP(VARCHAR, VARCHAR)"
_CALL = f"""STRUCT(
    span_id VARCHAR, start_us BIGINT, duration_ms DOUBLE, is_call BOOLEAN, operation VARCHAR, provider VARCHAR,
    model VARCHAR, request_model VARCHAR, service VARCHAR, agent VARCHAR, prompt_version VARCHAR, actor VARCHAR,
    input_tokens BIGINT, output_tokens BIGINT, cost DOUBLE, unpriced VARCHAR, error_category VARCHAR,
    attributes {_LABELS})"""
_EVALUATION = "STRUCT(span_id VARCHAR, name VARCHAR, score DOUBLE, passed BOOLEAN)"

# A log record outside any trace is filed as a run of its own, under this prefix.
NO_TRACE = "log:"


@dataclass(frozen=True)
class Table:
    name: str
    id: str  # with `trace_id`, the column that tells one row from another
    columns: dict[str, str]

    @property
    def empty(self) -> str:
        nulls = ", ".join(f'NULL::{kind} AS "{name}"' for name, kind in self.columns.items())
        return f"(SELECT {nulls} WHERE false)"


def _table(name: str, id_: str, /, **columns: str) -> Table:
    shared = {"trace_id": "VARCHAR", id_: "VARCHAR", "start_time": "TIMESTAMP", "archived_at": "TIMESTAMP"}
    return Table(name, id_, shared | columns)


def _text(names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), "VARCHAR")


SPANS = _table(
    "spans",
    "span_id",
    **_text("parent_span_id name service kind operation provider model request_model tool_name args_hash"),
    **_text("policy_decision policy_rule actor agent prompt_version error_category error_reason status"),
    duration_ms="DOUBLE",
    is_call="BOOLEAN",
    input_tokens="BIGINT",
    output_tokens="BIGINT",
    cache_read_tokens="BIGINT",
    cache_write_tokens="BIGINT",
    reasoning_tokens="BIGINT",
    cost="DOUBLE",
    sampling_weight="DOUBLE",
    attributes="JSON",
    resource="JSON",
    scope="VARCHAR",
    events="STRUCT(name VARCHAR, time_us BIGINT, attributes JSON)[]",
    links="STRUCT(trace_id VARCHAR, span_id VARCHAR, attributes JSON)[]",
    identities="VARCHAR[]",
)
LOGS = _table(
    "logs",
    "log_id",
    **_text("span_id name service severity"),
    position="INTEGER",  # in its batch: a call's messages are often logged in the same microsecond
    attributes="JSON",
    resource="JSON",
    identities="VARCHAR[]",
)
CONTENT = _table("content", "item_id", **_text("span_id key_id"), sealed="BLOB")
PASSES = _table(
    "runs",
    "pass_id",
    **_text("name service prompt_version actor sampling_rule error_category error_reason"),
    **dict.fromkeys(("decided_us", "items", "spans", "tool_calls"), "BIGINT"),
    **dict.fromkeys(("genai", "kept", "error_recovered", "erased"), "BOOLEAN"),
    **dict.fromkeys(("identities", "tools", "violations", "review_reasons", "priced_later"), "VARCHAR[]"),
    end_time="TIMESTAMP",
    attributes=_LABELS,
    scores="MAP(VARCHAR, DOUBLE)",
    evaluations=f"{_EVALUATION}[]",
    calls=f"{_CALL}[]",
)

TABLES = {table.name: table for table in (SPANS, LOGS, CONTENT, PASSES)}
