"""What goes into the pipeline and what comes out. Both cross a process boundary."""

import struct

import msgspec

from collector_svc.metrics.meter import Reading
from collector_svc.otlp.fragments import Fragment
from collector_svc.otlp.signals import Signal
from collector_svc.otlp.tenants import run_id
from collector_svc.pipeline.config import Route
from collector_svc.record.batches import Redacted

DUPLICATE = "duplicate"
SAMPLED_OUT = "sampled_out"
REVIVED = "revived"

LENGTH = struct.Struct("<Q")  # before each message


class Task(msgspec.Struct, array_like=True, gc=False):
    """One run to decide, or the late arrivals of one that was decided."""

    fragments: list[bytes]
    decision: bytes | None = None
    history: bytes | None = None
    has_parked: bool = False  # everything that was dropped or withheld of this run is still in the store
    parked: list[bytes] | None = None  # those fragments, sent only when an outcome asks for them
    redact_only: bool = False  # it has crashed a worker, so the processors are skipped
    may_wait: bool = False  # no limit has been reached, so it can be left open if it is visibly unfinished
    is_early: bool = False  # a limit or a shutdown has made it due
    is_stopping: bool = False  # it is to be left open if spans that are yet to come could change its fate


def run_of_fragment(encoded: bytes) -> str:
    """Its id, or nothing outside any trace. The rest of it is not redacted, and is not passed on."""
    fragment = msgspec.msgpack.decode(encoded, type=Fragment)
    return run_id(fragment.trace_id.hex(), fragment.tenant) if fragment.trace_id else ""


class Job(msgspec.Struct, array_like=True, tag=True):
    tasks: list[Task]
    now: float
    deployments: dict[bytes, int] = {}  # how many runs each has had, for `first_per_deployment`
    has_second_chance: bool = False  # for long enough to outlast a restart
    billed: dict[int, int] = {}  # the store's claims on responses, where the worker's were others


class Outcome(msgspec.Struct, array_like=True, gc=False):
    keep: bool  # False: some sampling policy has dropped it, and may yet want it
    decision: bytes  # empty for log records outside any trace
    history: bytes
    awaits_route: bool = False  # its fragments are to be parked, as a dropped run's are


class Result(msgspec.Struct, array_like=True):
    # One for each task. None: the run is now to be kept, so send the task again with what is parked.
    outcomes: list[Outcome | None]
    routes: list[Route]  # those of the config that did the work, which a reload may since have replaced
    batches: dict[str, list[Redacted]]  # by `Route.stream`
    # By sampling policy, signal, and DUPLICATE, SAMPLED_OUT or REVIVED.
    tally: dict[tuple[str, Signal, str], int]
    readings: list[Reading]
    claimed: dict[bytes, int]  # runs counted toward each deployment's first
    untagged: list[str]
    withheld: dict[tuple[str, str], int] = {}  # items that are not for an exporter, by it and payload
    released: dict[tuple[str, str], int] = {}  # items that were withheld earlier and now leave, likewise
    unfinished: list[int] = []  # the positions of tasks that are to stay open; they have no outcome
    billed: dict[int, int] = {}  # the claims on responses that it made or relied on; -1 where it found none
    calls: dict[int, bytes] = {}  # by the key of its response: a call's trace id, and then its span id
    forwarded: list[Fragment] = []  # scores on their way to other runs; they are not redacted
    copied: int = 0  # how many of those are new log records, made from spans
    # For the id of each run that a kept run links to, the policies that kept it.
    linked: dict[str, list[str]] = {}


class Started(msgspec.Struct, array_like=True):
    """A worker's reply to its config: the lines for the start-up summary, or why it cannot start."""

    description: list[str]
    error: str = ""
