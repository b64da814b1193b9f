"""Takes runs through the `calls` stage and the processors, and contains a stage's failure."""

import functools
import logging
from collections import Counter
from collections.abc import Callable
from typing import cast

from collector_svc.calls.index import index_run
from collector_svc.calls.other_runs import BilledResponses
from collector_svc.genai.facts import Verdict
from collector_svc.genai.run import Run
from collector_svc.metrics.meter import FAMILIES
from collector_svc.pipeline.config import BUILT_IN, SAMPLING, PipelineConfig
from collector_svc.pipeline.passes import RunPass
from collector_svc.pipeline.untraced import NO_TRACE
from collector_svc.processors.errors.settings import ErrorsSettings
from collector_svc.processors.late_totals import write_late_totals
from collector_svc.processors.plugins import PluginError, run_plugin
from collector_svc.processors.review import ReviewCriteria
from collector_svc.processors.run_metrics import RunMetrics
from collector_svc.processors.sampling import RUNS_DECIDED, Sampling

logger = logging.getLogger(__name__)

PROCESSOR_FAILURES = FAMILIES["collector_processor_failures_total"]

_CALLS = "calls"

Stage = tuple[str, Callable[[Run], None]]


class Stages:
    def __init__(self, config: PipelineConfig) -> None:
        self._processors = {step.name: step.type(step.settings) for step in config.steps}
        usual = cast(Sampling | None, self._processors.get(SAMPLING))
        self._others = {name: Sampling(settings, name) for name, settings in config.samplings.items()}
        self.samplings = ({SAMPLING: usual} if usual else {}) | self._others
        for sampling in self.samplings.values():
            sampling.share_cap(config.workers)
        stages: list[Stage] = []
        set_later: dict[str, str] = {}  # for each fact or total, the processor that sets it
        for name, processor in reversed(self._processors.items()):
            if name in BUILT_IN:
                stages.insert(0, (name, processor.process))
                set_later = set_later | dict.fromkeys(getattr(processor, "results", ()), name)
            else:
                stages.insert(0, (name, functools.partial(run_plugin, processor, set_later)))
        errors = config.settings_of("errors")
        reviews: list[Stage] = [
            ("review", ReviewCriteria(each, errors if isinstance(errors, ErrorsSettings) else None).process)
            for each in config.reviews
        ]
        at = [*self._processors, SAMPLING].index(SAMPLING)
        self._stages = [
            (_CALLS, index_run),
            *stages[:at],
            *reviews,
            *stages[at:],
            ("late_totals", write_late_totals),
            ("run_metrics", RunMetrics().process),
        ]
        self.responses = BilledResponses()
        self._failures_logged: set[tuple[str, type]] = set()

    def describe(self) -> list[str]:
        """Lines for the start-up summary, from the processors that offer one."""
        return [f"{name}: {p.describe()}" for name, p in self._processors.items() if hasattr(p, "describe")]

    def start_job(self, deployments: dict[bytes, int]) -> Counter[bytes]:
        """Returns a counter of the runs that this job adds to each deployment's."""
        claimed = Counter[bytes]()
        for sampling in self.samplings.values():
            sampling.start_job(deployments, claimed)
        return claimed

    def sample_for_others(self, done: RunPass) -> None:
        """After `apply`. Where the usual policy could not judge a run, no other does."""
        for name, sampling in self._others.items():
            done.others.append(other := done.under(name))
            run = other.run
            if run.trace_id and done.is_for_stages and (run.verdict or not done.stage_failed):
                sampling.process(run)
            elif run.verdict is None and done.run.verdict:
                _keep(run, done.run.verdict.rule if done.keep else "processor_failure")

    def apply(self, passes: list[RunPass], failed: tuple[str, ...] = ()) -> None:
        """Gives every pass a verdict. If a stage raises, its run is read again and done without that stage."""
        active = [each for each in passes if each.is_for_stages]
        for each in active:
            each.run.responses = self.responses
        repeated: list[tuple[RunPass, str]] = []
        # Stage by stage rather than run by run, so that a stage's code and tables stay in the CPU's cache.
        for name, process in () if _CALLS in failed else self._stages:
            for each in () if name in failed else tuple(active):
                # Sampling would go by missing results, or has no trace id to go by.
                if name == SAMPLING and not each.run.verdict and (failed or not each.run.trace_id):
                    continue
                try:
                    process(each.run)
                except Exception as error:
                    self.log_failure(name, error)
                    active.remove(each)
                    repeated.append((each, name))
        for each, name in repeated:
            each.read()
            each.stage_failed = True
            self.apply([each], (*failed, name))
            each.run.meter.add(PROCESSOR_FAILURES, (name,))
        for each in passes:
            if each.run.verdict is None:
                unsampled = "no_sampling" if each.run.trace_id else NO_TRACE
                _keep(each.run, "processor_failure" if failed or not each.is_for_stages else unsampled)

    def log_failure(self, stage: str, error: Exception) -> None:
        if (stage, type(error)) not in self._failures_logged:
            self._failures_logged.add((stage, type(error)))
            cause = f": {error}" if isinstance(error, PluginError) else ""
            message = "The %s processor failed%s. Such runs are kept without its results"
            logger.error(message, stage, cause, exc_info=error)


def _keep(run: Run, rule: str) -> None:
    run.verdict = Verdict(True, rule)
    if head := run.head:
        head.added["collector.sampling.rule"] = rule
        run.meter.add(RUNS_DECIDED, ("keep", rule))
