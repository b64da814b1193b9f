"""Reads a value of any type as the type that is wanted, or as nothing. Text may hold JSON or a printed object."""

import math
import re
from itertools import islice
from typing import Any

import msgspec

from collector_svc.genai.facts import MAX_NAME_LENGTH
from collector_svc.otlp.values import Attributes, Value

MAX_JSON_VALUES = 400_000
TOO_LARGE = "TOO_LARGE"  # the entity under which such a text is counted when it is hidden

_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_parse_json = msgspec.json.Decoder().decode

MAX_TOKENS = 50_000
MAX_DEPTH = 64

starts_as_data = re.compile(r"\s*(?:[\[{]|(?:data|event): |[A-Za-z_][\w.]{0,99}(?:\(|=\S))").match
_TOKEN = re.compile(
    r"""(?:"(?P<double>[^"\\]{1,99})"|(?<!\w)'(?P<single>[^'\\]{1,99})')\s*+:
    | (?P<bare>[A-Za-z_][\w.]{0,99}+)(?:=|:\s)
    | (?P<text>"(?:[^"\\]++|\\.)*+"?|(?<!\w)'(?:[^'\\]++|\\.)*+'?)
    | (?:-?\d[\d.e-]*+,\s*+){16,}+  # a vector
    | (?P<number>-?\d[\d.]*+(?:[eE][-+]?\d+)?+)(?![\w/:@-])
    | (?P<open>[\[{(]|[A-Za-z_][\w.]{0,99}+\()
    | (?P<close>[\]})])
    | (?P<word><[^<>]{0,200}+>|\w[\w./:@-]*+)""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(.))", re.DOTALL)
_CONTROLS = {"n": "\n", "t": "\t", "r": "\r"}
_WORDS = {"none": None, "null": None, "true": True, "false": False}
PATH_MARK = "#"


def is_too_large_to_parse(text: str | bytes) -> bool:
    """A value of JSON takes two bytes as text, and a hundred times that as objects."""
    if len(text) <= MAX_JSON_VALUES:
        return False
    marks = sum(map(text.count, ",{[")) if isinstance(text, str) else sum(map(text.count, b",{["))
    return marks > MAX_JSON_VALUES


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
    return str(value) if isinstance(value, (str, int, float)) else ""


def as_word(value: Value) -> str:
    return as_name(value).lower().replace("-", "_").replace(" ", "_")


def as_number(value: object) -> float | None:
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


def as_object(value: Any) -> Any:
    """As `as_data`, and also reads a repr. An object such as `Usage(total=5)` becomes a map."""
    data = as_data(value)
    return read_printed(data) if isinstance(data, str) and starts_as_data(data) else data


class _Container:
    __slots__ = ("has_names", "key", "members")

    def __init__(self) -> None:
        self.members: dict[str, Any] = {}
        self.key: str | None = None  # of the next value
        self.has_names = False

    def add(self, value: Any) -> None:
        self.has_names = self.has_names or self.key is not None
        # A stream of server-sent events has one name many times.
        name = self.key if self.key and self.key not in self.members else str(len(self.members))
        self.members[name] = value
        self.key = None

    def value(self) -> Any:
        return self.members if self.has_names else list(self.members.values())


def read_printed(text: str) -> Any:
    """Reads JSON, Python reprs and `key=value` lines, whole or cut short. What is not understood is passed over."""
    stack = [_Container()]
    for token in islice(_TOKEN.finditer(text), MAX_TOKENS):
        kind, top = token.lastgroup, stack[-1]
        if kind in ("double", "single", "bare"):
            top.key = token[kind]
        elif kind == "open":
            if len(stack) == MAX_DEPTH:
                break
            stack.append(_Container())
        elif kind == "close":
            if len(stack) > 1:
                stack.pop()
                stack[-1].add(top.value())
        # A value at the very end of an open object may have been cut in two.
        elif kind and (len(stack) == 1 or text[token.end() : token.end() + 4].strip(".\u2026")):
            top.add(_scalar(kind, token[kind]))
    while len(stack) > 1:
        inner = stack.pop()
        stack[-1].add(inner.value())
    whole = stack[0].value()
    return whole[0] if isinstance(whole, list) and len(whole) == 1 else whole


def _scalar(kind: str, token: str) -> Any:
    if kind == "text":
        return _ESCAPE.sub(_unescaped, token[1:].removesuffix(token[0]))
    if kind == "number":
        return as_data(token[:32].rstrip("."))
    return None if token[0] == "<" else _WORDS.get(token.lower(), token)


def _unescaped(escape: re.Match[str]) -> str:
    if escape[3]:
        return _CONTROLS.get(escape[3], escape[3])
    code = int(escape[1] or escape[2], 16)
    return "\ufffd" if 0xD800 <= code <= 0xDFFF else chr(code)


def holder_of(key: str) -> str:
    return key.partition(PATH_MARK)[0]


def attribute_or_member(attributes: Attributes, key: str) -> Value:
    name, _, path = key.partition(PATH_MARK)
    if not path or key in attributes:
        return attributes.get(key)
    value = as_data(attributes.get(name))
    if isinstance(value, dict) and path in value:  # a member may have dots in its own name
        return value[path]  # type: ignore[no-any-return]
    for member in path.split("."):
        value = value.get(member) if isinstance(value, dict) else None
    return value  # type: ignore[no-any-return]
