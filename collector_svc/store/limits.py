"""The service's limits in bytes, and how they are shared out."""

from typing import Annotated

from pydantic import AfterValidator

from collector_svc.settings.types import GIB, MIB, Duration, Section, Size


def _at_least(least: int) -> AfterValidator:
    def check(size: int) -> int:
        if size < least:
            raise ValueError(f"expected at least {least // MIB}MiB")
        return size

    return AfterValidator(check)


class Limits(Section):
    memory: Annotated[Size, _at_least(512 * MIB)] = 1 * GIB
    """For the service with one worker; at least 512MiB. Buffers are sized from it."""
    disk: Annotated[Size, _at_least(1 * MIB)] = 2 * GIB
    """For the state directory."""
    raw_age: Duration = 3 * 86400.0
    """Unredacted spans that back-pressure has kept from being processed are deleted at this age."""

    @property
    def requests_in_memory(self) -> int:
        """Those of ordinary size."""
        return self.memory // 32

    @property
    def largest_request(self) -> int:
        """Also what all large requests may hold together."""
        return self.memory // 12

    @property
    def largest_revival(self) -> int:
        """A dropped run that is kept after all goes to a worker whole."""
        return self.memory // 16

    @property
    def connections(self) -> int:
        """For each transport."""
        return self.memory // (MIB // 2)

    @property
    def open_runs_in_memory(self) -> int:
        return self.memory // 8

    @property
    def responses(self) -> int:
        """How many are remembered as billed, at about 200 bytes each."""
        return self.memory // 8192

    @property
    def intake(self) -> int:
        """Open runs, and parked ones in whatever room those leave."""
        return self.disk * 35 // 100

    @property
    def outboxes(self) -> int:
        return self.disk * 30 // 100

    @property
    def in_transit(self) -> int:
        """Open runs and outboxes together. An outbox may borrow what the others do not use."""
        return self.intake + self.outboxes

    @property
    def headroom(self) -> int:
        """The part of `in_transit` that is not lent, so that data can still move when an outbox is full."""
        return self.disk * 5 // 100

    @property
    def histories(self) -> int:
        return self.disk * 10 // 100

    @property
    def decisions(self) -> int:
        return self.disk * 5 // 100

    @property
    def dead_letters(self) -> int:
        return self.disk * 10 // 100

    # The last tenth is never promised to anyone, so that a full store can still drain.
