"""Reads the policies of a config, each laid over the one that it extends."""

from collections.abc import Mapping
from typing import Any

from collector_svc.redaction.settings import RedactionSettings
from collector_svc.settings.validation import unknown_name, validate
from collector_svc.settings.yaml_file import YamlFile


def read_policies(given: Mapping[str, Any], file: YamlFile) -> dict[str, RedactionSettings]:
    """Each is first checked by itself, so that a fault is reported where it was written."""
    own = {
        name: validate(RedactionSettings, data, file, ("processors", name)) for name, data in given.items()
    }

    def settled(name: str, heirs: tuple[str, ...]) -> RedactionSettings:
        policy, at = own[name], ("processors", name, "extends")
        if policy.extends is None:
            return policy
        if policy.extends not in own:
            raise file.error(at, unknown_name("policy", policy.extends, own))
        if policy.extends in (*heirs, name):
            raise file.error(at, "policies cannot extend each other in a circle")
        return policy.laid_over(settled(policy.extends, (*heirs, name)))

    return {name: settled(name, ()) for name in own}
