"""Writes the generated parts of the docs from the code. With --check, fails if they are out of date."""

import enum
import inspect
import sys
import typing
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel, SecretStr
from pydantic.fields import FieldInfo

from collector_svc.config.console import ConsoleSettings
from collector_svc.config.model import ServiceSettings
from collector_svc.dialects.library import Library, built_in_libraries
from collector_svc.dialects.settings import DialectSettings
from collector_svc.exporters.types import TYPES
from collector_svc.genai.tags import Tag
from collector_svc.metrics.meter import FAMILIES
from collector_svc.pipeline.config import BUILT_IN
from collector_svc.processors.cost.settings import DEFAULT_GROUP_BY, families_for
from collector_svc.processors.edits import EDITS
from collector_svc.receivers.settings import ReceiverSettings
from collector_svc.redaction.settings import RedactionSettings
from collector_svc.settings.network import Address

MARK = "<!-- Everything below is written by `make docs`. -->"
SECTIONS: dict[str, type[BaseModel]] = {
    "receivers": ReceiverSettings,
    "dialect": DialectSettings,
    **{f"processors.{name}": settings for name, settings in EDITS.items()},
    **{f"processors.{name}": processor.Settings for name, processor in BUILT_IN.items()},
    "processors.redaction": RedactionSettings,
    **{f"exporters.{name}": settings for name, settings in TYPES.items()},
    "service": ServiceSettings,
    "console": ConsoleSettings,
    "A dialect file": Library,
}
_NAMES = {
    str: "text",
    SecretStr: "secret",
    Path: "path",
    int: "integer",
    float: "number",
    bool: "boolean",
    Address: "host:port",
}
_UNITS = {
    "duration": (("d", 86400), ("h", 3600), ("m", 60), ("s", 1)),
    "size": (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10), ("B", 1)),
}


def _type_name(annotation: object, metadata: list[object]) -> str:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if named := [each for each in metadata if isinstance(each, str)]:
        return named[0]
    if origin is typing.Annotated:
        return _type_name(arguments[0], list(arguments[1:]))
    if origin is typing.Literal:
        return ", ".join(f"`{each}`" for each in arguments)
    if annotation is Tag:
        return "tag"
    if isinstance(annotation, enum.EnumType):
        return ", ".join(f"`{each}`" for each in annotation)
    if origin in (list, tuple, dict):
        return f"{'map' if origin is dict else 'list'} of {_type_name(arguments[origin is dict], [])}"
    if origin:
        return " or ".join(
            dict.fromkeys(_type_name(each, []) for each in arguments if each is not type(None))
        )
    return _NAMES.get(annotation, "settings" if _models_in(annotation) else "values")


def _models_in(annotation: object, suffix: str = "") -> list[tuple[str, type[BaseModel]]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [(suffix, annotation)]
    suffix += {list: "[]", tuple: "[]", dict: ".NAME"}.get(typing.get_origin(annotation), "")
    return [found for each in typing.get_args(annotation) for found in _models_in(each, suffix)]


def _default(field: FieldInfo, kind: str) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    if value is None or value in ([], {}, (), "") or isinstance(value, BaseModel):
        return ""
    if kind in _UNITS:
        return next(
            f"`{value / size:.10g}{unit}`" for unit, size in _UNITS[kind] if value % size == 0 or size == 1
        )
    if isinstance(value, list | tuple) and not isinstance(value, Address):
        return ", ".join(f"`{each}`" for each in value)
    return f"`{str(value).lower() if isinstance(value, bool) else value}`"


def _rows(model: type[BaseModel], section: str, prefix: str, shown: dict[object, str]) -> Iterator[str]:
    """`shown` has the place of each field that was described, since a class may be used or extended twice."""
    repeated = defaultdict[str, list[str]](list)
    for name, field in model.model_fields.items():
        key, kind = prefix + (field.alias or name), _type_name(field.annotation, field.metadata)
        owner = next(each for each in model.__mro__ if name in inspect.get_annotations(each))
        if place := shown.get((owner, name)):
            repeated[place].append(f"`{key}`")
            continue
        shown[owner, name] = f"{section}.{prefix}".rstrip(".")
        inner = _models_in(field.annotation)
        if field.description or not inner:
            if not field.description:
                raise SystemExit(f"{model.__name__}.{name} has no docstring")
            meaning = " ".join(field.description.split()).replace("|", "\\|")
            yield f"| `{key}` | {kind} | {_default(field, kind)} | {meaning} |"
        for suffix, nested in inner:
            yield from _rows(nested, section, f"{key}{suffix}.", shown)
    for place, keys in repeated.items():
        yield f"| {', '.join(keys)} | | | As under `{place}`. |"


def configuration() -> Iterator[str]:
    shown: dict[object, str] = {}
    for title, model in SECTIONS.items():
        yield from (
            f"\n## {title}\n",
            "| Key | Type | Default | Meaning |",
            "|---|---|---|---|",
            *_rows(model, title, "", shown),
        )


def metrics() -> Iterator[str]:
    families = FAMILIES | {each.name: each for each in families_for(DEFAULT_GROUP_BY)}
    yield from ("\n## Families\n", "| Name | Type | Labels | Meaning |", "|---|---|---|---|")
    for name, family in sorted(families.items()):
        yield f"| `{name}` | {family.kind} | {', '.join(f'`{label}`' for label in family.labels)} | {family.help} |"


def libraries() -> Iterator[str]:
    yield from ("", "| Library | Checked against |", "|---|---|")
    described = [each for each in built_in_libraries() if each.title and each.checked]
    for each in sorted(described, key=lambda each: str(each.title).lower()):
        yield f"| {each.title} | {each.checked} |"


def main() -> None:
    for name, lines in (
        ("configuration.md", configuration),
        ("monitoring.md", metrics),
        ("dialects.md", libraries),
    ):
        path = Path(__file__).with_name(name)
        current = path.read_text()
        wanted = "\n".join([current.partition(MARK)[0] + MARK, *lines(), ""])
        if "--check" not in sys.argv:
            path.write_text(wanted)
        elif wanted != current:
            sys.exit(f"docs/{name} is out of date; run `make docs`")


if __name__ == "__main__":
    main()
