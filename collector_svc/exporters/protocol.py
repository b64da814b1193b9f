"""What an exporter is, and the ways in which sending can fail."""

from typing import Annotated, Literal, Protocol

from pydantic import Field

from collector_svc.otlp.signals import Signal
from collector_svc.pipeline.config import DEFAULT_POLICY
from collector_svc.redaction.output import Redacted
from collector_svc.settings.keys import Keys
from collector_svc.settings.network import Address
from collector_svc.settings.types import AnyCase, OneOrMany, Section, Size


class SendFailure(Exception):
    """Its text is logged, so it holds a status and never the backend's own words, which may quote spans."""


class TryAgain(SendFailure):
    def __init__(self, reason: str, after: float | None = None) -> None:
        super().__init__(reason)
        self.after = after


class Unauthorized(TryAgain):
    """The data is held until the credential is fixed."""


class Refused(SendFailure):
    """Something in the batch will never be accepted."""


class TooLarge(Refused):
    pass


class Unsupported(Refused):
    """The endpoint takes nothing of this kind, so there is no bad span to look for."""


class Exporter(Protocol):
    batch_bytes: int  # what it likes to get at once
    max_bytes: int | None  # a span larger than this is cut

    async def send(self, batch: Redacted) -> int:
        """Returns how many items the backend rejected, once the rest are safe with it."""

    async def close(self) -> None: ...


class ExporterSettings(Section):
    redaction: str = DEFAULT_POLICY
    """The redaction policy that applies, by its id under `processors`."""
    signals: Annotated[list[Annotated[Signal, AnyCase]], OneOrMany] = Field(list(Signal), min_length=1)
    """What it is sent."""
    outbox_size: Size | None = None
    """The limit of its outbox. By default the exporters share 30% of `service.limits.disk` equally."""
    on_full: Annotated[Literal["block", "drop_oldest"], AnyCase] = "block"
    """At that limit, refuse new requests until there is room, or lose this exporter's oldest data."""

    @property
    def payloads(self) -> frozenset[str]:
        return frozenset(self.signals)

    @property
    def addresses(self) -> list[Address]:
        """Where it connects to."""
        return []

    def as_sent(self, batch: Redacted) -> list[Redacted]:
        """What a backend that refuses nothing would get of this batch."""
        return [batch]

    def describe(self) -> str:
        """The destination, with no credential in it."""
        raise NotImplementedError

    def open(self, keys: Keys) -> Exporter:
        """Called on the event loop. Raises UserError if it cannot work; contacts nothing."""
        raise NotImplementedError
