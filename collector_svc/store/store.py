"""The steps of a span's life in the store. Each method that changes something is one atomic step.

The caller opens the transaction and gives the time, so the service, the `process` command and the
tests all drive the same code.
"""

import hashlib
import itertools
from collections.abc import Container
from dataclasses import dataclass, field
from operator import attrgetter

import msgspec

from collector_svc.metrics.meter import FAMILIES
from collector_svc.metrics.registry import Registry
from collector_svc.otlp.envelope import count_items
from collector_svc.otlp.fragments import Fragment, Received, link_notices
from collector_svc.otlp.signals import Signal
from collector_svc.pipeline.assembly import EARLY_CAUSES, SHUTDOWN, Assembler, OpenRun, StoredFragment
from collector_svc.pipeline.config import Route
from collector_svc.pipeline.work import REVIVED, Job, Outcome, Result, Task
from collector_svc.record.batches import RUNS, Redacted
from collector_svc.record.items import without_records
from collector_svc.store import accounts
from collector_svc.store.accounts import Accounts
from collector_svc.store.cipher import Unreadable
from collector_svc.store.clock import StoreClock
from collector_svc.store.crash_journal import REDACT_ONLY_AT
from collector_svc.store.database import IN_LIST, Database
from collector_svc.store.dead_letters import STRANDED, DeadLetters
from collector_svc.store.decisions import Decisions, Remembered, Responses
from collector_svc.store.intake import INTAKE, Intake
from collector_svc.store.limits import Limits
from collector_svc.store.outbox import Outbox
from collector_svc.store.receipts import Receipts
from collector_svc.store.repair import expire_damaged_files, recount
from collector_svc.store.room import WAITING_SHARE, Room

DECISIONS = FAMILIES["collector_decisions_total"]
DEAD_LETTERS_EVICTED = FAMILIES["collector_dead_letters_evicted_total"]
POINTS_UNWANTED = FAMILIES["collector_data_points_unwanted_total"]

_EXPIRED_AT_ONCE = 2000
_MAX_REVIVED_SIZES = 4  # times `runs.max_size`


@dataclass(frozen=True)
class Destination:
    route: Route
    max_size: int | None = None  # None: an equal part of the outboxes' share, and any spare room
    drop_oldest: bool = False


@dataclass
class Dispatched:
    """A job, and what is needed to record its result."""

    runs: list[OpenRun]
    job: Job
    remembered: dict[int, Remembered]
    damaged: list[OpenRun] = field(default_factory=list)  # with no fragment that can be read
    unreadable: list[StoredFragment] = field(default_factory=list)  # of the other runs

    def to_repeat(self, result: Result) -> list[OpenRun]:
        """Runs that need their parked fragments, since those are to leave after all."""
        open_ = {self.runs[at] for at in result.unfinished}
        runs = [
            run for run, done in zip(self.runs, result.outcomes, strict=True) if not done and run not in open_
        ]
        for run in runs:
            run.needs_parked = True
        return runs


class Store:
    def __init__(
        self,
        database: Database,
        assembler: Assembler,
        limits: Limits,
        destinations: list[Destination],
        registry: Registry,
    ) -> None:
        self.database = database
        self.assembler = assembler
        self.limits = limits
        self.routes: list[Route] = []
        self.outboxes: dict[str, Outbox] = {}
        self.registry = registry
        # The same for as long as the store remembers its runs, whose counts so far each summary repeats.
        self.instance_id = hashlib.blake2b(b"instance", key=database.index_key, digest_size=8).hexdigest()
        self.accounts = Accounts(database, registry)
        self.intake = Intake(database)
        self.decisions = Decisions(database)
        self.responses = Responses(database)
        self.dead_letters = DeadLetters(database, self.accounts)
        self.clock = StoreClock(database)
        self.receipts: Receipts | None = None  # the service keeps them
        self.room = Room(limits, assembler)
        self.use(destinations)

    def use(self, destinations: list[Destination]) -> None:
        """Reads only. What waits for an exporter that is not among them stays until `make_dead_letters`."""
        known = self._all_pending()
        share, outboxes = self.limits.outboxes // max(len(destinations), 1), {}
        for each in destinations:
            name = each.route.exporter
            outbox = outboxes[name] = self.outboxes.get(name) or Outbox(
                self.database, self.accounts, name, 0, False
            )
            outbox.share, outbox.drop_oldest = each.max_size or share, each.drop_oldest
            outbox.may_borrow = not (each.max_size or each.drop_oldest)
        self.routes, self.outboxes = [each.route for each in destinations], outboxes
        self.room.outboxes = list(outboxes.values())
        if known:
            self._count_recovered(known)

    def recover(self, now: float) -> None:
        """Reads only, so that a service on a full disk can still start and drain."""
        unfinished = list(self.intake.unfinished())
        decided = self.decisions.decided([key for key, _, _ in unfinished])
        for key, stored, received in unfinished:
            self.assembler.add(key, stored, now, key in decided, received)
        self._count_recovered()

    def _count_recovered(self, but: Container[tuple[str, str]] = ()) -> None:
        for (exporter, payload), count in self._all_pending().items():
            if (exporter, payload) not in but:
                self.registry.add(accounts.RECOVERED[payload], (exporter,), count)

    def note_start(self) -> None:
        """After a repair, whatever the store should hold and does not is counted as lost."""
        self.clock.save()
        losses = recount(self.database)
        if self.receipts:
            losses += self.receipts.missing(self._all_pending())
            self.database.once_after_commit(self.write_receipts)
        for (holder, payload), lost in losses.items():
            wanting = [route.exporter for route in self.routes if payload in route.payloads]
            for exporter in wanting if holder == INTAKE else [holder]:
                self.accounts.count(accounts.RECOVERED, payload, exporter, lost)
                self.accounts.record_undelivered(exporter, payload, "store_damaged", lost)

    def write_receipts(self) -> None:
        if self.receipts:
            self.receipts.write(self._all_pending())

    def _all_pending(self) -> dict[tuple[str, str], int]:
        """An outbox may still hold a payload that its exporter has ceased to take."""
        return {
            (route.exporter, str(payload)): self.pending(route, payload)
            for route in self.routes
            for payload in route.payloads.union(+self.outboxes[route.exporter].pending)
        }

    def has_removed_exporters(self) -> bool:
        """Whether anything waits for an exporter that is no longer configured."""
        waiting = self.database.reader.execute("SELECT DISTINCT exporter FROM outbox").fetchall()
        return any(exporter not in self.outboxes for (exporter,) in waiting)

    def make_dead_letters(self, at_start: bool) -> None:
        """Of what waits for those exporters."""
        query = "SELECT exporter, payload, sum(count), json_group_array(id) FROM outbox GROUP BY 1, 2"
        for exporter, payload, count, ids in self.database.writer.execute(query).fetchall():
            if exporter not in self.outboxes:
                self.dead_letters.copy_from_outbox(msgspec.json.decode(ids))
                self.database.writer.execute(f"DELETE FROM outbox WHERE id {IN_LIST}", (ids,))
                self.database.count_held(exporter, payload, -count)
                self.accounts.count(accounts.RECOVERED, payload, exporter, count * at_start)
                self.accounts.record_undelivered(exporter, payload, STRANDED, count)

    def pending(self, route: Route, payload: str) -> int:
        undecided = self.assembler.items[payload] if payload in route.payloads else 0
        return self.outboxes[route.exporter].pending[payload] + undecided

    def accept(self, received: Received, transport: str, now: float) -> None:
        self.accounts.count(accounts.RECEIVED, received.signal, transport, received.accepted)
        # Spans and log records count towards spend even if nobody is sent them. Metrics have no such use.
        if received.signal is Signal.METRICS and not any(Signal.METRICS in r.payloads for r in self.routes):
            self.database.after_commit(lambda: self.registry.add(POINTS_UNWANTED, amount=received.accepted))
            return
        self.take_in(received.fragments, now)
        self._note_receipt(received.signal, received.accepted)

    def accept_summaries(self, batches: list[Redacted], transport: str, now: float) -> None:
        """Those of other instances. They have been redacted, so they go straight to the outboxes."""
        if not (count := sum(batch.count for batch in batches)):
            return
        self.accounts.count(accounts.RECEIVED, RUNS, transport, count)
        for route in self.routes:
            if route.takes_received_summaries:
                self.outboxes[route.exporter].add(batches, now)
            elif RUNS in route.payloads:
                self.accounts.record_undelivered(route.exporter, RUNS, accounts.NOT_ROUTED, count)
        self._note_receipt(RUNS, count)

    def _note_receipt(self, payload: str, count: int) -> None:
        if self.receipts:
            self.receipts.count(payload, count)
            self.database.once_after_commit(self.write_receipts)

    def take_in(self, fragments: list[Fragment], now: float) -> None:
        added = self.intake.add(fragments, now)
        self._count_held([stored for _, stored in added], +1)
        decided = self.decisions.decided([key for key, _ in added])

        def open_runs() -> None:
            for key, stored in added:
                self.assembler.add(key, stored, now, key in decided)

        self.database.after_commit(open_runs)

    def _count_held(self, fragments: list[StoredFragment], sign: int) -> None:
        for signal, alike in itertools.groupby(fragments, attrgetter("signal")):
            self.database.count_held(INTAKE, signal, sign * sum(each.items for each in alike))

    def advance(self, now: float) -> None:
        self.assembler.advance(now)
        self.decide_early()

    def decide_early(self) -> None:
        size, memory = self.limits.intake * WAITING_SHARE, self.limits.open_runs_in_memory * WAITING_SHARE
        self.assembler.decide_early(int(size), int(memory))

    def dispatch(self, runs: list[OpenRun], now: float) -> Dispatched:
        """Reads only."""
        remembered = self.decisions.recall(run.key for run in runs)
        sealed = self.intake.read([stored.id for run in runs for stored in run.fragments])
        unseal = self.database.cipher.open
        settings = self.assembler.settings
        job = Job([], now, self.decisions.deployments, settings.second_chance >= settings.idle_timeout)
        dispatched = Dispatched([], job, remembered)
        for run in runs:
            task, unreadable = Task([]), []
            for stored in run.fragments:
                try:
                    task.fragments.append(unseal(sealed[stored.id]))
                except (Unreadable, KeyError):
                    unreadable.append(stored)
            if not task.fragments:
                dispatched.damaged.append(run)
                continue
            dispatched.unreadable += unreadable
            task.redact_only = run.crashes >= REDACT_ONLY_AT
            task.is_early = run.cause in EARLY_CAUSES
            task.is_stopping = run.cause == SHUTDOWN and settings.at_shutdown == "wait"
            if before := remembered.get(run.key):
                self._add_earlier(task, run, before)
            else:
                task.may_wait = self.assembler.may_wait(run)
            dispatched.runs.append(run)
            dispatched.job.tasks.append(task)
        return dispatched

    def _add_earlier(self, task: Task, run: OpenRun, before: Remembered) -> None:
        task.decision, task.history = before.decision, before.history
        parked = self.intake.parked(before.parked) if before.parked else None
        largest = min(_MAX_REVIVED_SIZES * self.assembler.settings.max_size, self.limits.largest_revival)
        if parked is None or parked[1] > largest:
            return
        task.has_parked = True
        if run.needs_parked:
            sealed = self.intake.read(parked[0])
            try:
                task.parked = [self.database.cipher.open(sealed[id_]) for id_ in parked[0]]
            except (Unreadable, KeyError):
                task.has_parked = False

    def claim(self, dispatched: Dispatched, result: Result) -> bool:
        """False if another worker has counted the same deployment or billed the same response.

        The job must then be done again, and it has been given what the store knows.
        """
        job, current = dispatched.job, self.decisions.deployments
        conflicts = self.responses.conflicts(result.billed)
        if conflicts or any(current.get(each) != job.deployments.get(each) for each in result.claimed):
            job.deployments, job.billed = current, job.billed | conflicts
            return False
        result.billed = {key: claim for key, claim in result.billed.items() if claim >= 0}
        self.responses.claim(result.billed)
        if result.claimed:
            self.decisions.claim(result.claimed)
        return True

    def record(self, dispatched: Dispatched, result: Result, now: float) -> None:
        """Moves runs from intake to the outboxes and remembers their decisions, all or nothing."""
        done = [
            (run, task, outcome)
            for run, task, outcome in zip(dispatched.runs, dispatched.job.tasks, result.outcomes, strict=True)
            if outcome
        ]
        self._remember(done, dispatched.remembered, now)
        if result.claimed:
            self.decisions.save_deployments()
        if result.billed or result.calls:
            self.responses.save(result.billed, result.calls, now)
            self.database.once_after_commit(
                lambda: self.assembler.wake(self.intake.keys_of_sought(result.calls))
            )
        if result.forwarded or result.linked:
            self._pass_on(result, now)
        finished = [stored for run, _, _ in done for stored in run.fragments]
        if result.routes != self.routes:
            self._count_for_added(result.routes, finished)
        for route in result.routes:
            batches = [
                each for each in result.batches.get(route.stream, ()) if each.payload in route.payloads
            ]
            if route.exporter in self.outboxes:
                self.outboxes[route.exporter].add(batches, now)
            else:  # a reload removed it while a worker had the runs
                for batch in batches:
                    self.dead_letters.add(route.exporter, batch, STRANDED, now)
                    self.accounts.record_undelivered(route.exporter, batch.payload, STRANDED, batch.count)
            for (sampling, signal, outcome), count in result.tally.items():
                if signal in route.payloads and sampling == route.sampling:
                    self.accounts.record_undelivered(route.exporter, signal, outcome, count)
        for (exporter, payload), count in result.withheld.items():
            self.accounts.record_undelivered(exporter, payload, accounts.NOT_ROUTED, count)
        for (exporter, payload), count in result.released.items():
            self.accounts.record_undelivered(exporter, payload, REVIVED, count)
        self.abandon(dispatched.damaged, "store_damaged")
        self._count_held(finished, -1)
        if dispatched.unreadable:
            self.count_undelivered(
                [each for each in dispatched.unreadable if each in finished], "store_damaged"
            )

        def finish() -> None:
            for run, task, _ in done:
                self.assembler.finish(run)
                self.registry.add(DECISIONS, ("late" if task.decision else run.cause,))
            for at in result.unfinished:
                self.assembler.leave_open(dispatched.runs[at], now)
            self.registry.merge(result.readings)

        self.database.after_commit(finish)

    def _count_for_added(self, served: list[Route], finished: list[StoredFragment]) -> None:
        """A reload has added these exporters, or their signals, while a worker had the runs."""
        had = {(route.exporter, payload) for route in served for payload in route.payloads}
        for route, stored in itertools.product(self.routes, finished):
            if stored.signal in route.payloads and (route.exporter, stored.signal) not in had:
                self.accounts.record_undelivered(
                    route.exporter, stored.signal, accounts.NOT_ROUTED, stored.items
                )

    def _pass_on(self, result: Result, now: float) -> None:
        """Gives other runs their scores, and tells those that can still be had of the links to them."""
        notices = {
            self.intake.key_of(notice): notice
            for run_id, policies in result.linked.items()
            for notice in link_notices(run_id, list(dict.fromkeys(policies)))
        }
        parked = self.decisions.with_parked(notices)
        wanted = [notice for key, notice in notices.items() if key in parked or key in self.assembler]
        self.take_in(result.forwarded + wanted, now)
        if result.copied:
            self.accounts.count(accounts.RECEIVED, Signal.LOGS, "forwarded", result.copied)
            self._note_receipt(Signal.LOGS, result.copied)

    def _remember(
        self, done: list[tuple[OpenRun, Task, Outcome]], before: dict[int, Remembered], now: float
    ) -> None:
        decided, parking, deleted = [], [], []
        for run, task, outcome in done:
            parked = before[run.key].parked if run.key in before else []
            # A dropped run comes back whole or not at all, but any part of a kept one is worth its route.
            is_whole = (task.has_parked or not task.decision) and self.intake.is_parked(parked)
            if outcome.awaits_route if outcome.keep else (is_whole and self.assembler.settings.second_chance):
                parking.append((run, outcome, parked))
                continue
            deleted += [stored.id for stored in run.fragments]
            if parked:
                self.intake.unpark(parked)
            if outcome.decision:
                decided.append((run.key, outcome, list[int]()))
        ids = self.intake.park(
            [(run.fragments, parked, outcome.keep) for run, outcome, parked in parking], now
        )
        decided += [(run.key, outcome, [id_]) for (run, outcome, _), id_ in zip(parking, ids, strict=True)]
        self.intake.delete(deleted)
        self.decisions.record(decided, [run.key for run, task, _ in done if task.decision], now)

    def abandon(self, runs: list[OpenRun], reason: str) -> None:
        """Gives up on runs that were taken from the assembler."""
        for run in runs:
            self.remove(run)
            self.count_undelivered(run.fragments, reason)

    def remove(self, run: OpenRun) -> None:
        self.intake.delete([stored.id for stored in run.fragments])
        self._count_held(run.fragments, -1)
        self.database.after_commit(lambda: self.assembler.finish(run))

    def set_aside(self, run: OpenRun, now: float) -> None:
        """For a run that keeps killing the service. It can be retried until `limits.raw_age`."""
        self.dead_letters.take_fragments(run.fragments, "crashes_worker", now)
        self.abandon([run], "crashes_worker")
        self.trim_dead_letters()

    def count_undelivered(self, fragments: list[StoredFragment], reason: str) -> None:
        for route, signal in itertools.product(self.routes, Signal):
            if signal in route.payloads:
                count = sum(stored.items for stored in fragments if stored.signal is signal)
                self.accounts.record_undelivered(route.exporter, signal, reason, count)

    def clean_up(self, now: float, disk_is_full: bool = False) -> bool:
        """Deletes some of what is too old or over its share. True if there is more to do."""
        runs, limits = self.assembler.settings, self.limits
        spare = min(limits.intake - self.assembler.size, limits.in_transit - self.room.in_transit())
        # A kept run that awaits its route has not been delivered, so it stays for longer than a dropped one.
        room = 0 if disk_is_full else spare - self.intake.parked_sizes[True]
        awaited = min(runs.decision_window, limits.raw_age)
        expired = (
            self.intake.expire_parked(
                True, now - awaited, min(max(spare, 0), limits.intake // 2), _EXPIRED_AT_ONCE
            ),
            self.intake.expire_parked(False, now - runs.second_chance, max(room, 0), _EXPIRED_AT_ONCE),
            self.decisions.expire("histories", now - runs.resend_window, limits.histories, _EXPIRED_AT_ONCE),
            self.decisions.expire(
                "decisions", now - runs.decision_window, limits.decisions, _EXPIRED_AT_ONCE
            ),
        )
        self.responses.expire(now - runs.decision_window, limits.responses)
        for outbox in self.outboxes.values():
            outbox.trim()
            if outbox.size < self.room.limit_of(outbox):
                retried = self.dead_letters.take_retries(outbox.exporter)
                if not any(each.with_records for each in self.routes if each.exporter == outbox.exporter):
                    retried = list(map(without_records, retried))  # they may have been an archive's
                outbox.add(retried, now)
                for batch in retried:
                    self.accounts.count(accounts.RECOVERED, batch.payload, outbox.exporter, batch.count)
        for fragment in self.dead_letters.take_unprocessed():
            self.take_in([fragment], now)
            for route in self.routes:
                if fragment.signal in route.payloads:
                    count = count_items(fragment.groups)
                    self.accounts.count(accounts.RECOVERED, fragment.signal, route.exporter, count)
        return _EXPIRED_AT_ONCE in expired

    def note_time(self, now: float) -> None:
        """Saves the clock, and deletes the unredacted copies that were kept aside and are too old."""
        self.clock.save()
        self.dead_letters.expire_unprocessed(now - self.limits.raw_age)
        expire_damaged_files(self.database, now, self.limits.raw_age)

    def take_expired(self, now: float) -> list[OpenRun]:
        """Runs to abandon. One that is merely old, after a long stop, is processed like any other."""
        return [] if self.room.may_decide() else self.assembler.take_older(now - self.limits.raw_age)

    def trim_dead_letters(self) -> None:
        if evicted := self.dead_letters.trim(self.limits.dead_letters, self.limits.in_transit):
            self.database.after_commit(lambda: self.registry.add(DEAD_LETTERS_EVICTED, amount=evicted))
