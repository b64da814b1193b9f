"""Checks YAML data against a settings model, and words each fault for a person."""

import difflib
import typing
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from collector_svc.settings.errors import UserError
from collector_svc.settings.yaml_file import Faults, Location, YamlFile, read_yaml

Model = TypeVar("Model", bound=BaseModel)

_WORDING = {
    "missing": "this key is required",
    "model_type": "expected keys and values here",
    "dict_type": "expected keys and values here",
    "list_type": "expected a list here",
    "string_type": "expected text here",
    "path_type": "expected a path here",
    "float_parsing": "expected a number, written like 1234.5",
    "int_parsing": "expected a whole number, written like 1234",
    "bool_parsing": "expected true or false",
}


def load_file(path: Path, model: type[Model]) -> Model:
    file = read_yaml(path)
    return validate(model, file.data, file)


def validate(model: type[Model], data: object, file: YamlFile, at: Location = ()) -> Model:
    """`data` stands at `at` in `file`. Raises UserError with the file, line and key."""
    try:
        return model.model_validate(data, context={"directory": file.path.absolute().parent})
    except ValidationError as error:
        found = error.errors()
    except Faults as error:  # in a file that this one names
        raise Faults((file.lines.get(at, 0), text) for _, text in error.faults) from None
    except UserError as error:
        raise file.error(at, str(error)) from None
    # A mistyped key explains a missing one.
    meant = {
        (*fault["loc"][:-1], _nearest(str(fault["loc"][-1]), _fields_at(model, list(fault["loc"][:-1]))))
        for fault in found
        if fault["type"] == "extra_forbidden"
    }
    faults = []
    for fault in found:
        location = (*at, *(part for part in fault["loc"] if part != "[key]"))
        advice = file.advice(location) if fault["type"] == "extra_forbidden" else None
        if fault["type"] != "missing" or fault["loc"] not in meant:
            faults += file.error(location, advice or _problem(model, fault)).faults
    raise Faults(faults)


def _nearest(given: str, names: list[str]) -> str:
    close = difflib.get_close_matches(given.lower(), names, n=1, cutoff=0.6)
    return next(iter(close or [name for name in names if given.lower() in name.split("_")]), "")


def unknown_name(kind: str, given: str, valid: Iterable[str]) -> str:
    names = sorted(valid)
    if nearest := _nearest(given, names):
        return f"unknown {kind}; did you mean {nearest}?"
    return f"unknown {kind}; expected one of {', '.join(names)}" if names else f"unknown {kind}"


def _problem(model: type[BaseModel], fault: ErrorDetails) -> str:
    if fault["type"] == "extra_forbidden":
        *parents, key = fault["loc"]
        return unknown_name("key", str(key), _fields_at(model, parents))
    if fault["type"] in _WORDING:
        return _WORDING[fault["type"]]
    return fault["msg"].removeprefix("Value error, ").replace("Input should be", "expected")


def _fields_at(annotation: object, location: list[str | int]) -> list[str]:
    """The keys that are valid at `location`, found by walking down the model's annotations."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        fields = {info.alias or name: info for name, info in annotation.model_fields.items()}
        if not location:
            return list(fields)
        inner = fields.get(str(location[0]))
        return _fields_at(inner.annotation, location[1:]) if inner else []
    if typing.get_origin(annotation) in (list, dict, tuple):
        location = location[1:]
    return [name for argument in typing.get_args(annotation) for name in _fields_at(argument, location)]
