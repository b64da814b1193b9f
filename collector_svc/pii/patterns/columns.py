"""Values that are personal because of their column: a table's heading and an INSERT's column are keys."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from collector_svc.effort import EFFORT
from collector_svc.pii import keys
from collector_svc.pii.escapes import Decoded
from collector_svc.pii.findings import Finding
from collector_svc.pii.patterns.rules import Extent, Match, PatternRule

_HEADING = r"[^\n|,;\t]{1,40}"
_CELLS = {sign: re.compile(rf'(?:"[^"\n]*"|[^{sign}\n])*') for sign in "|,;\t"}
_SQL_ROW = re.compile(r"""[\s,]*+\(((?:'(?:[^']|'')*+'|"[^"]*+"|\([^()]*+\)|[^'"()])*+)\)""")
_SQL_VALUE = re.compile(r"""(?:'(?:[^']|'')*+'|"[^"]*+"|\([^()]*+\)|[^'"(),])*+""")
_LINE = re.compile(r"\r?\n([^\r\n]+)")
_is_a_parameter = re.compile(r"[$:@]\w+|%(?:\(\w+\))?s|\?").fullmatch
_AROUND_A_CELL = " \t\"'`*[]"

Rows = Iterator[list[Extent]]


@dataclass(frozen=True)
class _ColumnRule(PatternRule):
    selected: Collection[str] = ()

    def findings(self, match: Match, source: Decoded) -> list[Finding]:
        text, sign = source.text, match.groupdict().get("sign")
        cell = _CELLS[sign] if sign else _SQL_VALUE
        entities = [keys.entity_of(text[start:end]) for start, end in _cells(text, match.span("keys"), cell)]
        if sign in (",", ";") and match["keys"].endswith(sign):
            return []  # a list in code, which goes on in the next line
        found = []
        position = match.end()
        while any(entities) and (row := (_LINE if sign else _SQL_ROW).match(text, position)):
            cells, position = _cells(text, row.span(1), cell), row.end()
            if sign and len(cells) != len(entities):
                break
            for entity, (start, end) in zip(entities, cells, strict=False):
                is_wanted = entity in self.selected and not _is_a_parameter(text, start, end)
                if entity and is_wanted and keys.could_be(entity, text[start:end]):
                    found.append(Finding(start, end, entity))
        return found


def _cells(text: str, row: Extent, cell: re.Pattern[str]) -> list[Extent]:
    cells, (position, end) = [], row
    while position <= end and (found := cell.match(text, position, end)):
        EFFORT.spend(2)
        start = found.end() - len(found[0].lstrip(_AROUND_A_CELL))
        cells.append((start, start + len(found[0].strip(_AROUND_A_CELL))))
        position = found.end() + 1
    return cells


@dataclass(frozen=True)
class _SiblingRule(PatternRule):
    selected: Collection[str] = ()

    def findings(self, match: Match, source: Decoded) -> list[Finding]:
        entity = keys.entity_of(match["key"])
        is_found = entity and entity in self.selected and keys.could_be(entity, match["value"])
        return [Finding(*match.span("value"), str(entity))] if is_found else []


def column_rules(entities: Collection[str]) -> list[PatternRule]:
    selected = frozenset(entities)
    headings = rf"\|?{_HEADING}(?P<sign>[|,;\t])(?:{_HEADING}(?P=sign)){{0,40}}(?:{_HEADING})?"
    table = rf"""(?m)(?:^|(?<=["']))(?P<keys>{headings})(?=\r?\n)"""
    insert = r"(?i)\binsert\s+(?:\w+\s+){0,2}into\s+\S{1,128}\s*\((?P<keys>[^()]{1,2000})\)\s*values"
    is_set_to = r"""["']?\s*[:=]\s*["']?"""
    sibling = (
        rf"""(?i)\b(?:name|key){is_set_to}(?P<key>[\w.-]{{2,64}})["']?[\s,]+"""
        rf"""["']?value{is_set_to}(?P<value>[^"'\n,}}]{{1,256}})"""
    )
    return [
        _ColumnRule(
            "", r"[|,;\t][^\n|,;\t]{0,40}\r?\n[^\n|,;\t]{0,60}[|,;\t]", table, reach=1024, selected=selected
        ),
        _ColumnRule("", r"(?i)\)\s*values", insert, reach=2200, selected=selected),
        _SiblingRule("", r"""(?i)[\s,]["']?value["']?\s*[:=]""", sibling, reach=300, selected=selected),
    ]
