"""What a call's relatives tell of it: its model, and whether its counts may hold those of earlier calls."""

from itertools import pairwise

from collector_svc.calls.secondary import name_as_model_call
from collector_svc.dialects.standard_keys import KEY_OF
from collector_svc.dialects.traits import standard_attributes
from collector_svc.genai.facts import CUMULATIVE, MODEL, OTHER, TOOL, Facts
from collector_svc.genai.run import Run


def inherit_models(run: Run) -> None:
    """A call with usage and no model takes the one that its nearest ancestor names."""
    nameless = [
        span
        for span in run.index.model_spans
        if span.facts.usage and not (span.facts.model or span.facts.repeat)
    ]
    named: dict[bytes, Facts] = {}
    for facts, parent in run.index.tree.links if nameless else ():
        if source := facts if facts.model and facts.kind != TOOL else parent and named.get(parent.span_id):
            named[facts.span_id] = source
    for span in nameless:
        facts = span.facts
        if source := named.get(facts.span_id):
            facts.request_model, facts.provider = source.model, facts.provider or source.provider
            if facts.kind == OTHER and not facts.operation:
                name_as_model_call(span)
                facts.is_call = True
            standard = standard_attributes(facts, span.fields.layout)
            standard.pop(KEY_OF["request_model"], None)  # the policy may hide it where it came from
            span.added.update(standard)


def doubt_running_totals(run: Run) -> None:
    """Marks each round of a tool loop whose counts could be the sum of the rounds so far."""
    rounds: dict[bytes, list[Facts]] = {}
    for facts in sorted(run.index.tree.by_id.values(), key=lambda facts: facts.start):
        if facts.kind == MODEL and facts.usage and not facts.repeat:
            rounds.setdefault(facts.parent_id, []).append(facts)
    for calls in rounds.values():
        own_input = 0
        for before, after in pairwise(calls):
            assert before.usage and after.usage
            # Each round sends the last one's prompt again, so its own input is no smaller.
            added = after.usage.input - before.usage.input
            is_sum = added >= (own_input or before.usage.input) and after.usage.output > before.usage.output
            own_input = added if is_sum else 0
            if is_sum and before.finish_reason != "stop":
                after.doubt = CUMULATIVE
