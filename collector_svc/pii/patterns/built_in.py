"""All the built-in rules, the surest first."""

from collections.abc import Collection

from collector_svc.pii.patterns import (
    addresses,
    binary,
    credentials,
    financial,
    identity,
    national_layouts,
    network,
    phones,
)
from collector_svc.pii.patterns.columns import column_rules
from collector_svc.pii.patterns.keyed import keyed_rules
from collector_svc.pii.patterns.named_ids import named_id_rule
from collector_svc.pii.patterns.rules import PatternRule

_RULES = (
    *network.RULES,
    *financial.RULES,
    *credentials.RULES,
    *identity.RULES,
    *national_layouts.RULES,
    *phones.RULES,
    *addresses.RULES,
)


def content_rules(entities: Collection[str]) -> list[PatternRule]:
    """For text that someone wrote, and not for a name or an id."""
    rules = [rule for rule in (*credentials.CONTENT_RULES, named_id_rule()) if rule.entity in entities]
    return [*rules, *column_rules(entities)]


def built_in_rules(entities: Collection[str]) -> list[PatternRule]:
    selected = [rule for rule in _RULES if rule.entity in entities]
    return [*selected, *keyed_rules(entities), *binary.RULES, binary.short_base64_rule(selected)]
