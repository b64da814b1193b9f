"""SQL that picks one record of each call, where several parts of a run have one. It reads the summaries `used`."""

from collector_svc.archive.interface import quoted
from collector_svc.genai.model_names import ROUTE_AND_DATE
from collector_svc.otlp.scores import WEAK_RESPONSE_ID
from collector_svc.record.summary import EVALUATE

CALL_ID = "hash(trace_id, call.span_id)"
CALL_DIGEST = "coalesce(call.digest, md5_number_lower(trace_id || call.span_id))"
CALL_DIGESTS = f"list_transform(calls, lambda call: {CALL_DIGEST})"

# Calls are compared by digests of their ids and a few numbers, so that whole ones are never held in memory.
# An erasure changes ids and cuts times to the minute. So that it changes no total, these rules read no time within a
# minute, and order by an id only when all else is equal.
_PASS = "hash(pass_id, archived_at)"
# Parts are numbered from the one that saw most at once. Only an earlier part rules out a record, so one always stays.
_NUMBERED = f"""
    SELECT trace_id, hash(sender, part) AS name, row_number() OVER (PARTITION BY trace_id ORDER BY max(items) DESC,
        count(DISTINCT items), min(decided_us) // 60000000, min(archived_at), min(list_min({CALL_DIGESTS})),
        min(sender), max(len(calls)) DESC, min(part)) AS number
    FROM used GROUP BY 1, 2"""
_UNNESTED = """(
    SELECT trace_id, pass_id, archived_at, hash(sender, part) AS name, items, second_hand, decided_us,
        unnest(calls) AS call
    FROM used)"""
_LEFT_OUT = """
    SELECT hash(trace_id, span_id) AS id, min(number) AS left_out_by
    FROM (SELECT trace_id, hash(sender, part) AS name, unnest(left_out) AS span_id FROM used)
    JOIN numbered USING (trace_id, name) GROUP BY 1"""
# A record may be in several parts, as when a file is imported again. It belongs to the earliest that could bill it,
# which has already compared it with its other records. Of the copies that read it alike, the first has its price.
_READING = "hash(call.is_call, call.input_tokens, call.output_tokens, call.cost IS NULL)"
_RECORDS = f"""
    SELECT id, {_PASS} AS pass, hash(trace_id, call.service) AS service, call.is_call, call.duration_ms,
        owner[3] AS part, {CALL_DIGEST} AS digest,
        regexp_replace(lower(coalesce(call.request_model, call.model)), {quoted(ROUTE_AND_DATE.pattern)}, '', 'g')
            AS model,
        coalesce(call.units['cache_read_tokens'], 0) + coalesce(call.units['cache_write_tokens'], 0) AS cached,
        call.input_tokens AS input, call.output_tokens AS output, call.cost, is_priced,
        call.cost_source IS NOT DISTINCT FROM 'reported' AS is_reported,
        (is_priced, is_reported, output IS NOT NULL) AS fullness,
        bool_or(call.is_call AND output IS NULL AND call.error_category IS NULL)
            OVER (PARTITION BY trace_id, owner[3]) AS part_lacks_usage,
        call.estimated IS NOT NULL AS is_estimated, call.error_category IS NOT NULL AS has_failed,
        coalesce(call.operation = 'embeddings' OR call.model LIKE '%embed%', false) AS is_embedding,
        coalesce(call.operation = '{EVALUATE}', false) AS evaluates,
        CASE WHEN call.response_id IS NOT NULL THEN hash(trace_id, call.response_id) END AS response,
        regexp_full_match(call.response_id, {quoted(WEAK_RESPONSE_ID)}) AS is_weak,
        CASE WHEN call.entered_from IS NOT NULL THEN hash(trace_id, call.entered_from) END AS link
    FROM (
        SELECT *, min((second_hand IS TRUE, call.unpriced IS NOT NULL, number, NOT is_priced, {_READING}))
            OVER (PARTITION BY id) AS owner
        FROM (
            SELECT *, {CALL_ID} AS id, call.cost IS NOT NULL AS is_priced
            FROM {_UNNESTED} JOIN numbered USING (trace_id, name))
        LEFT JOIN ({_LEFT_OUT}) USING (id) WHERE number <= coalesce(left_out_by, number))
    QUALIFY row_number() OVER (PARTITION BY id ORDER BY second_hand IS TRUE, {_READING} <> owner[5],
        call.unpriced IS NOT NULL, is_estimated, decided_us // 60000000, archived_at, number, items, pass) = 1"""
_LINKS = f"""
    SELECT DISTINCT {CALL_ID} AS id,
        unnest(list_transform(list_prepend(call.span_id, call.spans_below), lambda id: hash(trace_id, id))) AS link
    FROM {_UNNESTED}"""

# A name with no price may be a deployment's, and so any model.
_SAME_MODEL = """(NOT above.is_priced OR NOT below.is_priced
    OR coalesce(suffix(above.model, below.model) OR suffix(below.model, above.model), true))"""
# Two libraries' counts of one answer can differ by a token, and one may leave out the cached input. A gateway may also
# change the prompt or the model, but a record that differs in both, or in its id too, is of another call.
# An agent's total is one with the calls below it by the tests of `calls.nesting`: they add up to it, or it has no
# response id and some are of its model.
_PAIRS = f"""
    SELECT above, below
    FROM ({_LINKS}) AS links JOIN records AS below USING (link) JOIN records AS above ON above.id = links.id
    -- As plain conditions, these would let DuckDB join the records on them first, which pairs all with all.
    WHERE CASE WHEN above.part <> below.part
        THEN above.is_embedding = below.is_embedding AND above.evaluates = below.evaluates END
    WINDOW parts AS (PARTITION BY above.id)
    QUALIFY coalesce(abs(above.output - below.output) <= 1, above.is_call)
            AND (coalesce(above.response <> below.response, NOT {_SAME_MODEL})
                AND abs(above.input - below.input) > 1 + greatest(above.cached, below.cached)) IS NOT TRUE
        OR NOT above.is_call AND (
            abs(above.output - sum(below.output) OVER parts) <= 1 AND (bool_or({_SAME_MODEL}) OVER parts
                OR (above.input - sum(below.input) OVER parts > 1 + above.cached) IS NOT TRUE)
            OR bool_or((above.response IS NULL OR above.response = below.response) AND {_SAME_MODEL}) OVER parts)"""
# An application and the gateway that it calls may each record a call. The inner record counts, unless the outer is a
# fuller one of that one call. Calls likewise count in place of a total that has no better price, unless they fall short
# of it and its own part has calls without usage, for which it may have been billed.
_CACHE_IS_MISSED = f"above.cached > below.cached AND NOT above.is_reported AND {_SAME_MODEL}"
_JUDGED = f"""
    SELECT above.id AS above_id, below.id AS below_id, has_usage, inner_counts,
        (is_fuller OR covers_more) AND NOT below.has_failed AND (above.is_call OR has_usage) AS outer_counts
    FROM (
        SELECT *, below.output IS NOT NULL AS has_usage,
            above.fullness > below.fullness OR above.fullness = below.fullness AND {_CACHE_IS_MISSED} AS is_fuller,
            NOT above.is_call AND above.is_priced AND above.part_lacks_usage AND bool_and({_SAME_MODEL}) OVER parts
                AND (above.output > 1 + sum(below.output) OVER parts) IS TRUE AS covers_more,
            above.has_failed AND below.has_failed AND above.output IS NULL AND NOT above.is_priced
                OR has_usage AND CASE
                    WHEN above.is_call THEN NOT is_fuller OR count_if(below.is_priced) OVER parts > 1
                    ELSE below.is_priced >= above.is_priced AND NOT covers_more END AS inner_counts
        FROM ({_PAIRS}) WINDOW parts AS (PARTITION BY above.id))"""
# A record that is like one that gave way gives way too, since it has not been compared with the tier below that.
_NESTED = f"""
    WITH judged AS MATERIALIZED ({_JUDGED})
    SELECT CASE
        WHEN bool_or(inner_counts OR has_usage AND below_id IN (SELECT above_id FROM judged WHERE inner_counts))
            OVER (PARTITION BY above_id) THEN above_id
        WHEN outer_counts THEN below_id END AS id
    FROM judged"""
# A response id that is weak, or that one part has on several calls, joins only records with equal counts.
_BY_RESPONSE = f"""
    SELECT * FROM (
        SELECT *, CASE WHEN response IS NULL THEN id
            WHEN is_weak OR count(*) OVER same > count(DISTINCT part) OVER same THEN hash(response, input, output)
            ELSE response END AS answer
        FROM records ANTI JOIN ({_NESTED}) USING (id) WINDOW same AS (PARTITION BY coalesce(response, id)))
    WINDOW alike AS (
        PARTITION BY answer
        ORDER BY fullness DESC, cached DESC, is_estimated, duration_ms = 0, duration_ms, cost, output, part)
    QUALIFY part = first_value(part) OVER alike OR abs(output - first_value(output) OVER alike) > 1
        OR abs(input - first_value(input) OVER alike) > 1 + greatest(cached, first_value(cached) OVER alike)"""
# A library gives all its responses an id or none. So like records with and without one are two libraries' records of
# the same calls, and pair off one to one. Those with an id count, unless only the others' cost is no estimate.
_LIKE = "service, model, is_embedding, evaluates, is_priced, input, output"
# A digest of each record that counts, in its pass. It follows the other tables of a WITH.
COUNTED_RECORDS = f"""numbered AS MATERIALIZED ({_NUMBERED}), records AS MATERIALIZED ({_RECORDS})
    SELECT hash(id, pass) FROM (
        SELECT *, (response IS NULL) = (min((is_estimated, response IS NULL)) OVER (PARTITION BY {_LIKE}))[2] AS leads
        FROM ({_BY_RESPONSE}))
    QUALIFY leads OR output IS NULL
        OR row_number() OVER (PARTITION BY {_LIKE}, leads ORDER BY cost DESC, duration_ms, part, digest)
            > count_if(leads) OVER (PARTITION BY {_LIKE}) - count_if(leads) OVER (PARTITION BY {_LIKE}, part)"""
COUNTED_CALLS = f"SELECT trace_id, call FROM {_UNNESTED} WHERE hash({CALL_ID}, {_PASS}) IN (FROM counted)"
