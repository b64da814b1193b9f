"""Values as JSON and rows as CSV. Users' text never becomes a control code or a formula."""

import csv
import itertools
import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any, TextIO

import msgspec

from collector_svc.settings.errors import printable

_encode = msgspec.json.Encoder(enc_hook=str, decimal_format="number").encode
_is_formula = re.compile(r"[\s\ufeff]*[=+\-@＝＋－＠]|[\t\r\n]").match
# JSON escapes the other control characters by itself.
_UNESCAPED_CONTROLS = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def in_utc(value: Any) -> Any:
    """The archive's times are UTC without saying so."""
    if isinstance(value, datetime):
        return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)
    if isinstance(value, dict):
        return {key if isinstance(key, str) else str(key): in_utc(item) for key, item in value.items()}
    return [in_utc(item) for item in value] if isinstance(value, list | tuple) else value


def as_json(value: Any) -> str:
    return _UNESCAPED_CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", _encode(in_utc(value)).decode())


def write_csv(out: TextIO, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    write_csv_rows(out, itertools.chain([columns], rows))


def write_csv_rows(out: TextIO, rows: Iterable[Iterable[Any]]) -> None:
    csv.writer(out, lineterminator="\n").writerows(map(_csv_cell, row) for row in rows)


def flat(cell: Any) -> Any:
    return as_json(cell) if isinstance(cell, list | tuple | dict | bool) else cell


def _csv_cell(cell: Any) -> Any:
    cell = flat(cell)
    if not isinstance(cell, str | bytes):
        return cell
    cell = cell.hex() if isinstance(cell, bytes) else cell
    safe = "\n".join(map(printable, cell.split("\n")))
    # Where the list separator is a semicolon, a spreadsheet starts a new cell after one.
    safe = re.sub(r';(?=[\s"]*[=+\-@])', ";'", safe)
    return f"'{safe}" if _is_formula(cell) else safe
