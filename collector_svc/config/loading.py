"""Loads the config file, defines its `service` section, and checks what no single section can."""

import functools
import itertools
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, cast

from pydantic import Field, SecretStr

from collector_svc.config.console import ConsoleSettings
from collector_svc.dialects.settings import DialectSettings
from collector_svc.exporters.archive import ArchiveSettings
from collector_svc.exporters.judge.settings import JudgeSettings
from collector_svc.exporters.protocol import ExporterSettings
from collector_svc.exporters.types import ALIASES, TYPES
from collector_svc.genai.tags import Tag
from collector_svc.pipeline.assembly import RunSettings
from collector_svc.pipeline.config import (
    BUILT_IN,
    DEFAULT_POLICY,
    SAMPLING,
    PipelineConfig,
    Route,
    Step,
    installed_processors,
    processor_type,
)
from collector_svc.pipeline.recording.events import EventReader
from collector_svc.processors.cost.settings import Budget, CostSettings
from collector_svc.processors.errors.settings import ErrorsSettings
from collector_svc.processors.sampling import SamplingSettings
from collector_svc.receivers.settings import Protocol, ReceiverSettings
from collector_svc.record.batches import RUNS
from collector_svc.record.pseudonyms import Hasher
from collector_svc.redaction.schema import KeyTag, Schema
from collector_svc.redaction.settings import RedactionSettings, read_policies
from collector_svc.settings.errors import UserError
from collector_svc.settings.keys import Key, Keys, default_secret
from collector_svc.settings.network import Address, Listener
from collector_svc.settings.types import AnyCase, ConfigPath, Duration, Names, OneOrMany, Section
from collector_svc.settings.validation import unknown_name, validate
from collector_svc.settings.yaml_file import YamlFile, read_yaml, substitute
from collector_svc.store.limits import Limits
from collector_svc.store.store import Destination

_ID = re.compile(r"[A-Za-z][\w-]*(/[\w.-]{1,64})?", re.ASCII)
_GRPC_PORT = 4317
_OUTBOXES_TOO_LARGE = (
    "outbox_size adds up to more than the outboxes' 30% of service.limits.disk; raise that limit"
)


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


class Sections(Section):
    receivers: ReceiverSettings = Field(default_factory=ReceiverSettings)
    dialect: DialectSettings = Field(default_factory=DialectSettings)
    processors: dict[str, Any] = Field(default_factory=dict)
    exporters: dict[str, Any] = Field(default_factory=dict)
    # Validated even when absent, so that its default paths are beside the config file too.
    service: ServiceSettings = Field(default=cast(ServiceSettings, {}), validate_default=True)
    console: ConsoleSettings = Field(default_factory=ConsoleSettings)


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
            genai_only, is_archive = each.spans == "genai", name in self.archives
            sampling = each.sampling if each.sampling in self.samplings else SAMPLING
            share = each.probability if isinstance(each, JudgeSettings) else 0.0
            route = Route(
                name, each.redaction, each.payloads, each.when, genai_only, is_archive, sampling, share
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
        )

    def find_archived(self, response_ids: set[bytes]) -> dict[bytes, bytes]:
        """As `Responses.find`, in the archives. It waits for the disk."""
        found: dict[bytes, bytes] = {}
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
        return replace(self, steps=[step for step in self.steps if step.name != SAMPLING], samplings={})

    def exporter_name(self, wanted: str | None) -> str:
        """The exporter that a command was asked about; by default the first."""
        if wanted is not None and wanted not in self.exporters:
            raise UserError(f"--exporter: {unknown_name('exporter', wanted, self.exporters)}")
        return wanted or next(iter(self.exporters))


def load_config(path: Path | None, forward: str | None = None, default_exporter: str = "file") -> Config:
    file = YamlFile(Path("--forward" if forward else "defaults"))
    if path:
        file = read_yaml(path, lambda text: substitute(text, path.absolute().parent))
    sections = validate(Sections, file.data, file)
    for section, entries in (("processors", sections.processors), ("exporters", sections.exporters)):
        for name in entries:
            if not _ID.fullmatch(name):
                raise file.error((section, name), "expected an id such as type or type/name")
    config = Config(
        sections.receivers.otlp.protocols.enabled(),
        sections.dialect,
        _steps(sections, file),
        _policies(sections, file),
        _exporters(sections, file, forward, default_exporter),
        sections.service,
        {
            name: validate(SamplingSettings, data or {}, file, ("processors", name))
            for name, data in sections.processors.items()
            if _is_a_further_sampling(name)
        },
        sections.console,
    )
    _check_destinations(config, file)
    _check_group_by(config, file)
    for archive in config.archives.values():
        archive.attach(config.redactions[archive.redaction], config.dialect, config.group_by)
    for name, judge in config.judges.items():
        try:
            judge.attach(config.schema(judge.redaction), config.cost)
        except ValueError as error:
            raise file.error(("exporters", name), str(error)) from None
    return config


def _type_of(name: str) -> str:
    return name.partition("/")[0]


def _is_a_further_sampling(name: str) -> bool:
    return name.startswith(f"{SAMPLING}/")


def _policies(sections: Sections, file: YamlFile) -> dict[str, RedactionSettings]:
    named = {name: data for name, data in sections.processors.items() if _type_of(name) == DEFAULT_POLICY}
    policies = read_policies({DEFAULT_POLICY: None} | named, file)
    return {name: each.with_libraries(sections.dialect.libraries) for name, each in policies.items()}


def _steps(sections: Sections, file: YamlFile) -> list[Step]:
    configured = [
        name
        for name in sections.processors
        if _type_of(name) != DEFAULT_POLICY and not _is_a_further_sampling(name)
    ]
    order = sections.service.pipeline
    if order is None:
        *first, last = BUILT_IN
        order = [*first, *(name for name in configured if name not in BUILT_IN), last]
    at = ("service", "pipeline")
    steps: list[Step] = []
    for position, name in enumerate(order):
        if _type_of(name) == DEFAULT_POLICY:
            if name != DEFAULT_POLICY:
                problem = f"list redaction here, and choose {name} with an exporter's redaction key"
                raise file.error(at, problem)
            if position < len(order) - 1:
                raise file.error(at, "redaction must be last: the other processors read the original text")
        elif _is_a_further_sampling(name):
            raise file.error(at, f"list {SAMPLING} here, and choose {name} with an exporter's sampling key")
        elif name in order[:position]:
            raise file.error(at, f"{name} is listed twice")
        else:
            steps.append(_step(name, sections, file))
    for earlier, later in itertools.combinations(steps, 2):
        if _type_of(later.name) in earlier.type.after:
            raise file.error(at, f"{later.name} must come before {earlier.name}, which reads its results")
    for name in configured:
        if name not in order:
            _step(name, sections, file)
            raise file.error(("processors", name), "configured, but not listed in service.pipeline")
    return steps


def _step(name: str, sections: Sections, file: YamlFile) -> Step:
    at = ("processors", name) if name in sections.processors else ("service", "pipeline")
    kind = _type_of(name)
    if kind in BUILT_IN and name != kind:
        raise file.error(at, f"there is only one {kind} processor; name it {kind}")
    try:
        found = processor_type(kind)
    except Exception as error:
        problem = f"the {kind} processor cannot be loaded: {type(error).__name__}: {error}"
        raise file.error(at, problem) from None
    if found is None:
        problem = unknown_name(f"processor {kind}", kind, [*installed_processors(), DEFAULT_POLICY])
        raise file.error(at, problem)
    settings = validate(found.Settings, sections.processors.get(name) or {}, file, ("processors", name))
    return Step(name, found, settings)


def _exporters(
    sections: Sections, file: YamlFile, forward: str | None, default: str
) -> dict[str, ExporterSettings]:
    exporters: dict[str, ExporterSettings] = {}
    for name, data in (sections.exporters or ({} if forward else {default: None})).items():
        kind = ALIASES.get(_type_of(name), _type_of(name))
        if kind not in TYPES:
            raise file.error(("exporters", name), unknown_name("exporter type", kind, TYPES))
        exporters[name] = validate(TYPES[kind], data, file, ("exporters", name))
    if forward:
        is_grpc = forward.startswith("grpc://") or forward.rstrip("/").endswith(f":{_GRPC_PORT}")
        kind = "otlp_grpc" if is_grpc else "otlp_http"
        data = {"endpoint": forward.removeprefix("grpc://")}
        exporters[f"{kind}/forward"] = validate(TYPES[kind], data, YamlFile(Path("--forward")))
    return exporters


def _check_destinations(config: Config, file: YamlFile) -> None:
    paths: dict[Path, str] = {}
    for name, exporter in config.exporters.items():
        at = ("exporters", name)
        if exporter.redaction not in config.redactions:
            problem = unknown_name("policy", exporter.redaction, config.redactions)
            raise file.error((*at, "redaction"), problem)
        if exporter.sampling not in (known := [SAMPLING, *config.samplings]):
            raise file.error((*at, "sampling"), unknown_name("policy", exporter.sampling, known))
        for address, (transport, protocol) in itertools.product(exporter.addresses, config.protocols.items()):
            if address.reaches(protocol.endpoint):
                problem = f"{address} is this service's own {transport} listener, so spans would loop"
                raise file.error(at, problem)
        path = getattr(exporter, "path", None)
        if path and paths.setdefault(path.resolve(), name) != name:
            raise file.error(at, f"writes to the same path as {paths[path.resolve()]}")
    # Such a policy was most likely meant to apply, and everything would be sent without it.
    for name in config.samplings.keys() - {each.sampling for each in config.exporters.values()}:
        raise file.error(("processors", name), f"no exporter uses it; give one `sampling: {name}`")
    sizes = sum(exporter.outbox_size or 0 for exporter in config.exporters.values())
    if sizes > config.service.limits.outboxes:
        raise file.error(("exporters",), _OUTBOXES_TOO_LARGE)


def _check_group_by(config: Config, file: YamlFile) -> None:
    schema = config.schema()
    labels, budgeted = (config.cost.group_by, config.cost.budgets) if config.cost else ([], {})
    for key in labels:
        if schema.outcome(schema.tag_of(key).tag) not in (Tag.RETAIN, Tag.HASH):
            raise file.error(
                ("processors", "cost", "group_by"),
                f"{key} would become a metric label, but the field schema hides it. Tag it under "
                f"processors.redaction.fields as `{key}: retain`, or as `{key}: hash` if it names a person",
            )
    # Spend that is recorded without its team can never be attributed afterwards.
    for name, exporter in config.exporters.items():
        for key, tagged in config.groups_hidden_from(name).items():
            if key in budgeted or (exporter.sends_events and not tagged.hidden_by_user):
                raise file.error(
                    ("exporters", name),
                    f"spend is attributed by {key}, but the policy of this exporter hides it. "
                    f"Tag it under processors.{exporter.redaction}.fields as `{key}: retain`, or as `{key}: hash`",
                )
