"""What an exporter is, and the ways in which sending can fail."""

import email.utils
import math
import time
from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import Field

from collector_svc.genai.coerce import as_number
from collector_svc.metrics.meter import Meter
from collector_svc.otlp.signals import Signal
from collector_svc.pipeline.config import DEFAULT_POLICY, SAMPLING
from collector_svc.processors.review import ReviewSettings
from collector_svc.processors.rules import ExpressionOrOtherwise, SpanExpression
from collector_svc.record.batches import RUNS, Redacted
from collector_svc.settings.keys import Keys
from collector_svc.settings.network import Address
from collector_svc.settings.types import AnyCase, NotEmpty, OneOrMany, Section, Size
from collector_svc.store.committer import Committer
from collector_svc.store.store import Store

Payloads = Annotated[list[Annotated[Literal["traces", "logs", "metrics", "runs"], AnyCase]], OneOrMany]


class SendFailure(Exception):
    """Its text is logged, so it holds a status and never the backend's own words, which may quote spans."""

    kind = "retryable"  # its label in `collector_export_failures_total`
    # How often one item must fail alone, while other data passes, before the fault is taken for its own.
    patience: float = 40

    def __init__(self, reason: str, after: float | None = None) -> None:
        super().__init__(reason)
        self.after = after  # how long the backend asks us to wait


class TryAgain(SendFailure):
    """The backend says that the fault is its own."""


class Throttled(TryAgain):
    patience = math.inf


class TimedOut(TryAgain):
    patience = 12


class Unauthorized(TryAgain):
    kind = "unauthorized"
    patience: float = 12  # a firewall answers so to a span whose text looks like an attack


class SecretsDiffer(Unauthorized):
    """Another instance of this service cannot check our run summaries."""

    patience = math.inf

    def __init__(self) -> None:
        super().__init__("the receiver has another service.secret")


class NotOtlp(TryAgain):
    """Something else answered in the backend's place, such as a sign-in page."""


class Unsupported(TryAgain):
    """The endpoint takes nothing of this kind."""

    kind = "unsupported"


class NoSuchSignal(Unsupported):
    """The answer that a backend gives for a signal which it does not have."""


class Refused(SendFailure):
    """The fault may be the backend's, or that of something in the batch."""

    kind = "refused"
    patience = 12


class Invalid(Refused):
    """The backend says that the fault is the batch's."""

    patience = 8


class TooLarge(Invalid):
    kind = "too_large"


class Exporter:
    batch_bytes: int  # what it likes to get at once
    max_bytes: int | None = None  # a span larger than this is cut

    async def send(self, batch: Redacted) -> int:
        """Returns how many items the backend rejected, once the rest are safe with it."""
        raise NotImplementedError

    async def close(self) -> None:
        """For one that holds something open."""

    def connect(self, name: str, store: Store, committer: Committer) -> None:
        """For one whose results come back in, or that must know which instance it serves."""

    def measure(self, name: str, meter: Meter) -> None:
        """For one with metrics of its own."""


def retry_after(headers: Mapping[str, str]) -> float | None:
    """In seconds."""
    for name, unit in (("retry-after-ms", 1000), ("retry-after", 1)):
        if (number := as_number(headers.get(name, "").strip())) is not None and number >= 0:
            return number / unit
    try:
        return email.utils.parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time()
    except (ValueError, OverflowError):
        return None


class ExporterSettings(Section):
    redaction: Annotated[str, NotEmpty] = DEFAULT_POLICY
    """The redaction policy that applies, by its id under `processors`."""
    sampling: Annotated[str, NotEmpty] = SAMPLING
    """The sampling policy that applies, by its id under `processors`."""
    signals: Payloads = Field(["traces", "logs", "metrics"], min_length=1)
    """What it is sent. `runs` is a signed summary of every run, sampled out or not, in a log record."""
    when: Annotated[ExpressionOrOtherwise | None, NotEmpty] = None
    """A CEL rule that chooses its runs, or `otherwise` for those that no rule chose. By default it gets all."""
    spans: Annotated[Literal["all", "genai"], AnyCase] = "all"
    """With `genai` it gets only a run's GenAI spans and its root."""
    drop_spans: Annotated[SpanExpression | None, NotEmpty] = None
    """A CEL rule over `span`, for those that it is not to get. Their children move up to the next span that stays."""
    outbox_size: Size | None = None
    """The limit of its outbox. By default an equal part of 30% of `service.limits.disk`, and any spare room."""
    on_full: Annotated[Literal["block", "drop_oldest"], AnyCase] = "block"
    """At that limit, refuse new requests until there is room, or lose this exporter's oldest data."""
    review: ReviewSettings = Field(default_factory=ReviewSettings)
    """For an archive, or with `runs`: which runs go to the review queue. They are kept whatever the sampling."""

    @property
    def payloads(self) -> frozenset[str]:
        return frozenset(self.signals)

    @property
    def sends_events(self) -> bool:
        """Whether run summaries leave through it as log records."""
        return RUNS in self.signals

    @property
    def optional_payloads(self) -> frozenset[str]:
        """Those that are sent only if the backend has them."""
        return (
            frozenset() if "signals" in self.model_fields_set else frozenset(self.signals) - {Signal.TRACES}
        )

    @property
    def sends_by_tenant(self) -> bool:
        """Whether each request may hold only one tenant's data."""
        return False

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
