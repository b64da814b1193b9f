"""What may be shown of a stored decision. Its names have not passed redaction, so none is copied."""

from collector_svc.inspect.live.messages import Decided
from collector_svc.otlp.tracestate import NEVER
from collector_svc.pipeline.history import Routing, decode_decision


def shown_decision(stored: bytes) -> Decided:
    decision = decode_decision(stored)
    verdict, totals = decision.verdict, decision.totals
    routing = decision.routing or Routing()
    return Decided(
        kept=verdict.keep,
        rule=verdict.rule,
        probability=1 - verdict.threshold / NEVER,
        too_late_to_keep=decision.missed,
        spans=decision.spans,
        seconds=totals.duration,
        model_calls=totals.model_calls,
        input_tokens=totals.input_tokens,
        output_tokens=totals.output_tokens,
        cost=totals.cost,
        unpriced_calls=totals.unpriced_calls,
        estimated_calls=totals.estimated_calls,
        errors=totals.errors,
        violations=len(totals.violations),
        has_genai=totals.genai,
        has_root=bool(totals.root_id),
        declined_by=decision.declined_by,
        missing_keys=routing.missing_keys,
        hidden_keys=routing.hidden_keys,
        awaited_by=routing.awaited,
        first_at=decision.first_at,
    )
