"""Finds a provider's error body in the text that quotes it."""

import ast
import warnings
from typing import Any

import msgspec

from collector_svc.redaction.wording.words import LISTS

MESSAGES, CODES = frozenset(LISTS["messages"]), frozenset(LISTS["codes"])


def read_literal(text: str) -> Any:
    """JSON, or what Python's `repr` writes. None if it is neither."""
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        pass
    try:
        with warnings.catch_warnings(action="ignore"):  # they would quote the text
            return ast.literal_eval(text)
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError, OverflowError):
        return None


def could_be_a_code(number: float) -> bool:
    """HTTP statuses and JSON-RPC's negative codes fit, and most ids do not."""
    return -40_000 < number < 1000


def is_error_body(data: Any) -> bool:
    """A user's own data may have a `message` too, but seldom a code beside it."""
    if isinstance(data, list):
        return bool(data) and all(isinstance(item, dict) and is_error_body(item) for item in data)
    if not isinstance(data, dict):
        return False
    return not {"error", "errors", "detail"}.isdisjoint(data) or not (
        MESSAGES.isdisjoint(data) or (CODES.isdisjoint(data) and "data" not in data)
    )
