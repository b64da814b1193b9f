"""SQL that makes one row of each run's summaries: those of its passes, and of the instances that saw its parts."""


def each(pattern: str, columns: str) -> str:
    return ", ".join(f"{pattern.format(name)} AS {name}" for name in columns.split())


_OF_THE_TOP = "name service prompt_version attributes session"
_LATEST = f"{_OF_THE_TOP} sampling_rule scores error_category error_reason error_recovered"
_LISTS = "identities tools violations review_reasons priced_later"
_COUNTS = "spans tool_calls"
_GREATEST = "end_time genai kept erased"

# This instance's summary of spans that were summed up upstream stands in only until the original has come.
USED = """(second_hand IS NOT TRUE
    OR NOT bool_or(second_hand IS NOT TRUE AND sender IS NOT NULL) OVER (PARTITION BY trace_id))"""

# Each pass repeats its instance's counts so far. The part with the root, else the earliest, is the top one.
_PARTS = f"""
    SELECT trace_id, min(start_time) AS start_time, arg_min(actor, (name IS NULL, decided_us, items)) AS actor,
        {each("arg_max({}, (decided_us, items))", _LATEST)}, {each("max({})", f"{_COUNTS} {_GREATEST}")},
        row_number() OVER (
            PARTITION BY trace_id ORDER BY bool_or(has_root) IS NOT TRUE, min(start_time), sender) AS depth
    FROM used GROUP BY trace_id, sender, second_hand"""

# The run is named after its earliest error, as on one instance. The top part knows best whether it recovered.
_WORST = "(error_recovered, error_category = 'content_error', end_time, depth)"
_RUNS = f"""
    SELECT trace_id, min(start_time) AS start_time, {each("arg_min({}, depth)", f"actor {_OF_THE_TOP}")},
        arg_min(sampling_rule, (NOT kept, depth)) AS sampling_rule,
        list_reduce(list(scores ORDER BY depth DESC) FILTER (scores IS NOT NULL),
            lambda earlier, later: map_concat(earlier, later)) AS scores,
        {each(f"arg_min({{}}, {_WORST})", "error_category error_reason")},
        coalesce(bool_or(error_recovered) FILTER (depth = 1 AND error_recovered), bool_and(error_recovered))
            AS error_recovered,
        {each("sum({})::BIGINT", _COUNTS)}, {each("max({})", _GREATEST)}
    FROM ({_PARTS}) GROUP BY 1"""

# A call that was summed up twice, as when a file is imported again, keeps its first price.
_RECORDS = """
    SELECT DISTINCT ON (trace_id, call.span_id) trace_id, sender, call
    FROM (SELECT trace_id, sender, second_hand, decided_us, unnest(calls) AS call FROM used)
    ORDER BY second_hand IS TRUE, decided_us"""

# An application and the gateway that it calls may each record a call, for two instances. The inner record counts,
# unless only the outer has a price. Calls likewise count in place of an agent's total above them.
_NESTED = """
    SELECT trace_id, CASE
        WHEN inner_.output_tokens IS NOT NULL AND (inner_.cost IS NOT NULL OR outer_.cost IS NULL)
            AND (NOT outer_.is_call OR coalesce(inner_.output_tokens = outer_.output_tokens, true))
        THEN outer_.span_id
        WHEN outer_.cost IS NOT NULL AND inner_.cost IS NULL AND inner_.error_category IS NULL
            AND (NOT outer_.is_call OR coalesce(inner_.output_tokens = outer_.output_tokens, true))
        THEN inner_.span_id END AS repeat_id
    FROM (SELECT trace_id, sender, call AS outer_, unnest(list_prepend(call.span_id, call.spans_below)) AS link
          FROM records) AS above
    JOIN (SELECT trace_id, sender, call AS inner_, call.entered_from AS link FROM records) AS below
        USING (trace_id, link)
    WHERE above.sender IS DISTINCT FROM below.sender"""
_CALLS = f"""
    SELECT trace_id, list(call) AS calls FROM (
        SELECT records.* FROM records
        ANTI JOIN ({_NESTED}) AS nested ON nested.trace_id = records.trace_id AND repeat_id = call.span_id
        QUALIFY call.response_id IS NULL OR sender IS NOT DISTINCT FROM first_value(sender) OVER (
            PARTITION BY records.trace_id, call.response_id, call.output_tokens
            ORDER BY call.cost IS NULL, call.start_us DESC, sender))
    GROUP BY 1"""

# Most runs have one summary, and stream through; only the others are merged, in memory.
MERGED = f"""
    WITH several AS MATERIALIZED (SELECT trace_id FROM {{runs}} GROUP BY 1 HAVING count(*) > 1),
    passes AS NOT MATERIALIZED (SELECT * FROM {{runs}} SEMI JOIN several USING (trace_id)),
    used AS NOT MATERIALIZED (SELECT * FROM passes QUALIFY {USED}),
    records AS MATERIALIZED ({_RECORDS})
    SELECT trace_id, start_time, actor, {each("{}", f"{_LATEST} {_LISTS} {_COUNTS} {_GREATEST}")}, calls
    FROM {{runs}} ANTI JOIN several USING (trace_id)
    UNION ALL BY NAME
    SELECT * FROM ({_RUNS})
    JOIN (SELECT trace_id, {each("list_distinct(flatten(list({})))", _LISTS)} FROM passes GROUP BY 1) USING (trace_id)
    LEFT JOIN ({_CALLS}) USING (trace_id)"""
