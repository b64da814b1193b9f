"""The views that users query, as SQL over the stored tables."""

from collector_svc.archive.storage.tables import NO_TRACE

_TRACE_ID = f"CASE WHEN NOT starts_with(trace_id, '{NO_TRACE}') THEN trace_id END AS trace_id"


def exact_sum(column: str) -> str:
    """A sum of doubles depends on the order of the rows; this one does not."""
    return f"sum({_exact(column)}) / 1e12"


def _exact(dollars: str) -> str:
    return f"TRY_CAST({dollars} * 1e12 AS BIGINT)"


def _each(pattern: str, columns: str) -> str:
    return ", ".join(f"{pattern.format(name)} AS {name}" for name in columns.split())


def _of_calls(value: str) -> str:
    return f"list_transform(calls, lambda call: {value})"


_LATEST = (
    "name service prompt_version attributes sampling_rule scores error_category error_reason error_recovered"
)
_LISTS = "identities tools violations review_reasons priced_later"
_GREATEST = "end_time spans tool_calls genai kept erased"

# One row for each run. Most have one pass, and stream through; only the others are merged, in memory.
# A call that was summed up twice, as when a file is imported again, keeps its first price.
_MERGED = f"""
    WITH several AS MATERIALIZED (SELECT trace_id FROM {{runs}} GROUP BY 1 HAVING count(*) > 1),
    passes AS NOT MATERIALIZED (SELECT * FROM {{runs}} SEMI JOIN several USING (trace_id))
    SELECT trace_id, start_time, actor, {_each("{}", f"{_LATEST} {_LISTS} {_GREATEST}")}, calls
    FROM {{runs}} ANTI JOIN several USING (trace_id)
    UNION ALL
    SELECT * FROM (
        SELECT trace_id, min(start_time), arg_min(actor, (name IS NULL, decided_us, items)),
            {_each("arg_max({}, (decided_us, items))", _LATEST)},
            {_each("list_distinct(flatten(list({})))", _LISTS)}, {_each("max({})", _GREATEST)}
        FROM passes GROUP BY 1
    ) LEFT JOIN (
        SELECT trace_id, list(call) FROM (
            SELECT DISTINCT ON (trace_id, call.span_id) trace_id, call
            FROM (SELECT trace_id, decided_us, unnest(calls) AS call FROM passes) ORDER BY decided_us)
        GROUP BY 1
    ) USING (trace_id)"""
_UNPRICED = "CASE WHEN list_contains(priced_later, call.span_id) IS NOT TRUE THEN call.unpriced END"
_SORTED = "list_sort(list_distinct(coalesce({}, [])))"

# Each view's SQL, with a stored table's name in braces where its files go.
VIEWS = {
    "spans": """
        SELECT trace_id, span_id, parent_span_id, start_time, duration_ms, name, service, kind, is_call,
            operation, provider, model, request_model, input_tokens, output_tokens, cache_read_tokens,
            cache_write_tokens, reasoning_tokens, cost, tool_name, args_hash, policy_decision, policy_rule,
            actor, agent, prompt_version, status, error_category, error_reason, sampling_weight,
            attributes, resource, scope, events, links, identities, archived_at
        FROM {spans}""",
    "runs": f"""
        SELECT trace_id, start_time, (epoch_us(end_time) - epoch_us(start_time)) / 1e3 AS duration_ms,
            name, service, prompt_version, actor, genai, kept, sampling_rule, spans,
            coalesce(list_sum({_of_calls("call.is_call::INTEGER")}), 0)::BIGINT AS model_calls, tool_calls,
            coalesce(list_count({_of_calls(_UNPRICED)}), 0) AS unpriced_calls,
            list_sum({_of_calls("call.input_tokens")}) AS input_tokens,
            list_sum({_of_calls("call.output_tokens")}) AS output_tokens,
            list_sum({_of_calls(_exact("call.cost"))}) / 1e12 AS cost,
            {_SORTED.format(_of_calls("call.model"))} AS models, {_each(_SORTED, "tools")},
            error_category, error_reason, error_recovered, {_each(_SORTED, "violations")}, scores::JSON AS scores,
            {_each(_SORTED, "review_reasons")}, attributes::JSON AS attributes, {_each(_SORTED, "identities")},
            coalesce(erased, false) AS erased,
            coalesce(list_count({_of_calls("call.estimated")}), 0) AS estimated_calls
        FROM ({_MERGED})""",
    "calls": f"""
        SELECT trace_id, call.span_id, make_timestamp(call.start_us) AS start_time,
            {_each("call.{}", "duration_ms is_call operation provider model request_model")},
            coalesce(call.service, service) AS service, call.agent,
            {_each("coalesce(call.{0}, {0})", "prompt_version actor")},
            call.input_tokens, call.output_tokens, call.cost, {_UNPRICED} AS unpriced, call.error_category,
            map_concat(attributes, call.attributes)::JSON AS attributes, call.estimated
        FROM (
            SELECT trace_id, service, prompt_version, actor, attributes, priced_later, unnest(calls) AS call
            FROM ({_MERGED}))""",
    "evaluations": """
        SELECT DISTINCT trace_id, result.*
        FROM (SELECT trace_id, unnest(evaluations) AS result FROM {runs})""",
    "events": """
        SELECT trace_id, span_id, make_timestamp(event.time_us) AS time, event.name, event.attributes
        FROM (SELECT trace_id, span_id, unnest(events) AS event FROM {spans})""",
    "logs": f"""
        SELECT {_TRACE_ID}, span_id, log_id, start_time AS time, name, service, severity, attributes, resource,
            identities, archived_at
        FROM {{logs}}""",
    "content": f"""
        SELECT {_TRACE_ID}, span_id, nullif(item_id, span_id) AS log_id, start_time,
            unseal(key_id, sealed)::JSON AS content
        FROM {{content}}""",
}
