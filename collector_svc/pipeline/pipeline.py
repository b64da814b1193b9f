"""A function from a job to its result. It has no sockets, store or clock."""

from collections import Counter

from collector_svc.dialects.reader import Reader
from collector_svc.metrics.families import FAMILIES
from collector_svc.metrics.meter import Meter
from collector_svc.metrics.report import by_series, report
from collector_svc.otlp.signals import Signal
from collector_svc.pipeline.choice import UNROUTED
from collector_svc.pipeline.config import DEFAULT_POLICY, PipelineConfig
from collector_svc.pipeline.passes import RunPass
from collector_svc.pipeline.readings import readings_of
from collector_svc.pipeline.routing import JobOutput, Router
from collector_svc.pipeline.stages import PROCESSOR_FAILURES, Stages
from collector_svc.pipeline.work import DUPLICATE, REVIVED, SAMPLED_OUT, Job, Outcome, Result, Task
from collector_svc.processors.sampling import RUNS_DECIDED

MISSED = FAMILIES["collector_second_chance_missed_total"]
REDACTIONS = FAMILIES["collector_redactions_total"]
SCANS = FAMILIES["collector_scans_total"]
# All else that is measured of a marked run is in the metrics of the instance that marked it, and rules sum both.
_OF_THIS_INSTANCE = {
    RUNS_DECIDED,
    MISSED,
    PROCESSOR_FAILURES,
    UNROUTED,
    FAMILIES["collector_rule_failures_total"],
}


class Pipeline:
    def __init__(self, config: PipelineConfig) -> None:
        self._routes = config.routes
        self.reader = Reader(config.dialect)
        self.stages = Stages(config)
        self.router = Router(config, self.reader.dialect, self.stages.log_failure)
        self._scans_reported: Counter[str] = Counter()

    def process(self, job: Job) -> Result:
        claimed = self.stages.start_job(job.deployments)
        read = [RunPass(task, self.reader, job.now) for task in job.tasks]
        unfinished = [at for at, each in enumerate(read) if each.is_unfinished]
        passes = [each for at, each in enumerate(read) if at not in unfinished]
        parts = [part for each in passes for part in each.parts]
        self.stages.apply(passes + parts)
        output, tally = JobOutput(), Counter[tuple[Signal, str]]()
        outcomes = [None if each.needs_parked else self._finish(each, output, tally) for each in passes]
        for at in unfinished:
            outcomes.insert(at, None)
        for part in parts:
            self.router.route(part, part.run, output)
        finished = [each.run for each in passes + parts if not each.needs_parked]
        for run in filter(self.router.mark.is_on, finished):
            run.meter.measurements = [each for each in run.meter.measurements if each[0] in _OF_THIS_INSTANCE]
        readings = readings_of(finished, self.router.redactors[DEFAULT_POLICY])
        self._count_scans(output.meter)
        for labels, count in output.hidden.items():
            output.meter.add(REDACTIONS, labels, count)
        readings += report(by_series([output.meter]))
        result = Result(
            outcomes, self._routes, output.batches(), +tally, readings, claimed, sorted(output.untagged)
        )
        result.withheld, result.unfinished = +output.withheld, unfinished
        return result

    def _finish(self, done: RunPass, output: JobOutput, tally: Counter[tuple[Signal, str]]) -> Outcome:
        leaving = self._second_chance(done) if done.is_revived else done
        for signal, new in done.new.items():
            tally[signal, DUPLICATE] += done.resent[signal]
            tally[signal, REVIVED] += leaving.new[signal] - new
            tally[signal, SAMPLED_OUT] += 0 if done.keep else new
        if done.run.trace_id:
            return done.outcome(self.router.route(done, leaving.run, output))
        for run in done.by_request():
            self.router.route(done, run, output)
        return done.outcome({})

    def _second_chance(self, late: RunPass) -> RunPass:
        """For a dropped run that is now worth keeping. Returns the pass whose spans are to leave."""
        run, before, task = late.run, late.before, late.task
        assert before and run.verdict
        if task.parked is None:
            if before.spans:
                run.verdict = before.verdict  # a run is whole or absent
                run.meter.add(MISSED, amount=not late.missed)
                late.missed = True
            return late
        if before.spans:
            run.meter.add(RUNS_DECIDED, ("revive", run.verdict.rule))
        # The whole run is annotated afresh. Its parts have been counted already, so its meter is never read.
        whole = RunPass(Task(task.parked + task.fragments), self.reader, run.now, run.verdict)
        self.stages.apply([whole])
        return whole

    def _count_scans(self, meter: Meter) -> None:
        scans = sum((redactor.scans() for redactor in self.router.redactors.values()), Counter[str]())
        for result in ("cached", "scanned"):
            meter.add(SCANS, (result,), scans[result] - self._scans_reported[result])
        self._scans_reported = scans
