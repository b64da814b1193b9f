"""Redacts decided runs once for each policy in use, and gathers what its exporters are to get."""

from collections import Counter, defaultdict
from collections.abc import Callable

from collector_svc.dialects.content import tool_arguments
from collector_svc.dialects.reader import Reader
from collector_svc.genai.facts import TOOL
from collector_svc.genai.run import Run
from collector_svc.metrics.meter import FAMILIES, Meter
from collector_svc.otlp.envelope import Group, count_items
from collector_svc.otlp.signals import Signal
from collector_svc.pii.findings import IDENTITY, Personal
from collector_svc.pipeline.choice import Choice, Choices
from collector_svc.pipeline.config import DEFAULT_POLICY, SAMPLING, PipelineConfig, Route
from collector_svc.pipeline.narrowing import Narrowing
from collector_svc.pipeline.passes import RunPass
from collector_svc.pipeline.recording.events import SummarisedMark
from collector_svc.pipeline.recording.quality import QualityLines, is_in_share, may_have_an_answer
from collector_svc.pipeline.recording.recorder import PassRecord, Recorder, with_records
from collector_svc.pipeline.stages import PROCESSOR_FAILURES
from collector_svc.record.batches import ANSWERS, RUNS, SCORES, Redacted, batches, line_batches
from collector_svc.record.pseudonyms import ARGS_HASH, Hasher
from collector_svc.record.summary import Summary, summary_batches
from collector_svc.redaction.redactor import RedactedRun, Redactor

MAX_UNTAGGED = 5000  # keys reported for one job

JUDGE_RESULTS = FAMILIES["collector_judge_results_total"]


class JobOutput:
    """What one job gives to exporters, by `Route.stream` and tenant."""

    def __init__(self) -> None:
        self.groups: defaultdict[tuple[str, Signal, str], list[Group]] = defaultdict(list)
        self.summaries: defaultdict[str, list[Summary]] = defaultdict(list)
        # Items that are not for an exporter, by it and payload.
        self.withheld: Counter[tuple[str, str]] = Counter()
        self.released: Counter[tuple[str, str]] = Counter()  # those of earlier passes that now leave
        self.tally: Counter[tuple[str, Signal, str]] = Counter()  # as in `Result`
        self.linked: dict[str, list[str]] = {}
        self.lines = defaultdict[tuple[str, str, str], list[bytes]](list)  # of answers and scores
        self.choices = Choices()
        self.untagged: set[str] = set()
        self.hidden: Counter[tuple[str, str]] = Counter()  # by action and entity
        self.meter = Meter()

    def batches(self) -> dict[str, list[Redacted]]:
        by_stream: dict[str, list[Redacted]] = {}
        for (stream, signal, tenant), groups in self.groups.items():
            by_stream.setdefault(stream, []).extend(batches(signal, groups, tenant))
        for stream, summaries in self.summaries.items():
            by_stream.setdefault(stream, []).extend(summary_batches(summaries))
        for (stream, payload, tenant), lines in self.lines.items():
            by_stream.setdefault(stream, []).extend(line_batches(payload, lines, tenant))
        return by_stream


def _count(counts: Counter[tuple[str, str]], routes: list[Route], run: Run, sign: int = 1) -> None:
    for signal, count in run.counts().items():
        for route in routes:
            counts[route.exporter, signal] += sign * count if signal in route.payloads else 0


class Router:
    def __init__(
        self, config: PipelineConfig, reader: Reader, log_failure: Callable[[str, Exception], None]
    ) -> None:
        self._log_failure = log_failure
        self.mark = SummarisedMark(config.keys, config.sends_summaries)
        self._routes, self.choice = config.served, Choice(config.routes)
        self._policies = list(dict.fromkeys(route.policy for route in self._routes))
        self._payloads: defaultdict[str, set[str]] = defaultdict(set)  # by stream
        for route in self._routes:
            self._payloads[route.stream] |= route.payloads
        self.redactors = {
            name: Redactor(config.policies[name], config.keys.current, self.mark.for_resource)
            for name in sorted({DEFAULT_POLICY, *self._policies})
        }
        group_by = tuple(getattr(config.settings_of("cost"), "group_by", ()))
        recorded = {route.policy for route in self._routes if RUNS in route.payloads or route.with_records}
        self._recorders = {
            name: Recorder(self.redactors[name], reader.dialect, group_by) for name in recorded
        }
        self._has_summaries = any(RUNS in route.payloads for route in self._routes)
        self._hasher = Hasher(config.keys.current)
        self._by_sampling: dict[str, list[Route]] = {}
        for route in self._routes:
            self._by_sampling.setdefault(route.sampling, []).append(route)
        self._serves_all = config.only_for is None and not config.samplings
        self._has_judges = any(route.judged_share for route in self._routes)
        self._quality = QualityLines(reader)
        self._narrowings = {
            each.exporter: Narrowing(each) for each in self._routes if each.genai_only or each.drop_spans
        }

    def route(self, done: RunPass, whole: Run, output: JobOutput) -> dict[str, Personal]:
        """Returns what each policy now knows to be personal. `whole` has the parked parts too, if any are to leave."""
        own = self._by_sampling.get(done.sampling, [])
        routes = self.choice.routes_for(
            done, whole, output.choices if done.sampling == SAMPLING else Choices()
        )
        routes = routes if self._serves_all else [each for each in routes if each in own]
        leaving = done.run if done.may_find_route and not done.is_revived else whole
        if done.keep and len(routes) < len(own):
            _count(output.withheld, [route for route in own if route not in routes], leaving)
        personal: dict[str, Personal] = {}
        if leaving is not whole and done.before and done.before.routing:
            awaited = [each for each in routes if each.exporter in done.before.routing.awaited]
            routes = [each for each in routes if each not in awaited]
            personal = self.serve(awaited, done, whole, output)
            if done.keep:
                _count(output.released, awaited, whole)
                _count(output.released, awaited, leaving, -1)
        return self.serve(routes, done, leaving, output) | personal

    def is_settled(self, done: RunPass) -> bool:
        """Whether each exporter would get the same spans if the rest of the run were here."""
        totals = done.run.totals
        is_narrowed = done.keep and any(route.genai_only for route in self._routes)
        knows_tree = totals.genai and totals.root_id and not (totals.remote_root or totals.missing_parents)
        return bool(knows_tree or not is_narrowed) and self.choice.is_settled(done)

    def serve(
        self, routes: list[Route], done: RunPass, leaving: Run, output: JobOutput
    ) -> dict[str, Personal]:
        is_summarised = self._has_summaries and self._needs_summary(done)
        # A dropped run is redacted too if it is summarised, since its names may be in the summary's labels.
        served = routes if done.keep else [each for each in routes if is_summarised and RUNS in each.payloads]
        in_share: list[Route] = []
        judges: list[Route] = []
        if self._has_judges:
            in_share = [
                each for each in routes if each.judged_share and is_in_share(done.run, each.judged_share)
            ]
            judges = in_share if in_share and may_have_an_answer(done) else []
            served = [each for each in served if not each.judged_share] + judges
        if done.keep:
            self._add_argument_hashes(leaving)
        # A policy that has seen nothing yet is left out, so that it later starts from what the others found.
        known = (
            {policy: done.history.personal_for(policy) for policy in self._policies}
            if served or in_share
            else {}
        )
        personal = {policy: each for policy, each in known.items() if each}
        for policy in {each.policy for each in in_share} - {each.policy for each in served}:
            personal[policy] = (
                self.redactors[policy].redact(leaving, known[policy]).personal
            )  # the answer may come late
        # An exporter that is chosen only now has had no summary of the earlier passes.
        was_declined = done.before and any(
            each.exporter in done.before.declined_by for each in served if RUNS in each.payloads
        )
        summed = leaving if was_declined else done.run
        for policy in dict.fromkeys([route.policy for route in served]):
            streams = {route.stream: route for route in served if route.policy == policy}
            redacted = self.redactors[policy].redact(leaving, known[policy])
            if judges or (done.keep and leaving.scores):
                self._write_lines(streams, redacted, done, leaving, output)
            summary_for = [name for name in streams if is_summarised and RUNS in self._payloads[name]]
            with_items = (
                done.keep and not leaving.points and any(each.with_records for each in streams.values())
            )
            record = PassRecord(None, {}, redacted.personal)
            if with_items:
                with_summary = bool(summary_for) and summed is leaving
                record = self._record(policy, leaving, record, with_summary, True, output)
            if done.keep:
                self._gather(streams, redacted, record, done, leaving, output)
            if summary_for and not record.summary:
                record = self._record(policy, summed, record, True, False, output)
            if summary := record.summary:
                summary.items, summary.second_hand = len(done.seen), self.mark.is_on(summed) or None
                summary.part = done.part.hex() or None
                for stream in summary_for:
                    output.summaries[stream].append(summary)
            personal[policy] = record.personal
        return personal

    def _needs_summary(self, done: RunPass) -> bool:
        # A call outside any trace gets its ids from its content, which redaction upstream has changed.
        is_known_otherwise = done.is_an_untraced_call and self.mark.is_on(done.run)
        return bool(done.run.trace_id) and done.is_for_stages and not is_known_otherwise

    def _write_lines(
        self, streams: dict[str, Route], redacted: RedactedRun, done: RunPass, run: Run, output: JobOutput
    ) -> None:
        def groups_for(route: Route) -> dict[Signal, list[Group]]:
            if not route.drop_spans:
                return redacted.groups
            spans = redacted.groups.get(Signal.TRACES, [])
            return redacted.groups | {
                Signal.TRACES: self._narrowings[route.exporter].without_dropped(spans, run)
            }

        for stream, route in streams.items():
            try:
                if ANSWERS in self._payloads[stream]:
                    named = [value for value, entity in redacted.personal if entity == IDENTITY]
                    named += (value for each in self._recorders.values() for value in each.identities(run))
                    pseudonyms = sorted(set(map(self._hasher.identity, named)))
                    found = self._quality.answer(run, groups_for(route), pseudonyms)
                    output.lines[stream, ANSWERS, run.tenant] += found
                    if not found:
                        output.meter.add(JUDGE_RESULTS, (route.exporter, "", "no_answer"))
                elif SCORES in self._payloads[stream] and done.keep and run.scores and run.trace_id:
                    output.lines[stream, SCORES, run.tenant] += self._quality.scores(run, groups_for(route))
            except Exception as error:
                self._log_failure("quality", error)
                output.meter.add(PROCESSOR_FAILURES, ("quality",))

    def _gather(
        self,
        streams: dict[str, Route],
        redacted: RedactedRun,
        record: PassRecord,
        done: RunPass,
        leaving: Run,
        output: JobOutput,
    ) -> None:
        for stream, route in streams.items():
            has_records = route.with_records and record.items
            by_signal = with_records(leaving, redacted.groups, record) if has_records else redacted.groups
            for signal, groups in by_signal.items():
                if not groups or signal not in self._payloads[stream]:
                    continue
                if signal is Signal.TRACES and route.exporter in self._narrowings:
                    groups = self._narrowings[route.exporter].apply(groups, done, leaving)
                    output.withheld[route.exporter, signal] += len(leaving.spans) - count_items(groups)
                output.groups[stream, signal, leaving.tenant] += groups
        output.hidden.update(redacted.hidden)
        if len(output.untagged) < MAX_UNTAGGED:
            output.untagged.update(redacted.untagged[:MAX_UNTAGGED])

    def _record(
        self,
        policy: str,
        run: Run,
        so_far: PassRecord,
        with_summary: bool,
        with_items: bool,
        output: JobOutput,
    ) -> PassRecord:
        """After a fault the spans still leave, and an archive makes their records itself."""
        try:
            return self._recorders[policy].record(run, so_far.personal, with_summary, with_items)
        except Exception as error:
            self._log_failure("summary", error)
            output.meter.add(PROCESSOR_FAILURES, ("summary",), with_summary and not with_items)
            return so_far

    def _add_argument_hashes(self, run: Run) -> None:
        for span in run.spans:
            # One that is there already was made upstream, from arguments that have since been redacted.
            is_wanted = span.facts.kind == TOOL and ARGS_HASH not in span.attributes
            if is_wanted and (arguments := tool_arguments(span)):
                span.added[ARGS_HASH] = self._hasher.arguments(arguments)
