"""Where one run is: open, decided, and with each exporter."""

import asyncio
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from collector_svc.exporters.deliveries import Deliveries
from collector_svc.inspect.run_view import RunView, Standing, conclusions_of
from collector_svc.inspect.wording import counted, duration, items, noun_of
from collector_svc.otlp.fragments import link_notices
from collector_svc.otlp.signals import Signal
from collector_svc.otlp.tenants import NAME_FORM, run_id, split_run_id
from collector_svc.pipeline.config import Route
from collector_svc.pipeline.history import Decision, Routing, decode_decision
from collector_svc.pipeline.work import DUPLICATE, REVIVED, SAMPLED_OUT, run_of_fragment
from collector_svc.processors.rules import OTHERWISE
from collector_svc.record.batches import KINDS, RUNS
from collector_svc.settings.errors import UserError
from collector_svc.store import lookup
from collector_svc.store.accounts import NOT_ROUTED, SIGNAL_MISSING
from collector_svc.store.dead_letters import STRANDED, UNPROCESSED
from collector_svc.store.store import Store

# Reasons that never hide a loss: the data was not meant to leave, or it can be found among the dead letters.
NOT_LOST = frozenset(
    {SAMPLED_OUT, REVIVED, DUPLICATE, NOT_ROUTED, SIGNAL_MISSING, STRANDED, "dead_letter", "crashes_worker"}
)

_SLICE_SECONDS = 0.005
_is_trace_id = re.compile(f"[0-9a-f]{{32}}(@{NAME_FORM})?").fullmatch


@dataclass(frozen=True)
class _Found:
    table: lookup.Table
    id: int
    exporter: str
    payload: str
    count: int


class RunFinder:
    def __init__(self, store: Store, deliveries: Deliveries, tenants: Callable[[], list[str]]) -> None:
        self._store = store
        self._deliveries = deliveries
        self._tenants = tenants
        self._since = lookup.exporters_since(store.database, list(store.outboxes), store.clock.now())
        self._searching = asyncio.Lock()

    def note_exporters(self) -> None:
        """Saved at each start and reload, so that an exporter is not said to have runs from before its time."""
        self._since = {name: self._configured_at(name) for name in self._store.outboxes}
        lookup.save_exporters_since(self._store.database, self._since)

    async def find(self, spelled: str) -> RunView:
        if not _is_trace_id(spelled):
            raise UserError("the running service finds a run only by all 32 hex digits of its trace id")
        store, (digits, tenant) = self._store, split_run_id(spelled)
        if not tenant and not self._is_known(digits):
            tenants = [each for each in self._tenants() if self._is_known(run_id(digits, each))]
            if len(tenants) > 1:
                raise UserError(
                    f"{len(tenants):,} tenants have such a run; name one, as in {run_id(digits, tenants[0])}"
                )
            tenant = "".join(tenants)
        trace_id, keys = bytes.fromhex(digits), self._keys_of(spelled := run_id(digits, tenant))
        async with self._searching:
            # Read before the search, so that all which this decision sent out is in the rows or has left.
            is_open = not set(keys).isdisjoint(store.assembler.keys())
            key, remembered = next(iter(store.decisions.recall(keys).items()), (keys[0], None))
            at = lookup.last_decided(store.database, key) or 0.0
            found = await self._search(trace_id, tenant)
        decided = decode_decision(remembered.decision) if remembered else None
        view, routes = RunView(spelled), {route.exporter: route for route in store.routes}
        for name in dict.fromkeys([*routes, *(each.exporter for each in found)]):
            if name != UNPROCESSED and (rows := [each for each in found if each.exporter == name]):
                view.exporters += self._held(name, tenant, rows)
            elif name in routes and decided:
                view.exporters.append(self._not_held(routes[name], decided, at))
        if remembered and decided:
            view.conclusions = conclusions_of(decided)
            view.conclusions.has_second_chance = bool(
                remembered.parked and store.intake.parked(remembered.parked)
            )
        view.remarks = [("state", each) for each in self._states(at if decided else None, is_open, found)]
        if not view.remarks:
            raise UserError(
                f"the running service knows no run {spelled}: none of it has arrived, or its decision is older "
                f"than service.runs.decision_window, which is {duration(store.assembler.settings.decision_window)}"
            )
        return view

    def _configured_at(self, exporter: str) -> float:
        return self._since.get(exporter, self._store.clock.now())

    def _keys_of(self, id_: str) -> list[int]:
        return list(map(self._store.intake.key_of, link_notices(id_, [])))

    def _is_known(self, id_: str) -> bool:
        return any(
            key in self._store.assembler or lookup.last_decided(self._store.database, key)
            for key in self._keys_of(id_)
        )

    def _states(self, decided_at: float | None, is_open: bool, found: list[_Found]) -> Iterator[str]:
        settings = self._store.assembler.settings
        if decided_at is not None:
            late = "; later data is open, and is not counted below" if is_open else ""
            yield f"decided {duration(self._store.clock.now() - decided_at)} ago{late}"
        elif is_open:
            yield (
                f"open, so no exporter has it yet. A run is decided {duration(settings.root_grace)} after its root "
                "arrives. If the root is missing, or the parent of a span that ended after the root, it is decided "
                f"once it has been quiet for {duration(settings.idle_timeout)}"
            )
        elif any(each.exporter != UNPROCESSED for each in found):
            yield "decided, too long ago for the reason to be remembered"
        if ids := " ".join(str(each.id) for each in found if each.exporter == UNPROCESSED):
            yield f"set aside, since it kept killing a worker; see `collector-svc dead-letters retry {ids}`"

    async def _search(self, trace_id: bytes, tenant: str) -> list[_Found]:
        """Data that moves gets a higher id, so reading on until neither table has more cannot miss it."""
        database, found = self._store.database, []
        last: dict[lookup.Table, int] = {"outbox": 0, "dead_letters": 0}
        pause_at, has_paused = time.monotonic() + _SLICE_SECONDS, True
        while has_paused:
            has_paused = False
            for table in last:
                for row in lookup.rows_after(database, table, last[table]):
                    last[table] = row.id
                    if row.tenant in ("", tenant) and (count := _count_in(row, trace_id, tenant)):
                        found.append(_Found(table, row.id, row.exporter, row.payload, count))
                    if time.monotonic() > pause_at:
                        await asyncio.sleep(_SLICE_SECONDS)
                        pause_at, has_paused = time.monotonic() + _SLICE_SECONDS, True
        return [each for each in found if lookup.has_row(database, each.table, each.id)]

    def _held(self, exporter: str, tenant: str, rows: list[_Found]) -> list[Standing]:
        standings = []
        if waiting := [each for each in rows if each.table == "outbox"]:
            detail, fault = _items_in(waiting), self._deliveries.last_fault(exporter, tenant)
            if fault and self._deliveries.is_failing(exporter, tenant):
                _, failure, _, at = fault
                detail += f"; last fault {duration(time.monotonic() - at)} ago: {failure}"
            standings.append(Standing(exporter, "waiting", detail))
        if dead := [each for each in rows if each.table == "dead_letters"]:
            ids = " ".join(str(each.id) for each in dead[:20])
            detail = f"{_items_in(dead)}; see `collector-svc dead-letters show {ids}`"
            standings.append(Standing(exporter, "dead letter", detail))
        return standings

    def _not_held(self, route: Route, decided: Decision, at: float) -> Standing:
        name, decided = route.exporter, decided.under(route.sampling)
        if route.judged_share:
            return Standing(
                name,
                "not waiting",
                f"judged already, or not among the {100 * route.judged_share:g}% that it takes",
            )
        if at < self._configured_at(name):
            return Standing(name, "not sent", "it was configured after the run was decided")
        if name in decided.declined_by:
            return Standing(name, "not sent", _why_declined(route, decided, self._store.routes))
        if not decided.verdict.keep:
            summary = "; it gets the run's summary alone" if RUNS in route.payloads else ""
            return Standing(name, "not sent", f"sampled out{summary}")
        if decided.spans and Signal.TRACES not in route.payloads:
            taken = " and ".join(sorted(map(noun_of, route.payloads)))
            return Standing(name, "not sent", f"it takes only {taken}; none of this run's is waiting")
        if route.genai_only and decided.spans and not decided.totals.genai:
            return Standing(name, "not sent", "it takes only GenAI spans, and the run has none")
        # Nothing records which run a lost item belonged to, so any loss leaves a doubt.
        undelivered = lookup.lifetime_counts(self._store.database, name)
        doubts = []
        if (
            decided.first_at
            and time.time() - decided.first_at > self._store.clock.now() - self._configured_at(name)
        ):
            doubts.append("but only what came after it was configured")
        if lost := {reason: count for reason, count in undelivered.items() if reason not in NOT_LOST}:
            total = counted(sum(lost.values()), "items")
            doubts.append(f"unless it was among the {total} that this exporter has lost ({', '.join(lost)})")
        if SIGNAL_MISSING in undelivered:
            doubts.append("but for any signal that the backend lacks")
        return Standing(name, "delivered", "; ".join(doubts))


def _why_declined(route: Route, decided: Decision, routes: list[Route]) -> str:
    routing = decided.routing or Routing()
    if route.exporter in routing.awaited:
        keys = " or ".join(sorted(set(routing.missing_keys.values()))) or "a value that a rule reads"
        return f"the run is not whole and lacks {keys}; it can still leave when its rest comes"
    if hidden := [
        key for name, key in routing.hidden_keys.items() if route.when == OTHERWISE or name == route.exporter
    ]:
        return f"{hidden[0] or 'a value that a rule reads'} came already redacted, so no rule can compare it"
    if route.when == OTHERWISE:
        ruled = [each.exporter for each in routes if each.when and each.exporter not in decided.declined_by]
        if ruled:
            return f"the `when` rule of {', '.join(ruled)} chose the run"
        return "another exporter's `when` rule failed on the run, or chose it and has since been removed"
    causes = ["its `when` rule did not choose the run"]
    if key := routing.missing_keys.get(route.exporter):
        causes.append(f"it found no {key}")
        if "run.attributes" in (route.when or ""):
            causes.append("run.attributes are the root's alone, and run.all_attributes are any span's")
    if not decided.totals.root_id:
        causes.append("the root span has not arrived")
    return "; ".join(causes)


def _count_in(row: lookup.Row, trace_id: bytes, tenant: str) -> int:
    if row.exporter == UNPROCESSED:
        return row.count if run_of_fragment(row.data) == run_id(trace_id.hex(), tenant) else 0
    # Searching the bytes rules out most batches. The rest are parsed, since a link holds a trace id too.
    if trace_id not in row.data and trace_id.hex().encode() not in row.data:
        return 0
    return KINDS[row.payload].trace_ids(row.data).count(trace_id.hex())


def _items_in(rows: list[_Found]) -> str:
    return items(sum((Counter({each.payload: each.count}) for each in rows), Counter[str]()))
