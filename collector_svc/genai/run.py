"""The spans of one trace id."""

from typing import Protocol

import msgspec

from collector_svc.genai.facts import LOGGED, Facts, Totals
from collector_svc.genai.index import RunIndex, Tree
from collector_svc.genai.span import Log, Point, Span
from collector_svc.metrics.meter import Meter
from collector_svc.otlp.signals import Signal


class Verdict(msgspec.Struct, frozen=True, array_like=True, gc=False):
    keep: bool
    rule: str  # shown to users in collector.sampling.rule
    threshold: int = 0  # of consistent sampling; 0 for a run that was sure to be kept
    by_session: bool = False  # the chance was its session's, and not its own


class Responses(Protocol):
    def claim(self, trace_id: bytes, span: Span, records: list[Facts]) -> None: ...


class Run(msgspec.Struct, gc=False):
    """A run goes through the processors when it is decided, and again with each batch of late arrivals.

    `spans` and `logs` hold only what is new this time, each once, and either may be empty.
    """

    trace_id: bytes
    spans: list[Span]  # by start time
    logs: list[Log]
    meter: Meter  # this pass's own
    now: float  # seconds since the epoch
    root: Span | None = None  # among `spans`: the one with no parent, else the top one with a remote parent
    earlier: list[Facts] = []  # of the latest records from earlier passes, as the processors left them
    forgotten: int = 0  # how many older spans `earlier` no longer holds
    totals: Totals = msgspec.field(default_factory=Totals)  # carried from pass to pass
    verdict: Verdict | None = None  # of the earlier pass, until sampling sets this one's
    index: RunIndex = msgspec.field(default_factory=lambda: RunIndex(Tree(())))
    review_reasons: list[str] = []  # why a person should look at what this pass brought
    points: list[Point] = []  # a run that has these is in no trace, and has nothing else
    responses: Responses | None = None  # those that any run has been billed for

    @property
    def records(self) -> list[Span]:
        """The new spans, and then the model calls that the new log records report."""
        return self.spans + [log.call for log in self.logs if log.call] if self.logs else self.spans

    def counts(self) -> dict[Signal, int]:
        """How many items of each signal are new."""
        return {Signal.TRACES: len(self.spans), Signal.LOGS: len(self.logs), Signal.METRICS: len(self.points)}

    @property
    def late(self) -> bool:
        """Whether spans of this run were processed before."""
        return bool(self.forgotten) or any(facts.evidence != LOGGED for facts in self.earlier)

    @property
    def head(self) -> Span | None:
        """The span that carries the run's attributes: the root, or at first the earliest span."""
        return self.root or (self.spans[0] if self.spans and not self.late else None)
