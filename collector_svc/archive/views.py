"""The views that users query, as SQL over the stored tables."""

from collector_svc.archive.counted_calls import CALL_DIGEST, CALL_ID
from collector_svc.archive.interface import KEPT_IN_TOTALS, NO_TRACE, TOTAL_COST, UNITS, picodollars
from collector_svc.archive.merging import each
from collector_svc.genai.facts import CONTENT_ERROR
from collector_svc.record.summary import EVALUATE

_TRACE_ID = f"regexp_replace(trace_id, '^{NO_TRACE}[^@]*', '') AS trace_id"


def _of_calls(value: str) -> str:
    return f"list_transform(calls, lambda call: {value})"


def _units_in(counts: str) -> str:
    """Zero where a call had none, and null where they were not recorded."""
    return ", ".join(
        f"CASE WHEN {counts} IS NOT NULL THEN coalesce({counts}['{name}'], 0) END"
        f"::{'DOUBLE' if name.endswith('seconds') else 'BIGINT'} AS {name}"
        for name in UNITS
    )


_UNPRICED = "CASE WHEN list_contains(priced_later, call.span_id) IS NOT TRUE THEN call.unpriced END"
_IS_OWN = f"call.operation IS DISTINCT FROM '{EVALUATE}'"  # an evaluator's call takes nothing from its run
_INHERITED = f"CASE WHEN {_IS_OWN} THEN coalesce(call.{{0}}, {{0}}) END"
_SORTED = "list_sort(list_distinct(coalesce({}, [])))"

_CALLS = f"""
    SELECT trace_id, call.span_id, make_timestamp(call.start_us) AS start_time,
        {each("call.{}", "duration_ms is_call operation provider model request_model")},
        coalesce(call.service, service) AS service, call.agent,
        {each(_INHERITED, "prompt_version actor")},
        call.input_tokens, call.output_tokens, call.cost, {_UNPRICED} AS unpriced, call.error_category,
        map_concat(CASE WHEN {_IS_OWN} THEN attributes END, call.attributes)::JSON AS attributes, call.estimated,
        {each("call.{}", "service_tier response_id")}, {each(_INHERITED, "session")},
        {each("call.{}", "cost_source price_version")}, {_units_in("call.units")}, {CALL_DIGEST} AS digest
    FROM {{merged_calls}} WHERE {CALL_ID} NOT IN (SELECT id FROM {{repeats}})"""
_RUNS = f"""
    SELECT * REPLACE (
        list_filter(calls, lambda call: {_IS_OWN} AND list_contains(repeated, {CALL_ID}) IS NOT TRUE) AS calls)
    FROM {{merged_runs}}
    LEFT JOIN (SELECT run, list(id) AS repeated FROM {{repeats}} GROUP BY 1) ON run = hash(trace_id)"""
_USAGE = "input_tokens output_tokens cache_read_tokens cache_write_tokens reasoning_tokens cost"

# A summary starts no later than its calls, and so only the latest totals can hold any of them.
IN_TOTALS = """(
    SELECT unnest(call_digests) AS digest FROM {spend}
    WHERE start_time >= (SELECT date_trunc('day', min(start_time)) FROM {runs}))"""
# The calls that are in no daily total yet, in the form of one.
UNTOTALLED = f"""
    SELECT * EXCLUDE (digest, cost), false AS is_total, 1::BIGINT AS records, {picodollars("cost")} AS picodollars,
        input_tokens AS shortest_input, input_tokens AS longest_input, [digest] AS call_digests,
        [md5_number_lower(trace_id)] AS run_digests, 1::BIGINT AS runs
    FROM ({_CALLS}) ANTI JOIN {IN_TOTALS} USING (digest)"""
# Rows that are sums. Each of their `run_digests` stands for `runs` runs.
SUMMED = f"""
    SELECT * EXCLUDE (trace_id, total_id, archived_at, units, attributes), attributes::JSON AS attributes,
        {_units_in("units")}
    FROM {{}} WHERE run_digests IS NOT NULL"""
# All spend, each call once: by itself while its summary lasts, and then in a daily total.
ALL_SPEND = f"""{UNTOTALLED}
    UNION ALL BY NAME SELECT *, true AS is_total, 1 AS runs FROM ({SUMMED.format("{spend}")})"""

# Each view's SQL, with a stored table's name in braces where its files go.
VIEWS = {
    "spans": f"""
        SELECT trace_id, span_id, parent_span_id, start_time, duration_ms, name, service, kind,
            is_call AND NOT is_repeat AS is_call, operation, provider, model, request_model,
            {each("CASE WHEN NOT is_repeat THEN {} END", _USAGE)},
            tool_name, args_hash, policy_decision, policy_rule,
            actor, agent, prompt_version, status, error_category, error_reason, sampling_weight,
            attributes, resource, scope, events, links, identities, archived_at
        FROM (SELECT *, hash(trace_id, span_id) IN (SELECT id FROM {{repeats}}) AS is_repeat FROM {{spans}})""",
    "runs": f"""
        SELECT trace_id, start_time, (epoch_us(end_time) - epoch_us(start_time)) / 1e3 AS duration_ms,
            name, service, prompt_version, actor, genai, kept, sampling_rule, spans,
            coalesce(list_sum({_of_calls("call.is_call::INTEGER")}), 0)::BIGINT AS model_calls, tool_calls,
            coalesce(list_count({_of_calls(_UNPRICED)}), 0) AS unpriced_calls,
            list_sum({_of_calls("call.input_tokens")}) AS input_tokens,
            list_sum({_of_calls("call.output_tokens")}) AS output_tokens,
            list_sum({_of_calls(picodollars("call.cost"))}) / 1e12 AS cost,
            {_SORTED.format(_of_calls("call.model"))} AS models, {each(_SORTED, "tools")},
            error_category, error_reason, error_recovered, {each(_SORTED, "violations")}, scores::JSON AS scores,
            {each(_SORTED, "review_reasons")}, attributes::JSON AS attributes, {each(_SORTED, "identities")},
            coalesce(erased, false) AS erased,
            coalesce(list_count({_of_calls("call.estimated")}), 0) AS estimated_calls, session,
            coalesce(error_category <> '{CONTENT_ERROR}' AND NOT error_recovered, false) AS failed,
            coalesce(negative_feedback, list_contains(review_reasons, 'negative_feedback'), false) AS negative_feedback
        FROM ({_RUNS})""",
    "calls": f"SELECT * EXCLUDE (digest) FROM ({_CALLS})",
    "spend": f"""
        SELECT start_time::DATE AS day, {each("{}", KEPT_IN_TOTALS)},
            coalesce(sum(records) FILTER (is_call), 0)::BIGINT AS calls,
            {each("sum({})", " ".join(["input_tokens", "output_tokens", *UNITS]))},
            {TOTAL_COST} AS cost
        FROM {{all_spend}} GROUP BY ALL HAVING sum(records) > 0""",
    "evaluations": f"""
        SELECT DISTINCT trace_id, {each("result.{}", "span_id name score passed")},
            coalesce(result.by_judge, false) AS by_judge
        FROM {{merged_evaluations}}""",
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
# As stored, a tenant's run has the tenant in its id.
WITH_TENANT = """
    SELECT * REPLACE (nullif(split_part(trace_id, '@', 1), '') AS trace_id),
        nullif(split_part(trace_id, '@', 2), '') AS tenant
    FROM ({})"""
