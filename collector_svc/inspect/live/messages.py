"""What crosses the socket, as lines of JSON: one request, then one reply or for `tail` many."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from msgspec import Struct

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


class AskStatus(Struct, tag=True):
    pass


class AskTail(Struct, tag=True):
    exporter: str | None = None


class AskRun(Struct, tag=True):
    trace_id: str


class Refusal(Struct, tag=True):
    reason: str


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


class Status(Struct, tag=True):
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


class Decided(Struct):
    """What may be shown of a decision: the rule, whose name is the config's, and numbers."""

    kept: bool
    rule: str
    probability: float
    too_late_to_keep: bool
    spans: int
    seconds: float
    model_calls: int
    input_tokens: int
    output_tokens: int
    cost: float
    unpriced_calls: int
    estimated_calls: int
    errors: int
    violations: int
    has_genai: bool
    has_root: bool
    declined_by: list[str]
    missing_keys: dict[str, str]  # by exporter; the config names each
    first_at: float
    hidden_keys: dict[str, str] = {}
    awaited_by: list[str] = []


class Following(Struct, tag=True):
    exporter: str | None  # None: for each run, the first that gets it


class TailedRun(Struct, tag=True):
    trace_id: str
    at: float
    decided: Decided
    change: Literal["first", "late", "revived"]
    exporters: list[str] = []  # those that get it, if a rule has left any out
    # From the spans as the exporter gets them.
    service: str = ""
    name: str = ""
    error: str = ""


class Missed(Struct, tag=True):
    runs: int


class Standing(Struct):
    exporter: str
    state: Literal["waiting", "delivered", "dead letter", "not sent"]
    detail: str = ""


class RunReport(Struct, tag=True):
    trace_id: str
    is_open: bool
    set_aside: list[int]  # ids of dead letters
    decided: Decided | None
    decided_seconds_ago: float
    has_second_chance: bool
    exporters: list[Standing]
    root_grace: float  # these three are the service's settings
    idle_timeout: float
    decision_window: float

    @property
    def is_known(self) -> bool:
        return bool(self.is_open or self.set_aside or self.decided or self.exporters)


Request = AskStatus | AskTail | AskRun
Reply = Refusal | Status | Following | TailedRun | Missed | RunReport
