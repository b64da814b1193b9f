"""Writes the values that OpenTelemetry's registry lists for each attribute: python -m training.conventions

The registry is read through the package that is generated from it, which has an enum beside each such key.
"""

import enum
import importlib
import pkgutil
from importlib.metadata import version
from pathlib import Path

import yaml
from opentelemetry.semconv._incubating import attributes

FILE = Path(__file__).parents[1] / "collector_svc/redaction/listed_values.yaml"
# The registry lists these too, but they describe a person.
OF_A_PERSON = ("geo.", "user.", "enduser.")


def listed_values() -> dict[str, list[str]]:
    listed = {}
    for found in pkgutil.iter_modules(attributes.__path__):
        members = vars(importlib.import_module(f"{attributes.__name__}.{found.name}"))
        keys = {name.replace("_", "").lower(): key for name, key in members.items() if name.isupper()}
        for name, kind in members.items():
            if isinstance(kind, enum.EnumType) and (key := keys.get(name.lower().removesuffix("values"))):
                listed[key] = sorted(str(each.value) for each in kind)
    # A key of one word, such as `state`, is as likely to be an application's own.
    return {key: listed[key] for key in sorted(listed) if "." in key and not key.startswith(OF_A_PERSON)}


def as_yaml() -> str:
    source = f"opentelemetry-semantic-conventions {version('opentelemetry-semantic-conventions')}"
    heading = f"# Written by `python -m training.conventions` from {source}.\n"
    return heading + yaml.safe_dump(listed_values(), default_flow_style=None, width=120)


if __name__ == "__main__":
    FILE.write_text(as_yaml())
