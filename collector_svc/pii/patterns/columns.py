"""Values that are personal because of their column: a table's heading and an INSERT's column are keys."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from collector_svc.effort import EFFORT
from collector_svc.pii.escapes import Decoded
from collector_svc.pii.findings import Finding
from collector_svc.pii.patterns.named_ids import entity_by_key, is_a_naming_key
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
        headings = [text[start:end] for start, end in _cells(text, match.span("keys"), cell)]
        if sign in (",", ";") and match["keys"].endswith(sign):
            return []  # a list in code, which goes on in the next line
        found = []
        position, has_a_key = match.end(), any(map(is_a_naming_key, headings))
        while has_a_key and (row := (_LINE if sign else _SQL_ROW).match(text, position)):
            cells, position = _cells(text, row.span(1), cell), row.end()
            if sign and len(cells) != len(headings):
                break
            for heading, (start, end) in zip(headings, cells, strict=False):
                entity = entity_by_key(heading, text[start:end], self.selected)
                if entity and not _is_a_parameter(text, start, end):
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
        entity = entity_by_key(match["key"], match["value"], self.selected)
        return [Finding(*match.span("value"), entity)] if entity else []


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
