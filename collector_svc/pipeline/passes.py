"""One pass over a run: what is new in it, with what was remembered from earlier passes."""

from itertools import groupby
from typing import assert_never

import msgspec
from msgspec.structs import replace

from collector_svc.calls.scores import scores_in
from collector_svc.dialects.reader import Reader
from collector_svc.genai.facts import LOGGED, Totals, Verdict
from collector_svc.genai.run import Point, Run, Span
from collector_svc.metrics.meter import Meter
from collector_svc.otlp.envelope import Group
from collector_svc.otlp.fragments import Fragment
from collector_svc.otlp.points import read_point
from collector_svc.otlp.records import SERVER_KIND, Origin, read_origin
from collector_svc.otlp.signals import Signal
from collector_svc.pii.findings import Personal
from collector_svc.pipeline import history
from collector_svc.pipeline.allowance import SMALL_RUN_BYTES, Allowance
from collector_svc.pipeline.config import SAMPLING, PipelineConfig
from collector_svc.pipeline.forwarding import Forwarding
from collector_svc.pipeline.history import Decision, History, Routing
from collector_svc.pipeline.untraced import NO_TRACE, runs_of_calls
from collector_svc.pipeline.work import Outcome, Task
from collector_svc.processors.edits import Edits

_decode_fragment = msgspec.msgpack.Decoder(Fragment).decode
_NO_ITEMS = dict.fromkeys(Signal, 0)
SAMPLED = 1  # among a log record's trace flags


class EditingReader(Reader):
    def __init__(self, config: PipelineConfig) -> None:
        super().__init__(config.dialect)
        self.edits = Edits(config.edits) if config.edits else None


class RunPass:
    def __init__(
        self,
        task: Task,
        reader: EditingReader,
        now: float,
        verdict: Verdict | None = None,
        is_read: bool = False,
    ) -> None:
        """`verdict` is given for a run that is read again whole, after it has been decided."""
        self.task = task
        self._reader = reader
        self._now = now
        self.routing: Routing | None = None
        self.stage_failed = False
        self.may_find_route = False  # an exporter's choice has waited for what this pass brings
        self._verdict = verdict
        self._origins: dict[tuple[bytes, bytes], Origin] = {}
        self.sampling = SAMPLING
        self.others: list[RunPass] = []  # the same pass under each further sampling policy
        self.parts: list[RunPass] = []
        if is_read:
            return
        self.read()
        # Each call that is logged outside any trace is a run of its own.
        self.parts = [
            RunPass(Task([fragment], redact_only=task.redact_only), reader, now)
            for fragment in map(history.encode, runs_of_calls(self._untraced_calls))
        ]

    def read(self) -> None:
        """Makes `run` from the task. Calling it again discards whatever a stage has done."""
        task = self.task
        self.before = before = history.decode_decision(task.decision) if task.decision else None
        self.history = history.decode_history(task.history) if task.history else History()
        self.seen = self.history.ids() if task.history else set()
        self.new, self.resent = _NO_ITEMS.copy(), _NO_ITEMS.copy()  # how many, by signal
        self._other_ids: list[bytes] = []
        self._untraced_calls: list[tuple[Span, Group]] = []
        # For each log record outside any trace, by `id`: its fragment's number.
        self._requests: dict[int, int] = {}
        self._scored_logs: dict[int, bytes] = {}  # by `id`, encoded
        self._kept_by: set[str] = set()
        self.run = run = Run.empty(self._now)
        run.verdict = self._verdict
        is_small = sum(map(len, task.fragments)) <= SMALL_RUN_BYTES
        self._read_span = self._reader.span if is_small else Allowance(self._reader, run.meter).span
        for number, fragment in enumerate(map(_decode_fragment, task.fragments)):
            run.trace_id, run.tenant = fragment.trace_id, fragment.tenant
            if fragment.kept_by:
                self._kept_by.update(fragment.kept_by)
            else:
                self._add(fragment)
            for log in [] if run.trace_id else run.logs[len(self._requests) :]:
                self._requests[id(log)] = number
        # The id settles ties, so that no result depends on the order of arrival.
        run.spans.sort(key=lambda span: (span.start, span.span_id))
        run.root = next((span for span in run.spans if not span.parent_id), None) or next(
            (span for span in run.spans if span.remote_parent and span.parent_id not in self.seen), None
        )
        if before and run.trace_id:
            run.earlier = self.history.facts
            run.forgotten = before.spans + before.logged_calls - len(run.earlier)
            run.totals = before.totals
        self._recall()
        self.part = before.part if before else self._name_of_part()
        # Noted now, since the stages add to the same totals.
        self.had_root = before is not None and bool(before.totals.root_id)
        self.was_genai = before is not None and before.totals.genai
        run.scores = scores_in(run)
        self.forwarded = self._forward_scores() if run.scores else []

    def under(self, sampling: str) -> "RunPass":
        """After the stages: this pass as another sampling policy is to see it. Its measurements are not counted."""
        other, run = RunPass(self.task, self._reader, self._now, is_read=True), self.run
        other.sampling, other.before = sampling, self.before.under(sampling) if self.before else None
        other.history, other.seen, other.new, other.resent = self.history, self.seen, self.new, self.resent
        other.had_root, other.was_genai, other.stage_failed = self.had_root, self.was_genai, self.stage_failed
        other._requests, other._kept_by, other.part = self._requests, self._kept_by, self.part
        other.run = replace(run, meter=Meter(), verdict=None)
        if head := run.head:
            added = {
                key: value for key, value in head.added.items() if not key.startswith("collector.sampling.")
            }
            own = replace(head, added=added)
            other.run.spans = [own if span is head else span for span in run.spans]
            other.run.root = own if run.root else None
        other._recall()
        return other

    def _recall(self) -> None:
        """What is known of the run under this pass's sampling policy."""
        run, before = self.run, self.before
        if self.is_an_untraced_call:
            run.verdict = Verdict(True, NO_TRACE)  # one of `parts`, which is never sampled out
        elif before and run.trace_id:
            # A decision made on log records alone does not bind the spans.
            run.verdict = before.verdict if before.spans or not run.spans else None
        run.is_linked = self.sampling in self._kept_by
        self.missed = before is not None and before.missed

    def _name_of_part(self) -> bytes:
        """Spans are sent as they end, so a file that has grown since it was imported begins with the same one."""
        spans = self.run.spans
        first = min(spans, key=lambda span: span.end).span_id if spans else min(self.seen, default=b"")
        return first + len(self.seen).to_bytes(4)

    def _forward_scores(self) -> list[Fragment]:
        run, logs = self.run, len(self.run.logs)
        origins = {origin: parts for parts, origin in self._origins.items()}
        forwarded = Forwarding(run).take(origins, self._scored_logs)
        self.new[Signal.LOGS] -= logs - len(run.logs)
        return forwarded

    def _add(self, fragment: Fragment) -> None:
        """What is passed on, to be read again, is as it came, so that no edit applies twice."""
        run, edits, items = self.run, self._reader.edits, []
        for group in fragment.groups:
            # A run has one object for each origin, even if that is too large for the cache.
            parts = group.resource, group.scope
            resource = edits.resources[group.resource] if edits else group.resource
            origin = self._origins[parts] = self._origins.get(parts) or read_origin(resource, group.scope)
            items += [(each, origin, group) for each in group.items]
        if edits and fragment.signal is not Signal.LOGS:
            items = [(edits.item(fragment.signal, each), origin, group) for each, origin, group in items]
        match fragment.signal:
            case Signal.TRACES:
                spans = (self._read_span(item, origin) for item, origin, _ in items)
                new = [span for span in spans if self._is_new(span.span_id)]
                run.spans += new
                count = len(new)
            case Signal.LOGS:
                ids = history.content_ids(item for item, _, _ in items)
                count = sum(self._add_log(*each, id_) for each, id_ in zip(items, ids, strict=True))
            case Signal.METRICS:
                count = self._add_points(fragment, [Point(origin, item) for item, origin, _ in items])
            case _:
                assert_never(fragment.signal)
        self.new[fragment.signal] += count
        self.resent[fragment.signal] += len(items) - count

    def _add_log(self, item: bytes, origin: Origin, group: Group, id_: bytes) -> bool:
        """Returns whether it is new. Only its time shows a record to be a resend, and outside a trace only a call's."""
        edited = self._reader.edits.item(Signal.LOGS, item) if self._reader.edits else item
        log, is_traced = self._reader.log(edited, origin, id_), bool(self.run.trace_id)
        if is_traced and not log.time and id_ in self.seen:
            (id_,) = history.content_ids([id_ + len(self.seen).to_bytes(8)])
            log = self._reader.log(edited, origin, id_)
        if is_traced or (log.call and log.time):
            if not self._is_new(id_):
                return False
            self._other_ids.append(id_)
        if log.call and not is_traced:
            self._untraced_calls.append((log.call, Group(group.resource, group.scope, [item])))
        else:
            self.run.logs.append(log)
            if log.fields.layout.has_score:
                self._scored_logs[id(log)] = item
        return True

    def _add_points(self, fragment: Fragment, points: list[Point]) -> int:
        """Returns how many are new. A retry repeats its request, so one id serves for all, if they have a time."""
        if read_point(points[0].encoded).time:
            (id_,) = history.content_ids([history.encode(fragment)])
            if not self._is_new(id_):
                return 0
            self._other_ids.append(id_)
        self.run.points += points
        return len(points)

    def _is_new(self, id_: bytes) -> bool:
        if id_ in self.seen:
            return False
        self.seen.add(id_)
        return True

    def by_request(self) -> list[Run]:
        """For items outside any trace. Those of two requests have nothing to do with each other."""
        if self.run.points:
            return [self.run]  # each is redacted by itself in any case
        requests = groupby(self.run.logs, lambda log: self._requests[id(log)])
        return [replace(self.run, logs=list(logs)) for _, logs in requests]

    @property
    def is_an_untraced_call(self) -> bool:
        return bool(self.run.trace_id and self.run.logs and not self.run.logs[0].trace_id)

    @property
    def keep(self) -> bool:
        assert self.run.verdict
        return self.run.verdict.keep

    @property
    def was_dropped(self) -> bool:
        return self.before is not None and not self.before.verdict.keep

    @property
    def is_for_stages(self) -> bool:
        return (any(self.new.values()) or bool(self._kept_by and self.before)) and not self.task.redact_only

    @property
    def is_unfinished(self) -> bool:
        """Whether work goes on after the root's end, beneath a span that has not come yet."""
        return self.task.may_wait and self.run.root is not None and self._lacks_a_parent(self.run.root.end)

    @property
    def looks_whole(self) -> bool:
        """Whether nothing shows that more of the run is to come."""
        run, is_early = self.run, self.task.is_early
        if not run.trace_id or self.is_an_untraced_call:
            return True
        if run.root:
            return not (self._lacks_a_parent(run.root.end) or (is_early and run.root.parent_id))
        if self.had_root:
            return bool(run.spans) and not self._lacks_a_parent(0)
        if run.spans and not is_early:
            # A server's caller is in another process, though older SDKs do not say so.
            seen = self.seen
            inner = [*run.earlier, *(span.facts for span in run.spans if span.kind != SERVER_KIND)]
            return all(each.parent_id in seen for each in inner)
        # Log records of a trace that its application did not sample never get spans.
        return not (is_early or run.late or any(log.flags & SAMPLED for log in run.logs))

    def _lacks_a_parent(self, ending_after: int) -> bool:
        seen = self.seen
        return any(
            span.end > ending_after
            and span.parent_id not in seen
            and span.parent_id
            and not span.remote_parent
            for span in self.run.spans
        )

    @property
    def is_revived(self) -> bool:
        return self.was_dropped and self.keep

    @property
    def needs_parked(self) -> bool:
        is_wanted = self.is_revived or self.may_find_route or any(each.needs_parked for each in self.others)
        return is_wanted and self.task.has_parked and self.task.parked is None

    def outcome(self, personal: dict[str, Personal]) -> Outcome:
        run, everyone = self.run, [self, *self.others]
        if not (run.trace_id or self._other_ids):
            return Outcome(True, b"", b"")
        decision = self._decision(run.totals)
        decision.part = self.part
        decision.others = {other.sampling: other._decision(Totals()) for other in self.others}
        remembered = self.history.after(run, self._other_ids, personal)
        awaits_route = any(each.keep and each.routing and each.routing.awaited for each in everyone)
        keep = awaits_route or all(each.keep for each in everyone)
        return Outcome(keep, history.encode(decision), history.encode(remembered), awaits_route)

    def _decision(self, totals: Totals) -> Decision:
        run = self.run
        assert run.verdict
        before = self.before or Decision(run.verdict, totals, 0, first_at=run.now)
        spans, logged = before.spans + len(run.spans), before.logged_calls + len(run.records) - len(run.spans)
        decision = Decision(run.verdict, totals, spans, missed=self.missed, logged_calls=logged)
        decision.routing, decision.first_at = self.routing, before.first_at
        is_plain = run.root is not None and not any(each.facts.genai for each in run.spans)
        is_plain = is_plain and not any(facts.genai and facts.evidence != LOGGED for facts in run.earlier)
        decision.had_plain_root = self.keep and (is_plain or (before.had_plain_root and not self.is_revived))
        return decision
