"""Reads a value of any type as the type that is wanted, or as nothing."""

import math
from typing import Any

import msgspec

from collector_svc.genai.facts import MAX_NAME_LENGTH
from collector_svc.otlp.values import Value

MAX_JSON_VALUES = 400_000
TOO_LARGE = "TOO_LARGE"  # the entity under which such a text is counted when it is hidden


def is_too_large_to_parse(text: str | bytes) -> bool:
    """A value of JSON takes two bytes as text, and a hundred times that as objects."""
    if len(text) <= MAX_JSON_VALUES:
        return False
    marks = sum(map(text.count, ",{[")) if isinstance(text, str) else sum(map(text.count, b",{["))
    return marks > MAX_JSON_VALUES


_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_parse_json = msgspec.json.Decoder().decode


def as_name(value: Value) -> str:
    if isinstance(value, str):
        # Some libraries write every value as JSON, or as Python's `str` of it.
        name = value[:MAX_NAME_LENGTH].strip().strip('"')
        return "" if name in ("None", "null") else name
    return spelled(value) if type(value) in (int, float) else ""


def spelled(value: Value) -> str:
    """The one spelling of an attribute as text, for groups, budgets, rules and summaries."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        value = int(value)  # JavaScript has no other kind of number
    return str(value) if isinstance(value, str | int | float) else ""


def as_word(value: Value) -> str:
    return as_name(value).lower().replace("-", "_").replace(" ", "_")


def as_number(value: Value) -> float | None:
    if type(value) not in (int, float, str):
        return None
    try:
        number = float(value)  # type: ignore[arg-type]
    except (ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def as_flag(value: Value) -> bool | None:
    return value if isinstance(value, bool) else _FLAGS.get(as_word(value))


def as_text(value: Any) -> str:
    """Text as it is, and anything else as JSON."""
    return "" if value is None else value if isinstance(value, str) else msgspec.json.encode(value).decode()


def as_data(value: Any) -> Any:
    """Structured content, whether it came as such or as JSON. Other text, or too much, stays text."""
    if not isinstance(value, str) or is_too_large_to_parse(value):
        return value
    try:
        return _parse_json(value)
    except (ValueError, RecursionError):
        return value
