"""A run as the stages see it: its spans and log records, their tree, and its index."""

from collections.abc import Container, Sequence
from typing import Protocol

from collector_svc.genai.facts import LOGGED, Facts, Totals, Verdict
from collector_svc.genai.fields import Fields
from collector_svc.metrics.meter import Meter
from collector_svc.otlp.records import LogRecord, Origin, SpanRecord
from collector_svc.otlp.signals import Signal
from collector_svc.otlp.values import Attributes, Value
from collector_svc.structs import Frozen, Mutable


class Source(Frozen):
    """What a resource and a scope say of all their items."""

    scope: int  # as in `Facts`
    service: str
    prompt_version: str
    matched_scopes: frozenset[int]  # which of the dialect's conditions the scope meets


class Span(SpanRecord):
    """What leaves is the record with `added` laid over its attributes, after redaction."""

    origin: Origin
    source: Source
    fields: Fields
    event_fields: tuple[Fields, ...]  # one for each event
    facts: Facts  # conclusions, for later stages and later passes; they never leave
    added: dict[str, Value]  # each replaces an attribute of the same key, and None removes one

    def remove_upstream(self, prefix: str) -> None:
        """Removes what an earlier instance of this service wrote under `prefix`."""
        for key in self.fields.layout.upstream_keys:
            if key.startswith(prefix):
                self.added[key] = None


class Log(LogRecord):
    origin: Origin
    fields: Fields
    call: Span | None  # the model call that it reports, whose `added` leaves with the record


class Score(Mutable):
    """Where an evaluation's result or a user's feedback is written."""

    place: str  # span, event or log
    holder: Span | Log
    fields: Fields
    attributes: Attributes
    time: int
    is_forwarded: bool = False  # to the run that it is about


class Point(Frozen):
    """A metric's data point. No stage reads it, so it stays encoded until it is redacted."""

    origin: Origin
    encoded: bytes


class Tree:
    """The spans of a run as a forest, whatever their parent ids claim."""

    __slots__ = ("by_id", "links")

    def __init__(self, spans: Sequence[Facts]) -> None:
        self.by_id = by_id = {facts.span_id: facts for facts in spans}
        # Each span with its parent, parents first. A cycle is cut where it was met.
        self.links: list[tuple[Facts, Facts | None]] = []
        links = self.links
        placed: set[bytes] = set()
        for facts in spans:
            if facts.span_id in placed:
                continue
            parent = by_id.get(facts.parent_id)
            if parent is None or parent.span_id in placed:
                placed.add(facts.span_id)
                links.append((facts, parent))
            else:
                self._place_with_ancestors(facts, placed)

    def ancestors(self, ids: Container[bytes]) -> set[bytes]:
        """The ids of the spans that have any of these beneath them."""
        found: set[bytes] = set()
        for facts, parent in reversed(self.links):
            if parent and (facts.span_id in ids or facts.span_id in found):
                found.add(parent.span_id)
        return found

    def descendants(self, ids: Container[bytes]) -> set[bytes]:
        """The ids of the spans that lie beneath any of these."""
        found: set[bytes] = set()
        for facts, parent in self.links:
            if parent and (parent.span_id in ids or parent.span_id in found):
                found.add(facts.span_id)
        return found

    def _place_with_ancestors(self, facts: Facts, placed: set[bytes]) -> None:
        chain: dict[bytes, Facts] = {}
        above: Facts | None = facts
        while above is not None and above.span_id not in placed and above.span_id not in chain:
            chain[above.span_id] = above
            above = self.by_id.get(above.parent_id)
        if above is not None and above.span_id in chain:
            above = None
        for link in reversed(chain.values()):
            self.links.append((link, above))
            above = link
        placed.update(chain)


class Evaluation(Mutable):
    span_id: bytes
    name: str
    score: float | None
    passed: bool  # by the default threshold, until the errors processor applies its own
    has_label: bool = False  # the evaluator has said whether it passed
    by_judge: bool = False


class RunIndex:
    def __init__(self, tree: Tree, earlier: set[bytes]) -> None:
        self.tree = tree  # of the new spans and the remembered ones
        self.earlier = earlier  # the ids of the remembered ones

        # The new spans that each processor needs, so that none has to look at them all.
        self.model_spans: list[Span] = []  # they name a model call, or carry usage or a cost
        self.tools: list[Span] = []
        self.with_error_signs: list[Span] = []  # a failure, an unusual finish reason, a verdict or events
        self.with_content: list[Span] = []  # model and tool spans with an answer or a definition to check
        self.processed_upstream: list[Span] = []  # by an earlier instance of this service
        self.evaluations: list[Evaluation] = []

        # For each model call, tool call or retrieval that several spans record: those spans, innermost first.
        self.duplicates: list[list[Facts]] = []
        # For the id of each of those model spans, one id that stands for the whole call.
        self.call_ids: dict[bytes, bytes] = {}
        # For a new span that repeats usage which an earlier pass counted: the span that it was counted on.
        self.counted_on: dict[bytes, Facts] = {}
        # Earlier spans that could not be priced, and whose cost has now come.
        self.priced_later: list[Facts] = []
        self.not_calls: list[Span] = []  # alone they might be taken for calls, but other records explain them

    def call_id(self, facts: Facts) -> bytes:
        return self.call_ids.get(facts.span_id, facts.span_id)


class Responses(Protocol):
    def claim(self, trace_id: bytes, tenant: str, span: Span, records: list[Facts]) -> None: ...


class Run(Mutable):
    """A run goes through the processors when it is decided, and again with each batch of late arrivals.

    `spans` and `logs` hold only what is new this time, each once, and either may be empty.
    """

    trace_id: bytes
    spans: list[Span]  # by start time
    logs: list[Log]
    meter: Meter  # this pass's own
    now: float  # seconds since the epoch
    totals: Totals  # carried from pass to pass
    index: RunIndex
    root: Span | None = None  # among `spans`: the one with no parent, else the top one with a remote parent
    earlier: list[Facts] = []  # of the latest records from earlier passes, as the processors left them
    forgotten: int = 0  # how many older spans `earlier` no longer holds
    verdict: Verdict | None = None  # of the earlier pass, until sampling sets this one's
    review_reasons: list[str] = []  # why a person should look at what this pass brought
    broken_at: dict[str, bytes] = {}  # the span at which each invariant broke in this pass
    points: list[Point] = []  # a run that has these is in no trace, and has nothing else
    scores: list[Score] = []
    is_linked: bool = False  # from a run that was kept
    responses: Responses | None = None  # those that any run has been billed for
    tenant: str = ""

    @staticmethod
    def empty(now: float = 0.0) -> "Run":
        return Run(b"", [], [], Meter(), now, Totals(), RunIndex(Tree(()), set()))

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
