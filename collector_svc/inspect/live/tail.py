"""Hands decided runs to those who follow them. A reader that falls behind misses runs, and is told so."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from collector_svc.inspect.live.messages import Following, Missed, TailedRun, TailReply
from collector_svc.inspect.run_view import conclusions_of
from collector_svc.otlp.signals import Signal
from collector_svc.otlp.tenants import run_id
from collector_svc.pipeline.history import decode_decision
from collector_svc.pipeline.work import Job, Outcome, Result, Task, run_of_fragment
from collector_svc.record.batches import OtlpKind, Redacted
from collector_svc.settings.errors import UserError
from collector_svc.settings.validation import unknown_name

logger = logging.getLogger(__name__)

MAX_FOLLOWERS = 8  # fewer than the requests, so that `status` is still answered
MAX_QUEUED_RUNS = 1000
_LONGEST_TEXT = 120

_Pass = tuple[str, Task, Outcome]


class Follower:
    def __init__(self, exporter: str | None) -> None:
        self.exporter = exporter
        self._queue: list[TailReply] = [Following()]
        self._missed = 0
        self._news = asyncio.Event()
        self._news.set()

    @property
    def room(self) -> int:
        return 0 if self._missed else MAX_QUEUED_RUNS - len(self._queue)

    def add(self, runs: list[TailedRun], missed: int) -> None:
        self._queue += runs
        self._missed += missed
        self._news.set()

    async def take(self) -> list[TailReply]:
        await self._news.wait()
        self._news.clear()
        taken = [*self._queue, Missed(self._missed)] if self._missed else self._queue
        self._queue, self._missed = [], 0
        return taken


class Tails:
    def __init__(self, exporters: list[str]) -> None:
        self.exporters = exporters
        self._followers: list[Follower] = []

    @contextmanager
    def follow(self, exporter: str | None) -> Iterator[Follower]:
        if exporter is not None and exporter not in self.exporters:
            raise UserError(f"--exporter: {unknown_name('exporter', exporter, self.exporters)}")
        if len(self._followers) >= MAX_FOLLOWERS:
            raise UserError(f"{MAX_FOLLOWERS} tails are open already; close one")
        follower = Follower(exporter)
        self._followers.append(follower)
        try:
            yield follower
        finally:
            self._followers.remove(follower)

    def publish(self, job: Job, result: Result) -> None:
        """Called once the result is on disk. It never waits and never raises."""
        if not self._followers:
            return
        try:
            if passes := list(_changed_runs(job, result)):
                for exporter in {each.exporter for each in self._followers}:
                    self._publish_to(exporter, passes, result, job.now)
        except Exception as error:
            logger.error("Runs could not be shown to tail: %s", type(error).__name__)
            for follower in self._followers:
                follower.add([], len(job.tasks))

    def _publish_to(self, exporter: str | None, passes: list[_Pass], result: Result, now: float) -> None:
        followers = [each for each in self._followers if each.exporter == exporter]
        wanted = passes[: max((each.room for each in followers), default=0)]
        shown = [
            route
            for route in result.routes
            if exporter in (None, route.exporter) and Signal.TRACES in route.payloads
        ]
        tops: dict[str, tuple[Any, Any]] = {}
        # Exporters may share a stream, which is then read once.
        if wanted:
            for stream in reversed(dict.fromkeys(route.stream for route in shown)):
                tops |= _top_spans(result.batches.get(stream, []))
        runs = [_tailed(each, tops, self.exporters, now) for each in wanted]
        for follower in followers:
            fitting = runs[: follower.room]
            follower.add(fitting, len(passes) - len(fitting))


def _changed_runs(job: Job, result: Result) -> Iterator[_Pass]:
    """Not resends, and not data outside any trace."""
    for task, outcome in zip(job.tasks, result.outcomes, strict=True):
        if not outcome or outcome.decision == task.decision:
            continue
        if id_ := run_of_fragment(task.fragments[0]):
            yield id_, task, outcome


def _top_spans(batches: list[Redacted]) -> dict[str, tuple[Any, Any]]:
    """By run, with its resource: the root, or else the earliest span."""
    tops: dict[str, tuple[Any, Any]] = {}
    ranks: dict[str, tuple[bool, int]] = {}
    for batch in batches:
        if batch.payload == Signal.TRACES:
            for span, resource in OtlpKind(Signal.TRACES).traced_items(batch.data):
                id_ = run_id(span.trace_id.hex(), batch.tenant)
                rank = bool(span.parent_span_id), span.start_time_unix_nano
                if id_ not in ranks or rank < ranks[id_]:
                    ranks[id_], tops[id_] = rank, (span, resource)
    return tops


def _tailed(done: _Pass, tops: dict[str, tuple[Any, Any]], exporters: list[str], now: float) -> TailedRun:
    id_, task, outcome = done
    decision = decode_decision(outcome.decision)
    is_kept, run = decision.verdict.keep, TailedRun(id_, now, conclusions_of(decision), "first")
    if task.decision:
        run.change = "revived" if is_kept and not decode_decision(task.decision).verdict.keep else "late"
    if is_kept and decision.declined_by:
        run.exporters = [each for each in exporters if each not in decision.declined_by]
    if is_kept and id_ in tops:
        span, resource = tops[id_]
        services = (pair.value.string_value for pair in resource.attributes if pair.key == "service.name")
        run.conclusions.name = span.name[:_LONGEST_TEXT]
        run.conclusions.service = next(services, "")[:_LONGEST_TEXT]
    return run
