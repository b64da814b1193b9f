"""What the service answers on its socket: HTTP, with a line of JSON for each reply. `/run` gives a `RunView`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from msgspec import Struct

from collector_svc.inspect.run_view import Conclusions

SOCKET_NAME = "live.sock"
_LONGEST_ADDRESS = 100  # bytes; kernels take 104 or 108


@contextmanager
def socket_address(state_dir: Path) -> Iterator[str]:
    """A path that is too long for a socket is reached through the open directory."""
    path = state_dir / SOCKET_NAME
    if len(os.fsencode(path)) <= _LONGEST_ADDRESS:
        yield str(path)
        return
    directory = os.open(state_dir, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{directory}/{SOCKET_NAME}"
    finally:
        os.close(directory)


class Count(Struct):
    total: float  # since the service started
    per_second: float  # over `Status.rate_seconds`


class Fault(Struct):
    what: str
    kind: str
    payload: str
    seconds_ago: float


class ExporterStatus(Struct):
    name: str
    delivered: dict[str, Count]  # by payload, as is `waiting`
    waiting: dict[str, int]
    oldest_seconds: float
    outbox_bytes: int
    outbox_limit_bytes: int
    dead_letters: int
    lost: dict[str, int]  # by reason
    failing: bool
    rule_chose_nothing: bool
    last_fault: Fault | None


class Problem(Struct):
    what: str
    advice: str


class Status(Struct):
    version: str
    uptime_seconds: float
    rate_seconds: float
    refusing: str | None
    received: dict[str, Count]  # by signal
    refused_requests: Count
    open_runs: int
    decision_delay_seconds: float
    runs: dict[str, Count]  # by decision
    spend_usd: Count
    estimated_usd: float
    estimated_calls: int
    unpriced_calls: dict[str, int]  # by model
    errors: dict[str, Count]  # by category
    error_origins: dict[str, int]
    exporters: list[ExporterStatus]
    untagged_key_count: int
    untagged_keys: list[str]
    shortened_log_bodies: int = 0
    prices: str = ""
    problems: list[Problem] = []


class Following(Struct, tag=True):
    """The first reply to `tail`."""


class TailedRun(Struct, tag=True):
    trace_id: str
    at: float
    conclusions: Conclusions
    change: Literal["first", "late", "revived"]
    exporters: list[str] | None = None  # those that get it, if a rule has left any out


class Missed(Struct, tag=True):
    runs: int


TailReply = Following | TailedRun | Missed
