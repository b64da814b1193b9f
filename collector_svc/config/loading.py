"""Loads the config file, checks what no single section can, and reports every fault at once."""

import itertools
import re
from pathlib import Path
from typing import Any, TypeVar

from collector_svc.config.collector_names import advice_for, changes_without_pipelines
from collector_svc.config.console import ConsoleSettings
from collector_svc.config.model import Config, ServiceSettings
from collector_svc.dialects.settings import DialectSettings
from collector_svc.exporters.archive import ArchiveSettings
from collector_svc.exporters.file import FileSettings
from collector_svc.exporters.protocol import ExporterSettings
from collector_svc.exporters.types import ALIASES, TYPES
from collector_svc.genai.tags import Tag
from collector_svc.otlp.tenants import TENANT
from collector_svc.pipeline.config import (
    BUILT_IN,
    DEFAULT_POLICY,
    SAMPLING,
    Step,
    installed_processors,
    processor_type,
)
from collector_svc.processors.edits import EDITS, AttributesSettings, ResourceSettings
from collector_svc.processors.sampling import SamplingSettings
from collector_svc.receivers.settings import ReceiverSettings
from collector_svc.record.batches import RUNS
from collector_svc.redaction.settings import SetKey, read_policies
from collector_svc.settings.kafka import KafkaSettings
from collector_svc.settings.types import Section
from collector_svc.settings.validation import unknown_name, validate
from collector_svc.settings.yaml_file import Location, YamlFile, read_yaml, substitute

_ID = re.compile(r"[A-Za-z][\w-]*(/[\w.-]{1,64})?", re.ASCII)
_GRPC_PORT = 4317
_OUTBOXES_TOO_LARGE = (
    "outbox_size adds up to more than the outboxes' 30% of service.limits.disk; raise that limit"
)


_SECTIONS = ("receivers", "dialect", "processors", "exporters", "service", "console")
_Section = TypeVar("_Section", bound=Section)


def load_config(path: Path | None, forward: str | None = None, default_exporter: str = "file") -> Config:
    file = YamlFile(Path("--forward" if forward else "defaults"))
    if path:
        file = read_yaml(path, lambda text: substitute(text, path.absolute().parent))
    file.advice = advice_for
    given = _entries(file.data, file, ())
    for name in [name for name in given if name not in _SECTIONS]:
        parts = given[name] if advice_for((name,)) and isinstance(given[name], dict) else ()
        places: list[Location] = [(name, part) for part in parts]
        for at in places or [(name,)]:
            file.note(at, advice_for(at) or unknown_name("key", name, _SECTIONS))
    processors, exporters = (_components(given, name, file) for name in ("processors", "exporters"))
    dialect = _section(DialectSettings, given.get("dialect"), file, "dialect")
    service = _section(ServiceSettings, given.get("service"), file, "service")
    order = _order(processors, service.pipeline, file)
    edits = {name: _edit(name, processors, file) for name in order if _type_of(name) in EDITS}
    for at, problem in changes_without_pipelines(given.get("service"), edits, exporters):
        file.note(at, problem)
    set_keys = tuple(
        SetKey(action.key, action.from_attribute, action.constant)
        for edit in filter(None, edits.values())
        for action in edit.steps
        if action.action != "delete"
    )
    named = {name: data for name, data in processors.items() if _type_of(name) == DEFAULT_POLICY}
    policies = read_policies({DEFAULT_POLICY: None} | named, file)
    receivers = _section(ReceiverSettings, given.get("receivers"), file, "receivers")
    config = Config(
        receivers.protocols,
        dialect,
        _steps([name for name in order if name not in edits], processors, file),
        {name: each.with_libraries(dialect.libraries, set_keys) for name, each in policies.items()},
        _exporters(exporters, file, forward, default_exporter),
        service,
        {
            name: _section(SamplingSettings, data, file, "processors", name)
            for name, data in processors.items()
            if _is_a_further_sampling(name)
        },
        _section(ConsoleSettings, given.get("console"), file, "console"),
        {name: edit for name, edit in edits.items() if edit},
        receivers.kafka,
    )
    # The checks that follow would blame the defaults that stand in for a faulty section.
    is_whole = not file.faults
    _check_references(config, {DEFAULT_POLICY, *named}, exporters, file)
    if is_whole:
        _check_destinations(config, file)
    if config.redactions.keys() >= {DEFAULT_POLICY, *(each.redaction for each in config.exporters.values())}:
        _check_group_by(config, file)
        _attach(config, file)
    file.raise_faults()
    return config


def _entries(data: object, file: YamlFile, at: Location) -> dict[str, Any]:
    if not isinstance(data, dict | None):
        file.note(at, "expected keys and values here")
    return data if isinstance(data, dict) else {}


def _components(given: dict[str, Any], section: str, file: YamlFile) -> dict[str, Any]:
    entries = _entries(given.get(section), file, (section,))
    for name in itertools.filterfalse(_ID.fullmatch, entries):
        file.note((section, name), "expected an id such as type or type/name")
    return {name: data for name, data in entries.items() if _ID.fullmatch(name)}


def _section(model: type[_Section], data: object, file: YamlFile, *at: str) -> _Section:
    """After a fault, the defaults."""
    with file.noting():
        return validate(model, data, file, at)
    return validate(model, {}, file, at)


def _type_of(name: str) -> str:
    return name.partition("/")[0]


def _is_a_further_sampling(name: str) -> bool:
    return name.startswith(f"{SAMPLING}/")


def _order(processors: dict[str, Any], listed: list[str] | None, file: YamlFile) -> list[str]:
    """The processors before redaction, and then any that are configured but not listed."""
    configured = [
        name for name in processors if _type_of(name) != DEFAULT_POLICY and not _is_a_further_sampling(name)
    ]
    if listed is None:
        *first, last = BUILT_IN
        order = [*first, *(name for name in configured if name not in BUILT_IN), last]
        return sorted(order, key=lambda name: _type_of(name) not in EDITS)
    at, order = ("service", "pipeline"), []
    for position, name in enumerate(listed):
        if _type_of(name) == DEFAULT_POLICY:
            if name != DEFAULT_POLICY:
                file.note(at, f"list redaction here, and choose {name} with an exporter's redaction key")
            elif position < len(listed) - 1:
                file.note(at, "redaction must be last: the other processors read the original text")
        elif _is_a_further_sampling(name):
            file.note(at, f"list {SAMPLING} here, and choose {name} with an exporter's sampling key")
        elif name in order:
            file.note(at, f"{name} is listed twice")
        else:
            if _type_of(name) in EDITS and any(_type_of(each) not in EDITS for each in order):
                file.note(at, f"{name} must come first: the other processors read what it sets")
            order.append(name)
    unlisted = [name for name in configured if name not in order]
    for name in unlisted:
        if _type_of(name) in (*EDITS, *installed_processors()):
            file.note(("processors", name), "configured, but not listed in service.pipeline")
    return order + unlisted


def _edit(
    name: str, processors: dict[str, Any], file: YamlFile
) -> ResourceSettings | AttributesSettings | None:
    with file.noting():
        return validate(EDITS[_type_of(name)], processors.get(name), file, ("processors", name))
    return None


def _steps(order: list[str], processors: dict[str, Any], file: YamlFile) -> list[Step]:
    steps: list[Step] = []
    for name in order:
        with file.noting():
            steps.append(_step(name, processors, file))
    for earlier, later in itertools.combinations(steps, 2):
        if _type_of(later.name) in earlier.type.after:
            problem = f"{later.name} must come before {earlier.name}, which reads its results"
            file.note(("service", "pipeline"), problem)
    return steps


def _step(name: str, processors: dict[str, Any], file: YamlFile) -> Step:
    at = ("processors", name) if name in processors else ("service", "pipeline")
    kind = _type_of(name)
    if kind in BUILT_IN and name != kind:
        raise file.error(at, f"there is only one {kind} processor; name it {kind}")
    try:
        found = processor_type(kind)
    except Exception as error:
        problem = f"the {kind} processor cannot be loaded: {type(error).__name__}: {error}"
        raise file.error(at, problem) from None
    if found is None:
        known = [*EDITS, *installed_processors(), DEFAULT_POLICY]
        raise file.error(
            at, advice_for(("processors", name)) or unknown_name(f"processor {kind}", kind, known)
        )
    return Step(name, found, validate(found.Settings, processors.get(name) or {}, file, ("processors", name)))


def _exporters(
    given: dict[str, Any], file: YamlFile, forward: str | None, default: str
) -> dict[str, ExporterSettings]:
    exporters: dict[str, ExporterSettings] = {}
    for name, data in (given or ({} if forward else {default: None})).items():
        kind, at = ALIASES.get(_type_of(name), _type_of(name)), ("exporters", name)
        with file.noting():
            if kind not in TYPES:
                raise file.error(at, advice_for(at) or unknown_name("exporter type", kind, TYPES))
            exporters[name] = validate(TYPES[kind], data, file, at)
    if forward:
        is_grpc = forward.startswith("grpc://") or forward.rstrip("/").endswith(f":{_GRPC_PORT}")
        kind = "otlp_grpc" if is_grpc else "otlp_http"
        data = {"endpoint": forward.removeprefix("grpc://")}
        exporters[f"{kind}/forward"] = validate(TYPES[kind], data, YamlFile(Path("--forward")))
    return exporters


def _check_references(config: Config, policies: set[str], exporters: dict[str, Any], file: YamlFile) -> None:
    """Of the exporters as they are written, so that another fault of theirs hides none of these."""
    unused = set(config.samplings)
    for name, data in exporters.items():
        for key, known in (("redaction", policies), (SAMPLING, {SAMPLING, *config.samplings})):
            if isinstance(data, dict) and isinstance(policy := data.get(key), str) and policy.strip():
                unused.discard(policy)
                if policy not in known:
                    file.note(("exporters", name, key), unknown_name("policy", policy, known))
    # Such a policy was most likely meant to apply, and everything would be sent without it.
    for name in unused:
        file.note(("processors", name), f"no exporter uses it; give one `sampling: {name}`")


def _check_destinations(config: Config, file: YamlFile) -> None:
    paths: dict[object, str] = {}
    for name, exporter in config.exporters.items():
        at = ("exporters", name)
        for address, (transport, protocol) in itertools.product(exporter.addresses, config.protocols.items()):
            if address.reaches(protocol.endpoint):
                file.note(at, f"{address} is this service's own {transport} listener, so spans would loop")
        if isinstance(exporter, KafkaSettings) and (source := config.kafka):
            written = {exporter.topics["logs" if each == RUNS else each] for each in exporter.payloads}
            looping = written & {source.topics[each] for each in source.signals}
            if looping and set(source.brokers) & set(exporter.brokers):
                file.note(
                    at, f"this service also reads {min(looping)}, so data would loop; name another topic"
                )
        if isinstance(exporter, FileSettings | ArchiveSettings):
            place = getattr(exporter, "database", None) or exporter.path.resolve()
            if (first := paths.setdefault(place, name)) != name:
                file.note(
                    at, f"writes to the same {'path' if isinstance(place, Path) else 'database'} as {first}"
                )
    sizes = sum(exporter.outbox_size or 0 for exporter in config.exporters.values())
    if sizes > config.service.limits.outboxes:
        file.note(("exporters",), _OUTBOXES_TOO_LARGE)


def _check_group_by(config: Config, file: YamlFile) -> None:
    schema = config.schema()
    labels, budgeted = (config.cost.group_by, config.cost.budgets) if config.cost else ([], {})
    hidden = [key for key in labels if schema.outcome(schema.tag_of(key).tag) not in (Tag.RETAIN, Tag.HASH)]
    for key in hidden:
        file.note(
            ("processors", "cost", "group_by"),
            f"{key} would become a metric label, but the field schema hides it. Tag it under "
            f"processors.redaction.fields as `{key}: retain`, or as `{key}: hash` if it names a person",
        )
    for name, exporter in config.exporters.items():
        # Spend that is recorded without its team can never be attributed afterwards.
        for key, tagged in config.groups_hidden_from(name).items():
            if key not in hidden and (
                key in budgeted or (exporter.sends_events and not tagged.hidden_by_user)
            ):
                file.note(
                    ("exporters", name),
                    f"spend is attributed by {key}, but the policy of this exporter hides it. "
                    f"Tag it under processors.{exporter.redaction}.fields as `{key}: retain`, or as `{key}: hash`",
                )
        if RUNS in exporter.payloads and config.schema(exporter.redaction).tag_of(TENANT).hidden_by_user:
            file.note(
                ("exporters", name), f"its policy hides {TENANT}, by which it keeps tenants' runs apart"
            )


def _attach(config: Config, file: YamlFile) -> None:
    for archive in config.archives.values():
        archive.attach(config.redactions[archive.redaction], config.dialect, config.group_by)
    for name, judge in config.judges.items():
        try:
            judge.attach(config.schema(judge.redaction), config.cost, list(config.archives.values()))
        except ValueError as error:
            file.note(("exporters", name), str(error))
