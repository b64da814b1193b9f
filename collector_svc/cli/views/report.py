"""A report on a terminal or in a file."""

import sys
from contextlib import redirect_stdout
from pathlib import Path

from collector_svc.cli.views.tabular import MAX_TABLE_ROWS, destination, write_csv, write_json
from collector_svc.cli.views.terminal import console, table, text
from collector_svc.reports.model import Section, Window
from collector_svc.reports.page import html_page
from collector_svc.settings.text import printable


def write_report(
    sections: list[Section], window: Window, warnings: list[str], format_: str | None, path: Path | None
) -> None:
    format_ = format_ or (path.suffix.lower().removeprefix(".") if path else "table")
    with destination(path) as out:
        if format_ in ("html", "htm"):
            out.write(html_page(sections, window, warnings))
        elif format_ in ("csv", "json"):
            (write_csv if format_ == "csv" else write_json)(
                out, list(sections[0].columns), sections[0].plain()
            )
            if sections[0].needs_its_notes:
                for note in sections[0].notes:
                    print(printable(note), file=sys.stderr)
        else:
            with redirect_stdout(out):
                if path:  # a terminal has had them on standard error
                    for warning in warnings:
                        console().print(text(warning))
                for section in sections:
                    _show(section)


def _show(section: Section) -> None:
    screen = console()
    screen.print(text(section.title, "bold"))
    if not section.rows:
        screen.print("Nothing in this period.\n")
        return
    headings = {name.replace("_", " "): unit for name, unit in section.columns.items()}
    rows = table(*headings, right=tuple(name for name, unit in headings.items() if unit != "text"))
    for row in section.shown()[:MAX_TABLE_ROWS]:
        rows.add_row(*(text(cell, longest=120) for cell in row))
    screen.print(rows)
    if len(section.rows) > MAX_TABLE_ROWS:
        screen.print(f"These are the first {MAX_TABLE_ROWS:,} rows; --format csv gives all.")
    for note in section.notes:
        screen.print(text(note, "dim"))
    screen.print()
