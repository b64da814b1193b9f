"""What a config will do, in a few lines: logged at start-up, and printed by `validate`."""

import difflib
import re
from collections.abc import Iterator

from collector_svc.config.model import Config
from collector_svc.genai.tags import Tag
from collector_svc.otlp.signals import Signal
from collector_svc.otlp.tenants import NAME_FORM, TENANT
from collector_svc.pipeline.config import DEFAULT_POLICY
from collector_svc.settings.keys import Key
from collector_svc.settings.network import Address

_QUOTED = r"""(?:"[^"]*"|'[^']*')"""
_COMPARED_WITH_TENANT = re.compile(
    rf"run\.tenant\s*(?:[!=]=|in)\s*({_QUOTED}|\[[^\]]*\])|({_QUOTED})\s*[!=]=\s*run\.tenant"
)


def listener_lines(config: Config, addresses: dict[str, Address]) -> list[str]:
    lines = []
    for transport, protocol in config.protocols.items():
        address = addresses.get(transport, protocol.endpoint)
        guards = [
            ("mutual TLS" if protocol.tls.client_ca_file else "TLS") if protocol.tls else "",
            "bearer token" if protocol.auth else "",
            f"{len(protocol.auth.tenants):,} tenants" if protocol.auth and protocol.auth.tenants else "",
        ]
        note = ", ".join(filter(None, guards)) or ("" if address.is_loopback else "no TLS and no token")
        lines.append(f"receiving OTLP over {transport} on {address}" + (f" ({note})" if note else ""))
    if config.kafka:
        lines.append(f"reading Kafka's {config.kafka.describe()}, in the group {config.kafka.group_id}")
    return [*lines, f"metrics and health on {addresses.get('metrics', config.service.metrics.endpoint)}"]


def pipeline_lines(config: Config) -> list[str]:
    lines = ["pipeline: " + ", ".join([*config.edits, *(step.name for step in config.steps), "redaction"])]
    schema = config.schema()
    for key, source in dict.fromkeys(
        each[:2] for each in config.redactions[DEFAULT_POLICY].set_keys if each.source
    ):
        if (outcome := schema.outcome(schema.tag_of(key).tag)) is not Tag.RETAIN:
            lines.append(
                f"{key}, a copy of {source}, is treated as `{outcome}`; a tag of its own would change that"
            )
    for name, exporter in config.exporters.items():
        schema = config.schema(exporter.redaction)
        sent = "answers" if name in config.judges else ", ".join(exporter.signals)
        lines.append(
            f"exporter {name}: {sent} to {exporter.describe()}; policy {exporter.redaction} "
            f"(content: {schema.content}, unknown: {schema.unknown}, schema {schema.version})"
        )
        if hidden := config.groups_hidden_from(name):
            lines.append(
                f"exporter {name}: its policy hides {', '.join(hidden)}, so its spend cannot be grouped so"
            )
    if not any(Signal.METRICS in exporter.payloads for exporter in config.exporters.values()):
        lines.append("no exporter takes metrics: they are acknowledged, counted and discarded")
    return [*lines, *_unknown_tenants(config)]


def _unknown_tenants(config: Config) -> Iterator[str]:
    """It is no error, since what a removed tenant had sent is still delivered and reported."""
    named = {"processors.cost.budgets": list(config.cost.budgets.get(TENANT, ()) if config.cost else ())}
    for name, exporter in config.exporters.items():
        compared = " ".join(map("".join, _COMPARED_WITH_TENANT.findall(exporter.when or "")))
        named[f"the `when` rule of {name}"] = re.findall(NAME_FORM, compared)
    known = set(config.tenants)
    if config.trusts_tenants or not known:  # other instances may name any
        return
    for place, names in named.items():
        for name in sorted(set(names) - known):
            hint = "".join(f"; did you mean {each}?" for each in difflib.get_close_matches(name, known, n=1))
            yield f"{place} names the tenant {name}, but no listener has a token for it{hint}"


def check_and_describe(config: Config) -> list[str]:
    """Builds the pipeline too, which finds what only a processor's start can: a missing model, say."""
    from collector_svc.pipeline.pipeline import Pipeline  # the running service's front never needs it

    pipeline = Pipeline(config.pipeline_config(Key("none", bytes(32))))
    return [*listener_lines(config, {}), *pipeline_lines(config), *pipeline.stages.describe()]
