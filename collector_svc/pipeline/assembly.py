"""Tracks which stored fragments make up each open run, and says when a run is due.

It holds no span data, so an open run costs the same little memory whatever its size.
"""

from collections import Counter, OrderedDict, deque
from typing import Annotated, Literal

import msgspec
from pydantic import Field

from collector_svc.otlp.fragments import Root
from collector_svc.otlp.signals import Signal
from collector_svc.settings.types import MIB, AnyCase, Duration, Section, Size

# Measured cost of the bookkeeping below.
RUN_MEMORY = 700
FRAGMENT_MEMORY = 150

SHUTDOWN = "shutdown"
EARLY_CAUSES = ("size", "age", "pressure", SHUTDOWN)


class RunSettings(Section):
    root_grace: Duration = 6.0
    """How long after its root a run is decided, and how long late spans are gathered."""
    remote_root_grace: Duration = 30.0
    """How long a run must be quiet when its top span has a remote parent: the true root may still come."""
    idle_timeout: Duration = 300.0
    """How long a run with no root, or one that is visibly unfinished, must be quiet."""
    max_age: Duration = 3600.0
    """A run is decided at this age even if it is still sending."""
    max_spans: Annotated[int, Field(gt=0)] = 10_000
    """A run is decided at this many spans and log records."""
    max_size: Size = 16 * MIB
    """A run is decided at this size."""
    second_chance: Duration = 600.0
    """How long after its last activity a dropped run stays in the store, in case it becomes worth keeping."""
    resend_window: Duration = 3600.0
    """How long after its run's last activity a resent span is recognised."""
    decision_window: Duration = 86400.0
    """How long after its run's last activity a late span follows the decision."""
    at_shutdown: Annotated[Literal["wait", "decide"], AnyCase] = "wait"
    """A run whose fate depends on spans that have not come waits in the store. Use `decide` if the store is lost."""


class StoredFragment(msgspec.Struct, gc=False):
    id: int
    signal: Signal
    items: int
    size: int
    root: Root
    tenant: str = ""


class OpenRun(msgspec.Struct, gc=False, eq=False):
    key: int
    opened: float
    fragments: list[StoredFragment] = []
    items: int = 0
    size: int = 0
    cause: str = ""  # why it is due; empty while it waits
    due: float = 0.0
    crashes: int = 0  # how often a job of this run alone has failed
    needs_parked: bool = False
    has_root: bool = False  # known only once it has been found unfinished


class _DueRuns:
    """Tenants take turns, so that one with a backlog does not delay the others."""

    def __init__(self) -> None:
        self.queues: OrderedDict[str, deque[OpenRun]] = OrderedDict()  # none is empty

    def add(self, run: OpenRun, first: bool = False) -> None:
        tenant = run.fragments[0].tenant
        queue = self.queues.get(tenant) or self.queues.setdefault(tenant, deque())
        (queue.appendleft if first else queue.append)(run)

    def take(self) -> OpenRun:
        tenant = next(iter(self.queues))
        queue = self.queues[tenant]
        if len(queue) == 1:
            del self.queues[tenant]
        elif tenant or len(self.queues) > 1:
            self.queues.move_to_end(tenant)
        return queue.popleft()


class Assembler:
    def __init__(self, settings: RunSettings, shards: int = 1) -> None:
        self.settings = settings
        self._open: dict[int, OpenRun] = {}
        self._taken: dict[int, OpenRun] = {}
        self._ready = [_DueRuns() for _ in range(shards)]
        # Each queue has one fixed delay, so it stays in order of deadline by itself.
        self._rooted: OrderedDict[int, float] = OrderedDict()
        self._remote: OrderedDict[int, float] = OrderedDict()
        self._idle: OrderedDict[int, float] = OrderedDict()
        self._ageing: OrderedDict[int, float] = OrderedDict()
        self._now = 0.0
        self.items: Counter[str] = Counter()  # by signal
        self.size = self.memory = 0
        self.waiting_size = self.waiting_memory = 0  # of the runs that are not yet due
        # By tenant. The memory counts each fragment as a run.
        self.sizes, self.memories = Counter[str](), Counter[str]()

    def __len__(self) -> int:
        return len(self._open) + len(self._taken)

    @property
    def is_deciding(self) -> bool:
        """Whether any run is due, or is with a worker."""
        return bool(self._taken) or any(each.queues for each in self._ready)

    def __contains__(self, key: int) -> bool:
        return key in self._open or key in self._taken

    def wake(self, keys: list[int]) -> None:
        """Makes due those that wait for something which has now come."""
        for key in self._idle.keys() & keys:
            self._make_due(key, "root")

    def keys(self) -> list[int]:
        return [*self._open, *self._taken]

    def add(
        self,
        key: int,
        stored: StoredFragment,
        now: float,
        decided: bool = False,
        received: float | None = None,
    ) -> None:
        """`received` is earlier than `now` for a fragment found at start-up."""
        self._now = now
        run = self._open.get(key)
        if run is None:
            run = self._open[key] = OpenRun(key, now if received is None else received)
            self._ageing[key] = run.opened
            self.memory += RUN_MEMORY
            self.waiting_memory += RUN_MEMORY
            decided = decided or key in self._taken
        run.fragments.append(stored)
        run.items += stored.items
        run.size += stored.size
        self._account(stored, +1)
        if run.cause:
            return
        self.waiting_size += stored.size
        self.waiting_memory += FRAGMENT_MEMORY
        if run.items >= self.settings.max_spans or run.size >= self.settings.max_size:
            self._make_due(key, "size")
        elif stored.root is Root.SOUGHT:
            self._make_due(key, "root")
        elif key in self._rooted:
            return
        elif decided or run.has_root or stored.root is Root.TRUE:
            self._idle.pop(key, None)
            self._remote.pop(key, None)
            self._rooted[key] = now
        else:
            queue = self._remote if stored.root is Root.REMOTE or key in self._remote else self._idle
            self._idle.pop(key, None)
            queue[key] = now
            queue.move_to_end(key)

    def advance(self, now: float) -> None:
        settings, self._now = self.settings, now
        for queue, delay, cause in (
            (self._rooted, settings.root_grace, "root"),
            (self._remote, min(settings.remote_root_grace, settings.idle_timeout), "remote_root"),
            (self._idle, settings.idle_timeout, "idle"),
            (self._ageing, settings.max_age, "age"),
        ):
            while queue and queue[key := next(iter(queue))] + delay <= now:
                self._make_due(key, cause)

    def decide_early(
        self, size: int, memory: int, cause: str = "pressure", rooted_only: bool = False
    ) -> None:
        """Makes runs due until those that wait fit. The ones most likely to be complete go first."""
        for queue in (self._rooted,) if rooted_only else (self._rooted, self._remote, self._idle):
            while queue and (self.waiting_size > size or self.waiting_memory > memory):
                self._make_due(next(iter(queue)), cause)

    def take(self, shard: int, max_size: int, max_runs: int) -> list[OpenRun]:
        """Due runs, each of which must come back to `finish`."""
        ready, taken, size = self._ready[shard], list[OpenRun](), 0
        behind = []  # their earlier part is not finished yet
        while ready.queues and size < max_size and len(taken) < max_runs:
            run = ready.take()
            if run.key in self._taken:
                behind.append(run)
                continue
            del self._open[run.key]
            self._taken[run.key] = run
            self._leave_excess(run)
            taken.append(run)
            size += run.size
        for run in reversed(behind):
            ready.add(run, first=True)
        return taken

    def finish(self, run: OpenRun) -> None:
        del self._taken[run.key]
        self.memory -= RUN_MEMORY
        for stored in run.fragments:
            self._account(stored, -1)

    def may_wait(self, run: OpenRun) -> bool:
        """Whether a run that has been taken could stay open, within the limits."""
        settings = self.settings
        is_small = run.items < settings.max_spans and run.size < settings.max_size
        return run.cause in ("root", "remote_root") and is_small and self._now - run.opened < settings.max_age

    def leave_open(self, run: OpenRun, now: float) -> None:
        """In place of `finish`. It is due again `root_grace` after its next arrival, or when it has been idle."""
        del self._taken[run.key]
        if (later := self._open.get(run.key)) is None:
            later = self._open[run.key] = OpenRun(run.key, run.opened)
            if run.cause != SHUTDOWN:  # else it waits for the next start
                self._idle[run.key] = now
            self.waiting_memory += RUN_MEMORY
        else:
            self.memory -= RUN_MEMORY
        later.opened, later.has_root = run.opened, True
        later.fragments = run.fragments + later.fragments
        later.items, later.size = later.items + run.items, later.size + run.size
        if not later.cause:
            self.waiting_size += run.size
            self.waiting_memory += FRAGMENT_MEMORY * len(run.fragments)

    def take_older(self, time: float) -> list[OpenRun]:
        """As `take`, for the runs next in line that were opened before `time`."""
        taken: list[OpenRun] = []
        for shard, ready in enumerate(self._ready):
            for tenant in list(ready.queues):
                while (
                    (queue := ready.queues.get(tenant))
                    and queue[0].opened < time
                    and queue[0].key not in self._taken
                ):
                    ready.queues.move_to_end(tenant, last=False)
                    taken += self.take(shard, 1, 1)
        return taken

    def oldest_due(self) -> float | None:
        """When the run that is next in line became due."""
        return min((queue[0].due for ready in self._ready for queue in ready.queues.values()), default=None)

    def _leave_excess(self, run: OpenRun) -> None:
        """A run grows while it waits its turn, and a worker must not get more than the limit at once."""
        if run.items <= self.settings.max_spans and run.size <= self.settings.max_size:
            return
        items = size = count = 0
        while items < self.settings.max_spans and size < self.settings.max_size:
            stored = run.fragments[count]
            items, size, count = items + stored.items, size + stored.size, count + 1
        if count < len(run.fragments):
            rest = OpenRun(run.key, run.opened, run.fragments[count:], cause="size", due=run.due)
            rest.items, rest.size = run.items - items, run.size - size
            run.fragments, run.items, run.size = run.fragments[:count], items, size
            self._open[run.key] = rest
            self._ready[run.key % len(self._ready)].add(rest)
            self.memory += RUN_MEMORY

    def _make_due(self, key: int, cause: str) -> None:
        run = self._open[key]
        run.cause, run.due = cause, self._now
        for queue in (self._rooted, self._remote, self._idle, self._ageing):
            queue.pop(key, None)
        self.waiting_size -= run.size
        self.waiting_memory -= RUN_MEMORY + FRAGMENT_MEMORY * len(run.fragments)
        self._ready[key % len(self._ready)].add(run)

    def _account(self, stored: StoredFragment, sign: int) -> None:
        self.items[stored.signal] += sign * stored.items
        self.size += sign * stored.size
        self.memory += sign * FRAGMENT_MEMORY
        if tenant := stored.tenant:
            self.sizes[tenant] += sign * stored.size
            self.memories[tenant] += sign * (FRAGMENT_MEMORY + RUN_MEMORY)
            if not self.sizes[tenant]:
                del self.sizes[tenant], self.memories[tenant]
