"""Compares what was spent with the budgets that spans and the config set."""

from collections.abc import Iterator

from collector_svc.genai.facts import Facts
from collector_svc.genai.index import RunIndex
from collector_svc.genai.run import Run
from collector_svc.processors.errors.settings import ErrorsSettings
from collector_svc.processors.errors.signatures import COST_ERROR, Diagnosis

OVER_TOKENS = Diagnosis(COST_ERROR, "token_budget")
OVER_COST = Diagnosis(COST_ERROR, "cost_budget")


def overspent_spans(run: Run, index: RunIndex) -> Iterator[tuple[Facts, Diagnosis]]:
    """A span's budget covers it and everything beneath it."""
    spent: dict[bytes, tuple[int, float]] = {}
    for facts, parent in reversed(index.tree.links):
        tokens, cost = spent.pop(facts.span_id, (0, 0.0))
        own = facts.usage.input + facts.usage.output if facts.usage else 0
        tokens += 0 if facts.repeat else own
        cost += facts.cost or 0.0
        if facts.cost_budget is not None and 0 <= facts.cost_budget < round(cost, 12):
            run.totals.over_budget = True
            facts.cost_budget = facts.token_budget = None  # so that a later pass does not find it again
            yield facts, OVER_COST
        elif facts.token_budget is not None and 0 <= facts.token_budget < (tokens or own):
            facts.token_budget = None
            yield facts, OVER_TOKENS
        if parent and (tokens or cost):
            above = spent.get(parent.span_id, (0, 0.0))
            spent[parent.span_id] = (above[0] + tokens, above[1] + cost)


def overspent_run(run: Run, settings: ErrorsSettings) -> Diagnosis | None:
    """Each budget is reported once, in the pass that crosses it."""
    totals = run.totals
    if settings.cost_budget and totals.cost > settings.cost_budget and not totals.over_budget:
        totals.over_budget = True
        return OVER_COST
    tokens = totals.input_tokens + totals.output_tokens
    if settings.token_budget and tokens > settings.token_budget and not totals.over_token_budget:
        totals.over_token_budget = True
        return OVER_TOKENS
    return None
