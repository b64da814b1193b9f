"""Building blocks of the settings models, each accepting values as people type them."""

import math
import os
import re
from pathlib import Path
from typing import Annotated

import pydantic
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo

KIB = 1024
MIB = 1024 * KIB
GIB = 1024 * MIB

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_DURATION_PART = re.compile(r"(\d+(?:\.\d+)?|\.\d+)\s*(ms|min|s|m|h|d)\s*")


class Section(BaseModel):
    """A part of a settings file. Unknown keys are errors; an empty one means its default, unless `NotEmpty`."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        hide_input_in_errors=True,
        defer_build=True,
    )

    @pydantic.model_validator(mode="before")
    @classmethod
    def _empty_means_default(cls, given: object) -> object:
        if given is None:
            return {}
        if not isinstance(given, dict):
            return given
        optional = {name for name, field in cls.model_fields.items() if NotEmpty not in field.metadata}
        return {key: value for key, value in given.items() if value is not None or key not in optional}


def parse_duration(given: object) -> float:
    text = str(given).strip().lower()
    if text in ("0", "0.0"):
        return 0.0
    if not text or _DURATION_PART.sub("", text):
        raise ValueError("expected a duration with its unit, such as 500ms, 6s, 5m, 1h30m or 30d")
    return sum(float(amount) * _SECONDS[unit] for amount, unit in _DURATION_PART.findall(text))


def _parse_size(given: object) -> int:
    text = str(given).strip()
    # Kubernetes writes 64Mi for 64MiB.
    text += "B" if text.endswith("i") else ""
    try:
        if re.fullmatch(r"[\d.]+\s*[A-Za-z]*", text):
            return int(pydantic.TypeAdapter(pydantic.ByteSize).validate_python(text))
    except pydantic.ValidationError:
        pass
    raise ValueError("expected a size, such as 512KiB, 64MiB or 1GiB")


def parse_fraction(given: object) -> float:
    text = str(given).strip()
    try:
        share = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        share = math.nan
    if not 0 <= share <= 1:
        raise ValueError("expected a number from 0 to 1, such as 0.1, or a percentage, such as 10%")
    return share


def _lower_case(given: object) -> object:
    return given.strip().lower() if isinstance(given, str) else given


def _one_or_many(given: object) -> object:
    return [given] if isinstance(given, str | int | float) else given


def _not_empty(given: object) -> object:
    if given in (None, {}) or not str(given).strip():
        raise ValueError("this is empty; fill it in, or remove the key")
    return given


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    directory: Path = (info.context or {}).get("directory", Path.cwd())
    if "\0" in str(path):
        raise ValueError("a path cannot hold a NUL character")
    return directory / os.path.expanduser(path)


def _rule_name(given: str) -> str:
    name = " ".join(given.split())  # a pasted name may hold a no-break space
    if not re.fullmatch(r"[\w .:/-]{1,64}", name):
        raise ValueError("a rule's name has 1 to 64 letters, digits, spaces or any of . : / - _")
    return name


AnyCase = BeforeValidator(_lower_case)
OneOrMany = BeforeValidator(_one_or_many)
NotEmpty = BeforeValidator(_not_empty)  # for a key whose default protects less than its writer meant to

Duration = Annotated[float, BeforeValidator(parse_duration), "duration"]
Size = Annotated[int, BeforeValidator(_parse_size), Field(gt=0), "size"]
Fraction = Annotated[float, BeforeValidator(parse_fraction), "fraction"]
RuleName = Annotated[str, AfterValidator(_rule_name)]
Names = Annotated[list[str], OneOrMany]
ConfigPath = Annotated[Path, AfterValidator(_beside_config)]
