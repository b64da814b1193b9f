"""The views that users query, as SQL over the stored tables."""

from collector_svc.archive.tables import NO_TRACE

_TRACE_ID = f"CASE WHEN NOT starts_with(trace_id, '{NO_TRACE}') THEN trace_id END AS trace_id"


def exact_sum(column: str) -> str:
    """A sum of doubles depends on the order of the rows; this one does not."""
    return f"sum(TRY_CAST({column} AS DECIMAL(38, 12)))::DOUBLE"


def _latest(*columns: str) -> str:
    return ", ".join(f"arg_max({name}, (decided_us, items)) AS {name}" for name in columns)


def _union(*columns: str) -> str:
    return ", ".join(f"list_sort(list_distinct(flatten(list({name})))) AS {name}" for name in columns)


# One row for each pass over a run becomes one for each run.
_MERGED = f"""
    SELECT trace_id, min(start_time) AS start_time, max(end_time) AS end_time,
        {_latest("name", "service", "prompt_version", "attributes", "sampling_rule", "scores")},
        {_latest("error_category", "error_reason", "error_recovered")},
        arg_min(actor, (name IS NULL, decided_us, items)) AS actor,
        {_union("identities", "tools", "violations", "review_reasons", "priced_later")},
        max(spans) AS spans, max(tool_calls) AS tool_calls,
        bool_or(genai) AS genai, bool_or(kept) AS kept, coalesce(bool_or(erased), false) AS erased
    FROM {{runs}} GROUP BY trace_id"""

# A call that was summed up twice, as when a file is imported again, keeps its first price.
_CALLS = """
    SELECT DISTINCT ON (trace_id, call.span_id) trace_id, call.*
    FROM (SELECT trace_id, decided_us, unnest(calls) AS call FROM {runs})
    ORDER BY decided_us"""
_UNPRICED = "CASE WHEN NOT list_contains(run.priced_later, call.span_id) THEN call.unpriced END"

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
        WITH run AS NOT MATERIALIZED ({_MERGED}), spent AS (
            SELECT trace_id, {exact_sum("cost")} AS cost, count(*) FILTER (is_call) AS model_calls,
                count({_UNPRICED}) AS unpriced_calls,
                sum(input_tokens)::BIGINT AS input_tokens, sum(output_tokens)::BIGINT AS output_tokens,
                list_sort(list_distinct(list(model))) AS models
            FROM ({_CALLS}) AS call JOIN run USING (trace_id) GROUP BY trace_id)
        SELECT trace_id, start_time, (epoch_us(end_time) - epoch_us(start_time)) / 1e3 AS duration_ms,
            name, service, prompt_version, actor, genai, kept, sampling_rule, spans,
            coalesce(model_calls, 0) AS model_calls, tool_calls, coalesce(unpriced_calls, 0) AS unpriced_calls,
            input_tokens, output_tokens, cost, coalesce(models, []) AS models, tools,
            error_category, error_reason, error_recovered, violations, scores::JSON AS scores, review_reasons,
            attributes::JSON AS attributes, identities, erased
        FROM run LEFT JOIN spent USING (trace_id)""",
    "calls": f"""
        SELECT trace_id, span_id, make_timestamp(start_us) AS start_time, duration_ms, is_call, operation,
            provider, model, request_model, coalesce(call.service, run.service) AS service, agent,
            coalesce(call.prompt_version, run.prompt_version) AS prompt_version,
            coalesce(call.actor, run.actor) AS actor, input_tokens, output_tokens, cost,
            {_UNPRICED} AS unpriced, call.error_category,
            map_concat(run.attributes, call.attributes)::JSON AS attributes
        FROM ({_CALLS}) AS call JOIN ({_MERGED}) AS run USING (trace_id)""",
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
