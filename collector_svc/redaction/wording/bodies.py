"""Finds a provider's error body in the text that quotes it."""

import ast
import warnings
from collections.abc import Callable
from typing import Any

import msgspec

from collector_svc.genai.tags import REDACTED
from collector_svc.redaction.wording.words import LISTS

MESSAGES, CODES = frozenset(LISTS["messages"]), frozenset(LISTS["codes"])
_MAX_DEPTH = 5
_MAX_ITEMS = 10  # of a list of errors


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


def outline_of_body(text: str, outline: Callable[[str], str]) -> str:
    """An error body keeps its messages and codes, and any other object nothing."""

    def clean(node: Any, member: str, depth: int) -> Any:
        if depth > _MAX_DEPTH:
            return REDACTED
        if isinstance(node, dict):
            wanted = (key for key in node if key in MESSAGES or key in CODES or key == "data")
            return {key: clean(node[key], key, depth + 1) for key in wanted}
        if isinstance(node, list | tuple):
            return [clean(item, member, depth + 1) for item in node[:_MAX_ITEMS]]
        if isinstance(node, str) and member != "data":
            return outline(node)
        is_code = member in CODES and isinstance(node, int) and could_be_a_code(node)
        return node if is_code or node is None else REDACTED

    body = read_literal(text)
    return msgspec.json.encode(clean(body, "error", 0)).decode() if _is_error_body(body) else REDACTED


def _is_error_body(data: Any) -> bool:
    """A user's own data may have a `message` too, but seldom a code beside it."""
    if isinstance(data, list):
        return bool(data) and all(isinstance(item, dict) and _is_error_body(item) for item in data)
    if not isinstance(data, dict):
        return False
    return not {"error", "errors", "detail"}.isdisjoint(data) or not (
        MESSAGES.isdisjoint(data) or (CODES.isdisjoint(data) and "data" not in data)
    )
