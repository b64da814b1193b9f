"""Everything needed to build a pipeline, in a form that can be sent to a worker."""

from dataclasses import dataclass, field
from importlib.metadata import entry_points

from pydantic import BaseModel

from collector_svc.dialects.settings import DialectSettings
from collector_svc.processors.cost.processor import Cost
from collector_svc.processors.edits import AttributesSettings, ResourceSettings
from collector_svc.processors.errors.processor import Errors
from collector_svc.processors.invariants import Invariants
from collector_svc.processors.plugins import Processor
from collector_svc.processors.review import ReviewSettings
from collector_svc.processors.sampling import Sampling, SamplingSettings
from collector_svc.record.batches import RUNS
from collector_svc.redaction.settings import RedactionSettings
from collector_svc.settings.keys import Keys

ENTRY_POINT_GROUP = "collector_svc.processors"
DEFAULT_POLICY, SAMPLING = "redaction", "sampling"

BUILT_IN: dict[str, type[Processor]] = {
    "cost": Cost,
    "errors": Errors,
    "invariants": Invariants,
    "sampling": Sampling,
}


def installed_processors() -> list[str]:
    return [*BUILT_IN, *entry_points(group=ENTRY_POINT_GROUP).names]


def processor_type(name: str) -> type[Processor] | None:
    if name in BUILT_IN:
        return BUILT_IN[name]
    found: list[type[Processor]] = [
        point.load() for point in entry_points(group=ENTRY_POINT_GROUP, name=name)
    ]
    return found[0] if found else None


@dataclass(frozen=True)
class Step:
    name: str
    type: type[Processor]
    settings: BaseModel


@dataclass(frozen=True)
class Route:
    """What one exporter gets."""

    exporter: str
    policy: str
    payloads: frozenset[str]
    when: str | None = None
    genai_only: bool = False
    with_records: bool = False  # each item carries what was concluded of it
    sampling: str = SAMPLING
    judged_share: float = 0.0  # for a judge
    drop_spans: str | None = None

    @property
    def takes_received_summaries(self) -> bool:
        """A rule cannot be evaluated without the run's spans, so it lets none through."""
        return RUNS in self.payloads and not self.when

    @property
    def stream(self) -> str:
        """Exporters that get everything under one policy share their batches."""
        is_apart = self.when or self.genai_only or self.drop_spans or self.with_records or self.judged_share
        return f"{self.policy} for {self.exporter}" if is_apart or self.sampling != SAMPLING else self.policy


@dataclass(frozen=True)
class PipelineConfig:
    dialect: DialectSettings
    steps: list[Step]
    policies: dict[str, RedactionSettings]
    routes: list[Route]
    keys: Keys
    reviews: tuple[ReviewSettings, ...] = ()  # a run that meets any of these is always kept
    sends_summaries: bool = False  # to another program, as events
    only_for: str | None = None  # the one exporter whose output is wanted; the others' rules still apply
    samplings: dict[str, SamplingSettings] = field(default_factory=dict)  # the policies beside the usual one
    edits: tuple[ResourceSettings | AttributesSettings, ...] = ()
    workers: int = 1  # that share `max_runs_per_second`; 0 for files, which come at no rate

    @property
    def served(self) -> list[Route]:
        return [route for route in self.routes if self.only_for in (None, route.exporter)]

    def settings_of(self, processor: str) -> BaseModel | None:
        return next((step.settings for step in self.steps if step.name == processor), None)
