"""A function from a job to its result. It has no sockets, store or clock."""

import functools
from collections import Counter, defaultdict

from collector_svc.dialects.content import actor
from collector_svc.genai.facts import LOGGED, OTHER_RUN
from collector_svc.genai.run import Run
from collector_svc.metrics.meter import FAMILIES, Meter, Reading, by_series, report
from collector_svc.otlp.scores import response_key
from collector_svc.otlp.tenants import run_id
from collector_svc.pii.findings import IDENTITY, Personal
from collector_svc.pii.known_values import KnownValues
from collector_svc.pipeline.choice import CHOICES, UNROUTED
from collector_svc.pipeline.config import DEFAULT_POLICY, PipelineConfig
from collector_svc.pipeline.passes import EditingReader, RunPass
from collector_svc.pipeline.recording.fields import hidden_sources
from collector_svc.pipeline.routing import JobOutput, Router
from collector_svc.pipeline.stages import PROCESSOR_FAILURES, Stages
from collector_svc.pipeline.work import DUPLICATE, REVIVED, SAMPLED_OUT, Job, Outcome, Result, Task
from collector_svc.processors.sampling import RUNS_DECIDED
from collector_svc.record.pseudonyms import canonical
from collector_svc.redaction.edits import Editor
from collector_svc.redaction.policy import Context
from collector_svc.redaction.redactor import Redactor
from collector_svc.redaction.wording.echoes import Echoes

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
        self._routes = config.served
        self.reader = EditingReader(config)
        self.stages = Stages(config)
        self.router = Router(config, self.reader, self.stages.log_failure)
        self._label_keys = hidden_sources(self.router.redactors[DEFAULT_POLICY].schema, self.reader.dialect)
        self._scans_reported: Counter[str] = Counter()

    def process(self, job: Job) -> Result:
        claimed = self.stages.start_job(job.deployments)
        self.stages.responses.start_job(job.billed)
        read = [RunPass(task, self.reader, job.now) for task in job.tasks]
        passes = [each for each in read if not each.is_unfinished]
        parts = [part for each in passes for part in each.parts]
        self.stages.apply(passes + parts)
        for each in passes + parts:
            self.stages.sample_for_others(each)
        passes = [each for each in passes if not each.task.is_stopping or self._is_settled(each, job)]
        for each in passes:
            for view in (each, *each.others):
                view.may_find_route = self.router.choice.has_news(view)
        output = JobOutput()
        done = {each: None if each.needs_parked else self._finish(each, output) for each in passes}
        unfinished = [at for at, each in enumerate(read) if each not in done]
        for part in parts:
            for view in (part, *part.others):
                self.router.route(view, view.run, output)
        finished = [each.run for each in passes if done[each]] + [part.run for part in parts]
        for run in filter(self.router.mark.is_on, finished):
            run.meter.measurements = [each for each in run.meter.measurements if each[0] in _OF_THIS_INSTANCE]
        readings = readings_of(finished, self.router.redactors[DEFAULT_POLICY], self._label_keys)
        self._count_scans(output.meter)
        for labels, count in output.hidden.items():
            output.meter.add(REDACTIONS, labels, count)
        for choice, count in output.choices.items():
            output.meter.add(CHOICES, choice, count)
        readings += report(by_series([output.meter]))
        outcomes, untagged = list(map(done.get, read)), sorted(output.untagged)
        result = Result(outcomes, self._routes, output.batches(), +output.tally, readings, +claimed, untagged)
        result.withheld, result.released, result.unfinished = +output.withheld, +output.released, unfinished
        result.billed = self.stages.responses.used
        result.calls, result.linked = _calls_by_response(finished), output.linked
        for each in passes:
            if done[each] and each.forwarded:
                result.forwarded += each.forwarded
                result.copied += sum(score.is_forwarded and score.place != "log" for score in each.run.scores)
        return result

    def _is_settled(self, done: RunPass, job: Job) -> bool:
        """At a shutdown. A run that is not stays open, and gives back any place among its deployment's first."""
        if not (done.run.trace_id and done.is_for_stages):
            return True
        for view in (done, *done.others):
            before, sampling = view.before, self.stages.samplings.get(view.sampling)
            was_kept = before is not None and before.verdict.keep and bool(before.spans)
            is_settled = was_kept or sampling is None or sampling.is_settled(view.run, job.has_second_chance)
            if not (is_settled and self.router.is_settled(view)):
                for each in self.stages.samplings.values():
                    each.release(done.run)
                return False
        return True

    def _finish(self, done: RunPass, output: JobOutput) -> Outcome:
        personal = self._send(done, output)
        for other in done.others:
            found = self._send(other, output)
            personal |= {name: list(dict.fromkeys(personal.get(name, []) + found[name])) for name in found}
        return done.outcome(personal)

    def _send(self, done: RunPass, output: JobOutput) -> dict[str, Personal]:
        leaving, policy = self._second_chance(done) if done.is_revived else done, done.sampling
        for signal, new in done.new.items():
            output.tally[policy, signal, DUPLICATE] += done.resent[signal]
            output.tally[policy, signal, REVIVED] += leaving.new[signal] - new
            output.tally[policy, signal, SAMPLED_OUT] += 0 if done.keep else new
        if (sampling := self.stages.samplings.get(policy)) and sampling.may_drop and done.keep:
            links = (link for span in leaving.run.spans for link in span.links if link.is_valid)
            for trace_id in {link.trace_id for link in links} - {done.run.trace_id}:
                output.linked.setdefault(run_id(trace_id.hex(), done.run.tenant), []).append(policy)
        if leaving is done and done.may_find_route and done.task.parked:
            leaving = self._read_whole(done)
        if done.run.trace_id:
            return self.router.route(done, leaving.run, output)
        for run in done.by_request():
            self.router.route(done, run, output)
        return {}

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
        return self._read_whole(late)

    def _read_whole(self, late: RunPass) -> RunPass:
        """The run is annotated afresh. Its parts have been counted already, so its meter is never read."""
        fragments = [*(late.task.parked or ()), *late.task.fragments]
        whole = RunPass(Task(fragments), self.reader, late.run.now, late.run.verdict)
        self.stages.apply([whole])
        return whole

    def _count_scans(self, meter: Meter) -> None:
        scans = sum((redactor.scans() for redactor in self.router.redactors.values()), Counter[str]())
        for result in ("cached", "scanned"):
            meter.add(SCANS, (result,), scans[result] - self._scans_reported[result])
        self._scans_reported = scans


def _calls_by_response(runs: list[Run]) -> dict[int, bytes]:
    calls = {}
    for run in runs:
        for span in run.index.model_spans:
            facts = span.facts
            if facts.call_id and facts.repeat != OTHER_RUN:
                key = response_key(facts.call_id, run.tenant)
                span_id = facts.parent_id if facts.evidence == LOGGED else facts.span_id
                if facts.is_call or key not in calls:
                    calls[key] = run.trace_id + span_id
    return calls


def readings_of(runs: list[Run], redactor: Redactor, keys: dict[str, str]) -> list[Reading]:
    """A label can hold a user's id, as the name of a model tuned for them does, or a piece of the run's content."""
    series = by_series(run.meter for run in runs)
    values = {value for _, labels in series for value in labels}
    text, phrases = "\n".join(values).lower(), {value for value in values if value.count(" ") > 1}
    groups: defaultdict[tuple[str, Echoes], list[Meter]] = defaultdict(list)
    for run in runs:
        identity = canonical(next(filter(None, map(actor, run.records)), ""))
        own = phrases and phrases & {value for _, labels, _ in run.meter.measurements for value in labels}
        groups[identity if identity.lower() in text else "", redactor.echoes_in_labels(run, own)].append(
            run.meter
        )
    readings = []

    def label(editor: Editor | None, key: str, value: str) -> str:
        return redactor.label(keys.get(key, key), value, editor)

    for (identity, echoes), meters in groups.items():
        context = Context(KnownValues([(identity, IDENTITY)]), echoes, is_label=True)
        editor = redactor.editor(context) if identity or echoes else None
        readings += report(
            series if len(groups) == 1 else by_series(meters), functools.partial(label, editor)
        )
    return readings
