"""Whether the store has room for more, and for whom.

A tenant may hold as much of anything as is still free of it. So one that floods the service, or whose backend is down,
is refused when it has half, and however many there are like it, some room is left for the others.
"""

from collector_svc.otlp.signals import Signal
from collector_svc.pipeline.assembly import Assembler
from collector_svc.record.batches import RUNS, SCORES
from collector_svc.store.limits import Limits
from collector_svc.store.outbox import Lane, Outbox

# Early decisions start at this share of a limit, which leaves room for the runs that are due.
WAITING_SHARE = 0.6


class Room:
    def __init__(self, limits: Limits, assembler: Assembler) -> None:
        self._limits, self._open = limits, assembler
        self.outboxes: list[Outbox] = []

    def in_transit(self) -> int:
        return self._open.size + sum(outbox.size for outbox in self.outboxes)

    def limit_of(self, outbox: Outbox) -> int:
        if not outbox.may_borrow:
            return outbox.share
        used = sum(
            each.size if each.may_borrow else each.share for each in self.outboxes if each is not outbox
        )
        # Open runs count twice, since they may grow on their way into the outbox.
        return max(outbox.share, self._limits.in_transit - self._limits.headroom - used - 2 * self._open.size)

    def is_full(self, outbox: Outbox) -> bool:
        """Whether it stops new requests that have no tenant."""
        return outbox.size >= outbox.share and not outbox.drop_oldest and outbox.size >= self.limit_of(outbox)

    def stops_anyone(self, outbox: Outbox, lane: Lane) -> bool:
        tenants = outbox.sizes if lane is None else [lane]
        return self.is_full(outbox) or any(tenant and self._stops(outbox, tenant) for tenant in tenants)

    def refusal(self, signal: Signal | None = None, tenant: str = "") -> str | None:
        """Why no more can be accepted just now."""
        limits, runs = self._limits, self._open
        for outbox in self.outboxes:
            if self._stops(outbox, tenant) and not self._lets_in(outbox, signal, tenant):
                return "tenant_backlog_full" if tenant else "outbox_full"
        if runs.size >= limits.intake:
            return "intake_full"
        if runs.memory >= limits.open_runs_in_memory:
            return "memory_full"
        # Before early decisions start, since those would cut the other tenants' runs short.
        if tenant in runs.sizes and (
            runs.sizes[tenant] >= limits.intake * WAITING_SHARE - runs.size
            or runs.memories[tenant] >= limits.open_runs_in_memory * WAITING_SHARE - runs.memory
        ):
            return "tenant_over_share"
        return None

    def may_decide(self) -> bool:
        """A full outbox stops new requests. What was acknowledged still moves on, into the room it frees."""
        is_blocked = any(self.is_full(outbox) and not outbox.wanted for outbox in self.outboxes)
        return not is_blocked or self.in_transit() < self._limits.in_transit

    def _stops(self, outbox: Outbox, tenant: str) -> bool:
        if not tenant:
            return self.is_full(outbox)
        if tenant not in outbox.sizes or outbox.drop_oldest:
            return False
        return outbox.sizes[tenant] + self._open.sizes[tenant] >= self.limit_of(outbox) - outbox.size

    def _lets_in(self, full: Outbox, signal: Signal | None, tenant: str) -> bool:
        # Only traces can show that a backend which refuses another signal merely lacks it. But they make these two.
        waiting = full.pending_in(tenant or None)
        if signal is Signal.TRACES and not (waiting[Signal.TRACES] or waiting[RUNS] or waiting[SCORES]):
            return True
        is_wanted = any(
            (lane, payload) in full.wanted for lane in (None, tenant) for payload in (signal, RUNS, SCORES)
        )
        return (
            is_wanted
            and (self._open.sizes[tenant] if tenant else self._open.size) < self._limits.headroom // 4
        )
