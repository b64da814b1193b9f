"""Puts a run's totals so far on work that comes after its root has left with smaller ones."""

from collector_svc.genai.run import Run


def write_late_totals(run: Run) -> None:
    totals = run.totals
    if run.head or not run.spans or not totals.root_id:
        return
    new = {span.span_id for span in run.spans}
    top = max(
        (span for span in run.spans if span.parent_id not in new), key=lambda span: span.end, default=None
    )
    root = run.index.tree.by_id.get(totals.root_id)
    adds_to_totals = run.index.model_spans or any(span.facts.error_category for span in run.spans)
    if top and (adds_to_totals or root is None or top.end > root.end):
        values = {
            "cost": totals.cost if totals.priced_calls else None,
            "unpriced_calls": totals.unpriced_calls or None,
            "estimated_calls": totals.estimated_calls or None,
            "error_category": totals.error_category,
        }
        written = {f"collector.run.{key}": value for key, value in values.items() if value is not None}
        top.added.update(written)
        if not top.facts.genai and run.index.model_spans:  # an exporter may be sent the GenAI spans alone
            run.index.model_spans[-1].added.update(written)
