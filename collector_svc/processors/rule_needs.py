"""Reads from a CEL expression's text which parts of the `run` object it uses."""

import re
from typing import NamedTuple

from collector_svc.processors.run_object import RUN_FIELDS, SPAN_FIELDS, Keys
from collector_svc.settings.validation import unknown_name

_STRING_OR_COMMENT = re.compile(
    r'''""".*?"""|\'\'\'.*?\'\'\'|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|//[^\n]*''', re.S
)
# With strings replaced by their numbers: `.name` or `["name"]`, but not a method.
_MEMBER = r'\s*(?:\.\s*(\w+)\b(?!\s*\()|\[\s*"(\d+)"\s*\])'
_RUN = re.compile(rf"(?<![\w.])run\b(?:{_MEMBER})?")
_SPAN_LOOP = re.compile(r"\brun\s*\.\s*spans\s*\.\s*(?:all|exists|exists_one|filter|map)\s*\(\s*(\w+)\s*,")
_ANY_LOOP = r"\(\s*{}\s*,"
_MAPS = ("attributes", "all_attributes", "resource")
_MAP_USE, _GROUPS_USE = (
    re.compile(rf'(?:"(\d+)"\s+in\s+\w+\s*\.\s*)?\b({names})\b(?:{_MEMBER})?')
    for names in ("|".join(_MAPS), "groups")
)
_COMPUTED_INDEX = re.compile(rf'\b(?:{"|".join(_MAPS)}|groups)\s*\[(?!\s*"\d+"\s*\])')
_TEXT_BESIDE_ANOTHER_TYPE = re.compile(
    rf"\ball_attributes{_MEMBER}\s*(?:[=!<>]=?|in\s*\[)\s*(?:-?\d|true\b|false\b)"
    r"|(?:\d|\btrue|\bfalse)\s*[=!<>]=?\s*run\s*\.\s*all_attributes\b"
)


class Needs(NamedTuple):
    fields: frozenset[str]
    span_fields: frozenset[str]
    keys: Keys
    keys_of_any_span: frozenset[str]  # those that it spells out for `run.all_attributes`
    spelled: frozenset[str]  # the keys that it spells out for any map
    compared: Keys  # those of them whose values it reads; None if it works out which key to read
    sees_absence: bool  # it can be true or false because a key is not there


def needs_of(expression: str) -> Needs:
    """Raises ValueError for a field that does not exist."""
    strings: list[str] = []

    def set_aside(match: re.Match[str]) -> str:
        if match[0].startswith("//"):
            return ""
        strings.append(match[0][1:-1])
        return f'"{len(strings) - 1}"'

    code = _STRING_OR_COMMENT.sub(set_aside, expression)
    fields: set[str] = set()
    for name, number in _RUN.findall(code):
        field = strings[int(number)] if number else name
        if field and field not in RUN_FIELDS:
            raise ValueError(f"run.{field}: {unknown_name('field', field, RUN_FIELDS)}")
        fields.update([field] if field else RUN_FIELDS)
    _check_span_fields(code)
    if _TEXT_BESIDE_ANOTHER_TYPE.search(code):
        raise ValueError(
            'the values of run.all_attributes are text; write "42" for 42, or use int(...) or double(...)'
        )
    words = {*re.findall(r"\w+", code), *strings}
    of_any_span = {_key(use, strings) for use in _MAP_USE.finditer(code) if use[2] == "all_attributes"}
    span_fields = frozenset(words.intersection(SPAN_FIELDS))
    uses = [*_MAP_USE.finditer(code), *_GROUPS_USE.finditer(code)]
    read = {_key(use, strings) for use in uses if use[3] or use[4]}
    return Needs(
        frozenset(fields),
        span_fields,
        _keys(code, strings),
        frozenset(filter(None, of_any_span)),
        frozenset(filter(None, (_key(use, strings) for use in uses))),
        None if _COMPUTED_INDEX.search(code) or not set(strings).isdisjoint(_MAPS) else frozenset(read),
        "has" in words or not all(use[3] or use[4] for use in uses),
    )


def _check_span_fields(code: str) -> None:
    variables = _SPAN_LOOP.findall(code)
    for variable in set(variables):
        if len(re.findall(_ANY_LOOP.format(variable), code)) > variables.count(variable):
            continue  # the name also stands for something else
        for field, _ in re.findall(rf"(?<![\w.]){variable}{_MEMBER}", code):
            if field and field not in SPAN_FIELDS:
                raise ValueError(f"{variable}.{field}: {unknown_name('span field', field, SPAN_FIELDS)}")


def _key(use: re.Match[str], strings: list[str]) -> str:
    """Empty if the map is used whole."""
    tested, _, name, number = use.groups()
    return name or (strings[int(number or tested)] if number or tested else "")


def _keys(code: str, strings: list[str]) -> Keys:
    keys = {_key(use, strings) for use in _MAP_USE.finditer(code)}
    plain = keys and "" not in keys and not any(set(key) & set("\\\"'") for key in keys)
    return frozenset(keys) if plain and set(strings).isdisjoint(_MAPS) else None
