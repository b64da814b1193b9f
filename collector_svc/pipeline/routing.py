"""Redacts decided runs once for each policy in use, and gathers what its exporters are to get."""

from collections import Counter, defaultdict
from collections.abc import Callable

from collector_svc.dialects.content import tool_arguments
from collector_svc.dialects.dialect import Dialect
from collector_svc.genai.facts import TOOL
from collector_svc.genai.run import Run
from collector_svc.metrics.meter import Meter
from collector_svc.otlp.envelope import Group
from collector_svc.otlp.signals import Signal
from collector_svc.pipeline.config import DEFAULT_POLICY, PipelineConfig
from collector_svc.pipeline.passes import RunPass
from collector_svc.pipeline.stages import PROCESSOR_FAILURES
from collector_svc.pipeline.summaries.record import Summary, summary_batches
from collector_svc.pipeline.summaries.summariser import Summariser
from collector_svc.redaction.hashing import ARGS_HASH, Hasher
from collector_svc.redaction.notes import Personal
from collector_svc.redaction.output import RUNS, Redacted, batches
from collector_svc.redaction.redactor import RedactedRun, Redactor

MAX_UNTAGGED = 5000  # keys reported for one job


class JobOutput:
    """What one job gives to exporters, by policy."""

    def __init__(self) -> None:
        self.groups: defaultdict[tuple[str, Signal], list[Group]] = defaultdict(list)
        self.summaries: defaultdict[str, list[Summary]] = defaultdict(list)
        self.untagged: set[str] = set()
        self.hidden: Counter[tuple[str, str]] = Counter()  # by action and entity
        self.meter = Meter()

    def batches(self) -> dict[str, list[Redacted]]:
        by_policy: dict[str, list[Redacted]] = {}
        for (policy, signal), groups in self.groups.items():
            by_policy.setdefault(policy, []).extend(batches(signal, groups))
        for policy, summaries in self.summaries.items():
            by_policy.setdefault(policy, []).extend(summary_batches(summaries))
        return by_policy


class Router:
    def __init__(
        self, config: PipelineConfig, dialect: Dialect, log_failure: Callable[[str, Exception], None]
    ) -> None:
        self._log_failure = log_failure
        self._payloads: defaultdict[str, set[str]] = defaultdict(set)
        for route in config.routes:
            self._payloads[route.policy] |= route.payloads
        self.redactors = {
            name: Redactor(config.policies[name], config.key)
            for name in sorted({DEFAULT_POLICY, *self._payloads})
        }
        group_by = tuple(getattr(config.settings_of("cost"), "group_by", ()))
        self._summarisers = {
            policy: Summariser(self.redactors[policy], dialect, group_by)
            for policy, payloads in self._payloads.items()
            if RUNS in payloads
        }
        self._hasher = Hasher(config.key)

    def route(self, done: RunPass, leaving: Run, output: JobOutput) -> dict[str, Personal]:
        """Returns what each policy now knows to be personal. `leaving` is the whole run if it was revived."""
        is_summarised = bool(self._summarisers and done.run.trace_id and done.is_for_stages)
        # A dropped run is redacted too if it is summarised, since its names may be in the summary's labels.
        policies = self._payloads if done.keep else self._summarisers if is_summarised else ()
        if done.keep:
            self._add_argument_hashes(leaving)
        personal = (
            {policy: done.history.personal_for(policy) for policy in self._payloads} if policies else {}
        )
        for policy in policies:
            redacted = self.redactors[policy].redact(leaving, personal[policy])
            personal[policy] = redacted.personal
            if done.keep:
                self._gather(policy, redacted, output)
            if is_summarised and policy in self._summarisers:
                personal[policy] = self._summarise(policy, done, redacted.personal, output)
        return personal

    def _gather(self, policy: str, redacted: RedactedRun, output: JobOutput) -> None:
        for signal, groups in redacted.groups.items():
            if signal in self._payloads[policy]:
                output.groups[policy, signal] += groups
        output.hidden.update(redacted.hidden)
        if len(output.untagged) < MAX_UNTAGGED:
            output.untagged.update(redacted.untagged[:MAX_UNTAGGED])

    def _summarise(self, policy: str, done: RunPass, personal: Personal, output: JobOutput) -> Personal:
        """Of this pass alone, even after a revival, so that no call is summed up twice."""
        try:
            summary, personal = self._summarisers[policy].summarise(done.run, len(done.seen), personal)
            output.summaries[policy].append(summary)
        except Exception as error:
            self._log_failure("summary", error)
            output.meter.add(PROCESSOR_FAILURES, ("summary",))
        return personal

    def _add_argument_hashes(self, run: Run) -> None:
        for span in run.spans:
            # One that is there already was made upstream, from arguments that have since been redacted.
            if (
                span.facts.kind == TOOL
                and ARGS_HASH not in span.attributes
                and (arguments := tool_arguments(span))
            ):
                span.added[ARGS_HASH] = self._hasher.arguments(arguments)
