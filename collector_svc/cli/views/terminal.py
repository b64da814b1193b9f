"""Tables for people. Text from spans is never read as markup or as control codes."""

import sys

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from collector_svc.settings.text import printable


def console() -> Console:
    # A pipe has no width, and cutting its lines would hide what someone is searching for.
    return Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 200)


def text(value: object, style: str = "", longest: int = 0) -> Text:
    shown = "" if value is None else str(value)
    if longest and len(shown) > longest:
        shown = shown[: longest - 1] + "…"
    return Text(printable(shown), style)


def table(*columns: str, right: tuple[str, ...] = ()) -> Table:
    made = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for column in columns:
        made.add_column(text(column), justify="right" if column in right else "left", overflow="fold")
    return made


def labelled(rows: list[tuple[str, str]]) -> Table:
    made = Table.grid(padding=(0, 2))
    made.add_column(no_wrap=True)
    made.add_column(overflow="fold")
    for label, value in rows:
        made.add_row(text(label, "bold"), text(value))
    return made


def dollars(amount: object) -> str:
    return f"${amount:,.6f}" if isinstance(amount, int | float) else ""
