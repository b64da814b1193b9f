"""Rows as a terminal table, JSON, YAML or CSV. Users' text never becomes markup, a control code or a formula."""

import itertools
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import yaml
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from collector_svc.reports.text_formats import as_json, flat, in_utc, write_csv
from collector_svc.settings.errors import printable

MAX_TABLE_ROWS = 1000
LONGEST_CELL = 500


def console() -> Console:
    # A pipe has no width, and cutting its lines would hide what someone is searching for.
    return Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 200)


def text(value: object, style: str = "", longest: int = 0) -> Text:
    shown = "" if value is None else str(value)
    if longest and len(shown) > longest:
        shown = shown[: longest - 1] + "…"
    return Text(printable(shown), style)


def table(*columns: str, right: tuple[str, ...] = (), rows: Iterable[Iterable[object]] = ()) -> Table:
    """A cell that is not styled already is shown as plain text."""
    made = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for column in columns:
        made.add_column(text(column), justify="right" if column in right else "left", overflow="fold")
    for row in rows:
        made.add_row(*(cell if isinstance(cell, Text) else text(cell) for cell in row))
    return made


def labelled(rows: Iterable[tuple[str, str | Text]]) -> Table:
    made = Table.grid(padding=(0, 2))
    made.add_column(no_wrap=True)
    made.add_column(overflow="fold")
    for label, value in rows:
        made.add_row(text(label, "bold"), value if isinstance(value, Text) else text(value))
    return made


def dollars(amount: object) -> str:
    return f"${amount:,.6f}" if isinstance(amount, int | float) else ""


@contextmanager
def destination(path: Path | None) -> Iterator[TextIO]:
    """A file that only its owner can read, or standard output."""
    if path is None or str(path) == "-":
        yield sys.stdout
        return
    descriptor = os.open(path, os.O_CREAT | os.O_TRUNC | os.O_WRONLY, 0o600)
    with open(descriptor, "w", encoding="utf-8", newline="") as file:
        yield file


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        """Only within double quotes does YAML read an escape, such as those that `printable` writes."""
        return super().represent_scalar(tag, value, style if value.replace("\n", "").isprintable() else '"')


def as_yaml(value: Any) -> str:
    dumped = yaml.dump(
        in_utc(value), Dumper=_Dumper, sort_keys=False, allow_unicode=True, explicit_start=True, width=110
    )
    return "\n".join(map(printable, dumped.split("\n")))


def write_rows(format_: str, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    if format_ == "table":
        print_table(columns, rows)
    else:
        (write_json if format_ == "json" else write_csv)(sys.stdout, columns, rows)


def write_json(out: TextIO, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    names = _distinct(columns)
    separator = "["
    for row in rows:
        out.write(f"{separator}\n{as_json(dict(zip(names, row, strict=True)))}")
        separator = ","
    out.write("[]\n" if separator == "[" else "\n]\n")


def print_table(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    first = list(itertools.islice(rows, MAX_TABLE_ROWS + 1))
    numbers = {
        name for row in first for name, cell in zip(columns, row, strict=True) if type(cell) in (int, float)
    }
    cells = ([text(flat(cell), longest=LONGEST_CELL) for cell in row] for row in first[:MAX_TABLE_ROWS])
    screen = console()
    screen.print(table(*columns, right=tuple(numbers), rows=cells))
    if len(first) > MAX_TABLE_ROWS:
        screen.print(f"These are the first {MAX_TABLE_ROWS:,} rows; --format csv or json gives all.")
    else:
        screen.print(f"{len(first):,} {'row' if len(first) == 1 else 'rows'}")


def _distinct(columns: Sequence[str]) -> list[str]:
    names: dict[str, None] = {}
    for name in columns:
        candidates = itertools.chain([name], (f"{name}_{number}" for number in itertools.count(2)))
        names[next(each for each in candidates if each not in names)] = None
    return list(names)


def say(line: str) -> None:
    print(printable(line))
