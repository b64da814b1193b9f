"""Takes runs through the processors and redaction. It has no sockets, store or clock."""

import functools
import logging
from collections import Counter, defaultdict

from collector_svc.genai.content import actor, is_genai, tool_arguments
from collector_svc.genai.facts import TOOL
from collector_svc.genai.reader import Reader
from collector_svc.genai.run import Run, Verdict
from collector_svc.metrics.meter import Family, Meter
from collector_svc.metrics.report import Reading, report
from collector_svc.otlp.envelope import Group, Signal
from collector_svc.pii import KnownValues
from collector_svc.pipeline.blueprint import DEFAULT_POLICY, Blueprint
from collector_svc.pipeline.gather import gather, new_run
from collector_svc.pipeline.passes import RunPass
from collector_svc.pipeline.summaries import Summaries
from collector_svc.pipeline.summary_record import Summary
from collector_svc.pipeline.work import DUPLICATE, REVIVED, SAMPLED_OUT, Job, Outcome, Result
from collector_svc.processors.redaction.hashing import canonical
from collector_svc.processors.redaction.output import Payload, Redacted
from collector_svc.processors.redaction.redactor import Redactor
from collector_svc.processors.redaction.values import IDENTITY
from collector_svc.processors.review import SAMPLING_RULE
from collector_svc.processors.run_metrics import RunMetrics
from collector_svc.processors.sampling import RUNS, Sampling

logger = logging.getLogger(__name__)

PROCESSOR_FAILURES = Family(
    "collector_processor_failures_total",
    "counter",
    "Runs on which a processor raised. They are kept and redacted without its results.",
    ("processor",),
)
MISSED = Family(
    "collector_second_chance_missed_total",
    "counter",
    "Dropped runs that matched a keep rule after their spans had left the store.",
)

ARGS_HASH = "collector.tool.args_hash"
_UNSAMPLED = Verdict(True, "no_sampling")
_AFTER_FAILURE = Verdict(True, "processor_failure")
_OUTSIDE_ANY_TRACE = Verdict(True, "no_trace")


class _Output:
    def __init__(self) -> None:
        self.meter = Meter()
        self.tally: Counter[tuple[str, str]] = Counter()
        self.groups: defaultdict[tuple[str, Payload], list[Group]] = defaultdict(list)
        self.identities: set[str] = set()
        self.summaries: defaultdict[str, list[Summary]] = defaultdict(list)

    def count(self, outcome: str, spans: int, logs: int) -> None:
        if spans:
            self.tally[Signal.TRACES, outcome] += spans
        if logs:
            self.tally[Signal.LOGS, outcome] += logs


class Pipeline:
    def __init__(self, blueprint: Blueprint) -> None:
        self.reader = Reader(blueprint.dialect)
        self.processors = {step.name: step.type(step.settings) for step in blueprint.steps}
        sampling = self.processors.get("sampling")
        self._sampling = sampling if isinstance(sampling, Sampling) else None
        self._steps = [(name, processor.process) for name, processor in self.processors.items()]
        self._steps.append(("run_metrics", RunMetrics().process))
        self._routes = blueprint.routes
        self._wanted: dict[str, set[Payload]] = defaultdict(set)
        for route in blueprint.routes:
            self._wanted[route.policy] |= route.payloads
        self.redactors = {
            name: Redactor(blueprint.policies[name], blueprint.key)
            for name in {DEFAULT_POLICY, *self._wanted}
        }
        self._summaries = Summaries(blueprint, self.redactors)
        if self._sampling and blueprint.reviews:
            self._sampling.always_keep(SAMPLING_RULE, self._summaries.review_reasons)
        self._failures_logged: set[tuple[str, type]] = set()

    def describe(self) -> list[str]:
        """Lines for the start-up summary, from the processors that offer one."""
        return [f"{name}: {p.describe()}" for name, p in self.processors.items() if hasattr(p, "describe")]

    def process(self, job: Job) -> Result:
        claimed: Counter[bytes] = Counter()
        if self._sampling:
            self._sampling.claimed = claimed
            if job.deployments is not None:
                self._sampling.stored = job.deployments
        output = _Output()
        outcomes = self._decide(job, output)
        batches: dict[str, list[Redacted]] = defaultdict(list)
        for (policy, payload), groups in output.groups.items():
            batches[policy] += Redactor.batches(payload, groups)
        for policy, summaries in output.summaries.items():
            batches[policy] += Summaries.batches(summaries)
        for redactor in self.redactors.values():
            redactor.count_scans(output.meter)
        readings = self._readings(output)
        untagged = []
        for redactor in self.redactors.values():
            untagged += redactor.untagged
            redactor.untagged.clear()
        return Result(
            outcomes, self._routes, dict(batches), dict(output.tally), readings, dict(claimed), untagged
        )

    def _decide(self, job: Job, output: _Output) -> list[Outcome | None]:
        # Stage by stage rather than run by run: a stage's code and tables then stay in the CPU's cache.
        passes = [RunPass(task, self.reader, output.meter, job.now) for task in job.tasks]
        self.judge([each.run for each in passes if each.is_for_processors])
        for each in passes:
            if each.run.verdict is None:
                self._keep(each.run, _AFTER_FAILURE)
        finished = [each for each in passes if not each.needs_parked]
        for each in finished:
            if each.was_dropped:
                self._second_chance(each, output)
            each.quotes_content = each.quotes_content or self.may_quote_content(each.leaving)
            if identity := next(filter(None, map(actor, each.run.spans)), None):
                output.identities.add(canonical(identity))
            output.count(DUPLICATE, each.new.duplicate_spans, each.new.duplicate_logs)
            if each.keep:
                self._redact(each, output)
            else:
                output.count(SAMPLED_OUT, len(each.run.spans), len(each.run.logs))
        for each in finished if self._summaries.wanted else ():
            if each.run.trace_id and each.is_for_processors:
                self._summarise(each, output)
        return [None if each.needs_parked else each.outcome() for each in passes]

    def judge(self, runs: list[Run]) -> None:
        """Runs the processors. Each run brings what is known from its earlier passes."""
        failed: set[int] = set()
        for name, process in self._steps:
            for run in runs:
                # Sampling would go by missing results, or has no trace id to go by.
                if name == "sampling" and not run.verdict and (id(run) in failed or not run.trace_id):
                    continue
                try:
                    process(run)
                except Exception as error:
                    failed.add(id(run))
                    self._note_failure(name, error, run.meter)
        for run in runs:
            if run.verdict is None:
                unsampled = _UNSAMPLED if run.trace_id else _OUTSIDE_ANY_TRACE
                self._keep(run, _AFTER_FAILURE if id(run) in failed else unsampled)

    def _second_chance(self, late: RunPass, output: _Output) -> None:
        run, before = late.run, late.before
        assert before and run.verdict
        if late.keep and late.task.parked is not None:
            late.leaving = self._revive(late.task.parked + late.task.fragments, run, output)
            if before.spans:
                run.meter.add(RUNS, ("revive", run.verdict.rule))
        elif late.keep and before.spans:
            run.verdict = before.verdict  # absent is better than half present
            run.meter.add(MISSED, amount=not late.missed)
            late.missed = True
        output.meter.absorb(run.meter)
        late.leaving.meter = output.meter

    def _revive(self, fragments: list[bytes], late: Run, output: _Output) -> Run:
        """The whole run is annotated afresh. It has been counted already, so this counts into the void."""
        seen: set[bytes] = set()
        whole = gather(fragments, self.reader, seen)
        output.count(REVIVED, len(whole.spans) - len(late.spans), len(whole.logs) - len(late.logs))
        run = new_run(whole, seen, Meter(), late.now)
        run.verdict = late.verdict
        self.judge([run])
        return run

    def may_quote_content(self, run: Run) -> bool:
        return any(map(is_genai, run.spans)) or any(each.has_content(run) for each in self.redactors.values())

    def _readings(self, output: _Output) -> list[Reading]:
        """A user's id can be part of a label, as in the name of a model tuned for them."""
        meter = output.meter
        labels = "\n".join(
            {value for _, values in (*meter.counts, *meter.samples) for value in values}
        ).lower()
        known = KnownValues(
            (identity, IDENTITY) for identity in output.identities if identity.lower() in labels
        )
        return report(meter, functools.partial(self.redactors[DEFAULT_POLICY].label, known=known or None))

    def add_argument_hashes(self, run: Run) -> None:
        hasher = self.redactors[DEFAULT_POLICY].hasher
        for span in run.spans:
            # One that is there already was made upstream, from arguments that have since been redacted.
            if (
                span.facts.kind == TOOL
                and ARGS_HASH not in span.attributes
                and (arguments := tool_arguments(span))
            ):
                span.added[ARGS_HASH] = hasher.arguments(arguments)

    def _redact(self, kept: RunPass, output: _Output) -> None:
        run = kept.leaving
        # Without its root, the run's model calls may simply not have come yet.
        quotes_content = kept.quotes_content or run.root is None
        self.add_argument_hashes(run)
        for policy, wanted in self._wanted.items():
            spans, logs = self.redactors[policy].redact(run, quotes_content, kept.history.personal)
            if Payload.TRACES in wanted:
                output.groups[policy, Payload.TRACES] += spans
            if logs and Payload.LOGS in wanted:
                output.groups[policy, Payload.LOGS] += logs

    def _summarise(self, done: RunPass, output: _Output) -> None:
        """Of this pass alone, even after a revival, so that no call is summed up twice."""
        try:
            for policy, summary in self._summaries.of(done.run, len(done.seen), done.history.personal):
                output.summaries[policy].append(summary)
        except Exception as error:
            self._note_failure("summary", error, output.meter)

    @staticmethod
    def _keep(run: Run, verdict: Verdict) -> None:
        run.verdict = verdict
        if head := run.head:
            head.added["collector.sampling.rule"] = verdict.rule
            run.meter.add(RUNS, ("keep", verdict.rule))

    def _note_failure(self, processor: str, error: Exception, meter: Meter) -> None:
        meter.add(PROCESSOR_FAILURES, (processor,))
        if (processor, type(error)) not in self._failures_logged:
            self._failures_logged.add((processor, type(error)))
            logger.error(
                "The %s processor failed; such runs are kept without its results", processor, exc_info=error
            )
