"""A loaded config, its `service` section, and what the parts of the service take from it."""

import functools
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, SecretStr

from collector_svc.config.console import ConsoleSettings
from collector_svc.dialects.settings import DialectSettings
from collector_svc.exporters.archive import ArchiveSettings
from collector_svc.exporters.judge.settings import JudgeSettings
from collector_svc.exporters.protocol import ExporterSettings
from collector_svc.genai.tags import Tag
from collector_svc.otlp.scores import Response
from collector_svc.pipeline.assembly import RunSettings
from collector_svc.pipeline.config import (
    DEFAULT_POLICY,
    SAMPLING,
    PipelineConfig,
    Route,
    Step,
)
from collector_svc.pipeline.recording.events import EventReader
from collector_svc.processors.cost.settings import Budget, CostSettings
from collector_svc.processors.edits import AttributesSettings, ResourceSettings
from collector_svc.processors.errors.settings import ErrorsSettings
from collector_svc.processors.sampling import SamplingSettings
from collector_svc.receivers.settings import KafkaReceiverSettings, Protocol
from collector_svc.record.batches import RUNS
from collector_svc.record.pseudonyms import Hasher
from collector_svc.redaction.schema import KeyTag, Schema
from collector_svc.redaction.settings import RedactionSettings
from collector_svc.settings.errors import UserError
from collector_svc.settings.keys import Key, Keys, default_secret
from collector_svc.settings.network import Address, Listener
from collector_svc.settings.types import AnyCase, ConfigPath, Duration, Names, OneOrMany, Section
from collector_svc.settings.validation import unknown_name
from collector_svc.store.limits import Limits
from collector_svc.store.store import Destination


class MetricsSettings(Section):
    endpoint: Listener = Address("127.0.0.1", 9464)
    """Serves `/metrics`, `/healthz` and `/readyz`."""


class LogSettings(Section):
    level: Annotated[Literal["debug", "info", "warning", "error"], AnyCase] = "info"
    """No level logs span data or secrets."""
    format: Annotated[Literal["plain", "json"], AnyCase] = "plain"
    """Logs go to standard error."""


class ServiceSettings(Section):
    pipeline: Names | None = None
    """The processors, in order. By default cost, errors, invariants, any added ones, sampling, redaction."""
    state_dir: ConfigPath = Field(default=Path("state"), validate_default=True)
    """Holds the encrypted store."""
    secret: SecretStr | None = None
    """Yields the keys for hashing and for the store. By default `$COLLECTOR_SECRET`, else a generated one."""
    previous_secrets: Annotated[list[SecretStr], OneOrMany] = Field(default_factory=list)
    """Earlier secrets: what was stored under them still opens, and `hash` prints their pseudonyms too."""
    workers: Annotated[int, Field(ge=1, le=64)] = 1
    """Processes that run the pipeline. Runs are shared out by trace id."""
    drain_timeout: Duration = 20.0
    """How long a shutdown may take. What is not delivered by then stays in the store."""
    runs: RunSettings = Field(default_factory=RunSettings)
    limits: Limits = Field(default_factory=Limits)
    metrics: MetricsSettings = Field(default_factory=MetricsSettings)
    logs: LogSettings = Field(default_factory=LogSettings)

    @functools.cached_property
    def keys(self) -> Keys:
        """May create the user's secret file, so commands that need no key leave it alone."""
        secret = (self.secret and self.secret.get_secret_value().strip()) or default_secret()
        previous = [each.get_secret_value().strip() for each in self.previous_secrets]
        return Keys(Key.from_secret(secret), tuple(Key.from_secret(each) for each in previous if each))


@dataclass(frozen=True)
class Config:
    protocols: dict[str, Protocol]
    dialect: DialectSettings
    steps: list[Step]
    redactions: dict[str, RedactionSettings]
    exporters: dict[str, ExporterSettings]
    service: ServiceSettings
    samplings: dict[str, SamplingSettings]  # the policies beside the usual one
    console: ConsoleSettings
    edits: dict[str, ResourceSettings | AttributesSettings]  # in the order in which they apply
    kafka: KafkaReceiverSettings | None

    @property
    def tenants(self) -> list[str]:
        listeners = (each.auth for each in self.protocols.values() if each.auth)
        return list(dict.fromkeys(name for auth in listeners for name in auth.tenants))

    @property
    def trusts_tenants(self) -> bool:
        return any(each and each.trust_tenant for each in (*self.protocols.values(), self.kafka))

    @property
    def judges(self) -> dict[str, JudgeSettings]:
        return {name: each for name, each in self.exporters.items() if isinstance(each, JudgeSettings)}

    @property
    def archives(self) -> dict[str, ArchiveSettings]:
        return {name: each for name, each in self.exporters.items() if isinstance(each, ArchiveSettings)}

    @property
    def errors(self) -> ErrorsSettings:
        given = (step.settings for step in self.steps if isinstance(step.settings, ErrorsSettings))
        return next(given, ErrorsSettings())

    @property
    def cost(self) -> CostSettings | None:
        return next((step.settings for step in self.steps if isinstance(step.settings, CostSettings)), None)

    def schema(self, policy: str = DEFAULT_POLICY) -> Schema:
        return Schema(self.redactions[policy])

    def destinations(self) -> list[Destination]:
        destinations = []
        for name, each in self.exporters.items():
            is_genai, is_archive = each.spans == "genai", name in self.archives
            sampling = each.sampling if each.sampling in self.samplings else SAMPLING
            share = each.probability if isinstance(each, JudgeSettings) else 0.0
            route = Route(
                name,
                each.redaction,
                each.payloads,
                each.when,
                is_genai,
                is_archive,
                sampling,
                share,
                each.drop_spans,
            )
            destinations.append(Destination(route, each.outbox_size, each.on_full == "drop_oldest"))
        return destinations

    def pipeline_config(self, key: Key | None = None) -> PipelineConfig:
        routes = [destination.route for destination in self.destinations()]
        exporters = self.exporters.values()
        reviews = [each.review for each in exporters if RUNS in each.payloads]
        return PipelineConfig(
            self.dialect,
            self.steps,
            self.redactions,
            routes,
            Keys(key) if key else self.service.keys,
            tuple(each for at, each in enumerate(reviews) if each not in reviews[:at]),
            any(each.sends_events for each in exporters),
            samplings={
                name: each for name, each in self.samplings.items() if name in {r.sampling for r in routes}
            },
            edits=tuple(self.edits.values()),
            workers=self.service.workers,
        )

    def find_archived(self, response_ids: set[Response]) -> dict[Response, bytes]:
        """As `Responses.find`, in the archives. It waits for the disk."""
        found: dict[Response, bytes] = {}
        for archive in self.archives.values():
            found |= archive.find_responses(self.service.keys, response_ids)
        return found

    def event_reader(self) -> EventReader:
        is_wanted = any(each.route.takes_received_summaries for each in self.destinations())
        return EventReader(self.service.keys, is_wanted)

    def budgets(self) -> list[Budget]:
        if not (self.cost and self.cost.budgets):
            return []
        schema, hasher = self.schema(), Hasher(self.service.keys.current)
        hashed = {key for key in self.cost.budgets if schema.outcome(schema.tag_of(key).tag) is Tag.HASH}
        return [
            Budget(key, name, hasher.identity(name) if key in hashed else name, usd)
            for key, by_name in self.cost.budgets.items()
            for name, usd in by_name.items()
        ]

    @property
    def group_by(self) -> tuple[str, ...]:
        return tuple(key for step in self.steps for key in getattr(step.settings, "group_by", ()))

    def groups_hidden_from(self, exporter: str) -> dict[str, KeyTag]:
        """The `group_by` keys that its run summaries would lack."""
        settings = self.exporters[exporter]
        schema = self.schema(settings.redaction)
        tags = {key: schema.tag_of(key) for key in self.group_by if RUNS in settings.payloads}
        return {
            key: tagged
            for key, tagged in tags.items()
            if tagged.tag is Tag.UNTAGGED or schema.outcome(tagged.tag) not in (Tag.RETAIN, Tag.HASH)
        }

    def without_sampling(self) -> "Config":
        steps = [step for step in self.steps if step.name != SAMPLING]
        judges = {name: each.model_copy(update={"probability": 1.0}) for name, each in self.judges.items()}
        return replace(self, steps=steps, samplings={}, exporters=self.exporters | judges)

    def exporter_name(self, wanted: str | None) -> str:
        """The exporter that a command was asked about; by default the first."""
        if wanted is not None and wanted not in self.exporters:
            raise UserError(f"--exporter: {unknown_name('exporter', wanted, self.exporters)}")
        return wanted or next(iter(self.exporters))
