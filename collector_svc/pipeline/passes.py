"""One run on its way through the pipeline, with what was remembered of it from earlier passes."""

from collector_svc.genai.reader import Reader
from collector_svc.metrics.meter import Meter
from collector_svc.pipeline import memory
from collector_svc.pipeline.gather import gather, new_run
from collector_svc.pipeline.memory import Decision, History
from collector_svc.pipeline.work import Outcome, Task


class RunPass:
    __slots__ = (
        "before",
        "history",
        "leaving",
        "missed",
        "new",
        "quotes_content",
        "run",
        "seen",
        "task",
        "was_dropped",
    )

    def __init__(self, task: Task, reader: Reader, meter: Meter, now: float) -> None:
        self.task = task
        self.before = before = memory.decode_decision(task.decision) if task.decision else None
        self.history = memory.decode_history(task.history) if task.history else History()
        self.seen = self.history.ids() if task.history else set()
        self.new = gather(task.fragments, reader, self.seen)
        self.was_dropped = before is not None and not before.verdict.keep
        self.quotes_content = before is not None and before.quotes_content
        self.missed = before is not None and before.missed
        # A pass that may have to be repeated must not count yet.
        self.run = run = new_run(self.new, self.seen, Meter() if self.was_dropped else meter, now)
        self.leaving = run  # the whole run, if it is revived
        if before:
            run.earlier, run.forgotten = self.history.facts, before.spans - len(self.history.facts)
            run.totals = before.totals
            # A decision made on log records alone does not bind the spans.
            run.verdict = before.verdict if before.spans or not run.spans else None

    @property
    def keep(self) -> bool:
        assert self.run.verdict
        return self.run.verdict.keep

    @property
    def is_for_processors(self) -> bool:
        return bool(self.run.spans or self.run.logs) and not self.task.redact_only

    @property
    def needs_parked(self) -> bool:
        return self.was_dropped and self.keep and self.task.has_parked and self.task.parked is None

    def outcome(self) -> Outcome:
        run = self.run
        assert run.verdict
        if not run.trace_id:
            return Outcome(True, b"", b"")
        spans = len(run.spans) + (self.before.spans if self.before else 0)
        decision = Decision(run.verdict, run.totals, spans, self.quotes_content, self.missed)
        return Outcome(
            self.keep, memory.encode(decision), memory.encode(self.history.after(run, self.new.log_ids))
        )
