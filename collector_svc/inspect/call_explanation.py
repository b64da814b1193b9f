"""Works out, for a person, where the numbers of each model call came from."""

from collections.abc import Callable

from collector_svc.dialects.discovery import declared_call, find_calls
from collector_svc.dialects.log_calls import searchable_body
from collector_svc.dialects.model_names import is_token
from collector_svc.genai.coerce import as_number
from collector_svc.genai.facts import LOGGED, Facts
from collector_svc.genai.run import Run
from collector_svc.genai.span import Span
from collector_svc.inspect.run_view import CallExplanation
from collector_svc.otlp.values import Value

MAX_SUGGESTED_KEYS = 12

_GUESSES = {
    "cache_unclear": "nothing says whether the input includes the cache; say so under usage in a dialect file",
    "reasoning_unclear": "nothing says whether the output includes reasoning; say so under usage in a dialect file",
    "cache_missing": "cached tokens are not recorded, so all input is priced as fresh",
    "cached_media": "nothing says how much of the audio or imagery came from the cache",
    "counted_by_library": "the stream gave no usage, so the library counted the tokens itself",
    "count_missing": "the input or the output is not counted, and is taken for none",
    "counts_differ": "a response on the record has larger counts than the record's own",
    "cumulative": "the counts may include those of earlier rounds",
    "inferred": "the usage was found on a record that may be repeating another call's",
    "provider_unknown": "nothing says who served this open model, so it has its maker's price",
    "other_model": "another model answered, and the price file has only the one that was asked for",
    "tier_unpriced": "there is no price for its service tier, so it has the standard one",
    "fee_unpriced": "there is no price for its searches or another of its units; add one to your price file",
    "unread_count": "its usage has a count or a charge of an unknown kind; map it in a dialect file if it has a field",
    "rate_assumed": "the list has no rate for some of its tokens, so they have the usual one; give it in a price file",
    "region_unpriced": "it was served in a region that may cost more; add a multiplier to your price file",
}
_ELSEWHERE = "worked out, or from another record of the call"

Show = Callable[[str, str], str]  # a value as it may be shown, given its key


def explain_calls(run: Run, show: Show, show_key: Callable[[str], str]) -> list[CallExplanation]:
    bodies = {log.call.span_id: searchable_body(log) for log in run.logs if log.call}
    explained = []
    for span in run.index.model_spans:
        facts = span.facts
        if facts.cost is None and not facts.unpriced:
            continue
        sources = _sources(span, bodies.get(span.span_id))
        counts = [
            (
                name,
                count,
                "#".join(map(show_key, sources[name].split("#"))) if name in sources else _ELSEWHERE,
            )
            for name, count in (facts.usage.counts() if facts.usage else {}).items()
        ]
        name, model = show("span:name", span.name), show("gen_ai.request.model", facts.model)
        note = _note(span, facts, show_key)
        explained.append(CallExplanation(name, facts.evidence == LOGGED, model, facts.cost, counts, note))
    return explained


def _sources(span: Span, body: Value) -> dict[str, str]:
    calls = [declared_call(span.fields, span.facts.model), *find_calls(span, span.facts.model, None, body)]
    return {
        name: at
        for each in reversed(calls)
        if each
        for name, at in each.sources.items()
        if name in each.usage.counts()
    }


def _note(span: Span, facts: Facts, show_key: Callable[[str], str]) -> str:
    if facts.estimated:
        return f"Estimated: {_GUESSES[facts.estimated]}."
    if facts.unpriced == "counts_differ":
        return "Unpriced: another run was billed for this call, but for less of its input."
    if facts.unpriced == "unknown_model":
        return "Unpriced: no price is known for this model from this provider. Add it to your price file."
    if not facts.unpriced:
        return (
            "The cost is the one that the record reports."
            if span.added["collector.cost.source"] == "reported"
            else ""
        )
    read = {each.key for places in span.fields.layout.locations.values() for each in places}
    unread = {key: value for key, value in span.attributes.to_dict().items() if key not in read}
    if facts.unpriced == "no_model":
        missing, fields = "model", "request_model"
        keys = [key for key, value in unread.items() if isinstance(value, str) and is_token(value)]
    else:
        missing, fields = "usage", "input_tokens and output_tokens, or as usage"
        keys = [key for key, value in unread.items() if as_number(value) is not None or str(value)[:1] == "{"]
    if not keys:
        return f"Unpriced: no {missing} was found, and no other attribute could hold it."
    shown = ", ".join(map(show_key, keys[:MAX_SUGGESTED_KEYS]))
    return (
        f"Unpriced: no {missing} was found. If it is among {shown}, map that under dialect.keys as {fields}."
    )
