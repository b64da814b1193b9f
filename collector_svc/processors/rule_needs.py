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
    uses = [_use(match, strings) for pattern in (_MAP_USE, _GROUPS_USE) for match in pattern.finditer(code)]
    keys = frozenset(use.key for use in uses if use.map != "groups")
    are_plain = keys and "" not in keys and set("".join(keys)).isdisjoint("\\\"'")
    indexes_run = not set(strings).isdisjoint(_MAPS)  # as in `run["resource"]`, whose keys are not looked for
    read = frozenset(use.key for use in uses if use.reads_value)
    return Needs(
        fields=frozenset(fields),
        span_fields=frozenset(words.intersection(SPAN_FIELDS)),
        keys=keys if are_plain and not indexes_run else None,
        keys_of_any_span=frozenset(use.key for use in uses if use.key and use.map == "all_attributes"),
        spelled=frozenset(use.key for use in uses if use.key),
        compared=None if indexes_run or _COMPUTED_INDEX.search(code) else read,
        sees_absence="has" in words or not all(use.reads_value for use in uses),
    )


def _check_span_fields(code: str) -> None:
    variables = _SPAN_LOOP.findall(code)
    for variable in set(variables):
        if len(re.findall(_ANY_LOOP.format(variable), code)) > variables.count(variable):
            continue  # the name also stands for something else
        for field, _ in re.findall(rf"(?<![\w.]){variable}{_MEMBER}", code):
            if field and field not in SPAN_FIELDS:
                raise ValueError(f"{variable}.{field}: {unknown_name('span field', field, SPAN_FIELDS)}")


class _Use(NamedTuple):
    map: str
    key: str  # empty if the map is used whole
    reads_value: bool  # and does not only ask whether the key is there


def _use(match: re.Match[str], strings: list[str]) -> _Use:
    tested, map_name, name, number = match.groups()
    key = name or (strings[int(number or tested)] if number or tested else "")
    return _Use(map_name, key, bool(name or number))
