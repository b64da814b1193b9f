"""The commands that sum up the archive."""

import sys
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from collector_svc.cli.options import (
    FORMAT_OPTION,
    ArchiveOption,
    ConfigOption,
    OutputOption,
    SinceOption,
    UntilOption,
    argument,
    flag,
    option,
)
from collector_svc.cli.views.output import (
    MAX_TABLE_ROWS,
    console,
    destination,
    table,
    text,
    write_rows,
)
from collector_svc.inspect.archives import find_archive
from collector_svc.processors.cost.price_file import PriceFile
from collector_svc.processors.cost.settings import CostSettings
from collector_svc.reports.bills.bill import BillOptions, read_bill
from collector_svc.reports.choose import Request
from collector_svc.reports.compare import worse_measures
from collector_svc.reports.model import Section, Window
from collector_svc.reports.reconcile import period_of, reconcile
from collector_svc.settings.errors import UserError, printable
from collector_svc.settings.types import parse_fraction
from collector_svc.settings.validation import load_file

MAX_SQL_LENGTH = 1_000_000
_BILL = "For reconcile: "


def _column_option(what: str) -> Any:
    return option("NAME", f"{_BILL}the bill's column of {what}, if it is not found by itself.")


def report(
    words: Annotated[
        list[str] | None,
        argument(
            "[spend|budgets|errors|slo|quality|judge|changes|compare A B|reconcile BILL.csv]",
            "By default the first five.",
        ),
    ] = None,
    config: ConfigOption = None,
    by: Annotated[
        list[str] | None,
        option(
            "KEY",
            "Group by model, provider, service, prompt_version, actor or an attribute. May be repeated.",
            "--by",
            "--group-by",
        ),
    ] = None,
    period: Annotated[str | None, option("UNIT", "hour, day, week or month.")] = None,
    since: SinceOption = None,
    until: UntilOption = None,
    month: Annotated[
        str | None, option("YYYY-MM", "One calendar month, in place of --since and --until.")
    ] = None,
    prices: Annotated[
        Path | None, option("FILE", "For spend: also show the same usage at this file's prices.")
    ] = None,
    fail_if_worse: Annotated[
        bool, flag("--fail-if-worse", "For compare: exit with 1 if B is clearly worse than A.")
    ] = False,
    tolerance: Annotated[
        str, option("SHARE", f"{_BILL}exit with 1 if the gaps are over this share of the bill.")
    ] = "1%",
    provider: Annotated[
        list[str] | None, option("NAME", f"{_BILL}whose bill it is. May be repeated.")
    ] = None,
    date_column: Annotated[str | None, _column_option("dates")] = None,
    model_column: Annotated[str | None, _column_option("models")] = None,
    cost_column: Annotated[str | None, _column_option("costs")] = None,
    date_order: Annotated[
        Literal["dmy", "mdy", "ymd"] | None,
        typer.Option(case_sensitive=False, help=f"{_BILL}whether 01/02/2026 has the day or the month first."),
    ] = None,
    decimal_mark: Annotated[
        Literal[".", ","] | None, typer.Option(help=f"{_BILL}the mark before a fraction of a dollar.")
    ] = None,
    cost_unit: Annotated[
        Literal["dollars", "cents"] | None, typer.Option(help=f"{_BILL}what the bill's costs are in.")
    ] = None,
    format_: Annotated[
        Literal["table", "csv", "json", "html"] | None,
        typer.Option(
            "--format",
            "-f",
            case_sensitive=False,
            help="By default as --output ends, else table. csv and json hold one report: spend, unless one is named.",
        ),
    ] = None,
    output: OutputOption = None,
    exporter: ArchiveOption = None,
) -> None:
    """Report spend, budgets, errors, SLOs and quality, compare two versions, or reconcile a bill."""
    request = Request.parse(words or [], by or [], period, Window.parse(since, until, month))
    if prices and request.kind not in (None, "spend"):
        raise UserError("--prices goes with `report spend`")
    if fail_if_worse and request.kind != "compare":
        raise UserError("--fail-if-worse goes with `report compare A B`")
    if provider and request.kind != "reconcile":
        raise UserError(
            "--provider goes with `report reconcile`; to see each one's spend, give --by provider"
        )
    archive, window, is_within = find_archive(config, exporter), request.window, True
    if request.kind == "reconcile":
        path, allowed = Path((words or [])[1]), _share(tolerance)
        if output and output.exists() and output.samefile(path):
            raise UserError("--output would overwrite the bill")
        named = {"date": date_column, "model": model_column, "cost": cost_column}
        columns = {role: name for role, name in named.items() if name}
        bill = read_bill(path, BillOptions(columns, date_order, decimal_mark, cost_unit))
        window = period_of(bill, window)
        with archive.storage.read(window.since, window.until) as session:
            section, is_within = reconcile(session, window, bill, provider or [], allowed)
        sections = [section]
    else:
        other_prices = load_file(prices, PriceFile) if prices else None
        costs = archive.config.cost or CostSettings()
        objectives, budgets = archive.settings.slo, archive.config.budgets()
        with archive.storage.read(window.since, window.until) as session:
            sections = request.sections(session, objectives, budgets, costs, other_prices)
    _write_report(sections, window, session.warnings, format_, output)
    if fail_if_worse and (worse := worse_measures(sections[0], archive.config.errors.lower_is_better)):
        sys.exit(printable(f"{request.values[1]} is worse than {request.values[0]} in {', '.join(worse)}"))
    if not is_within:
        raise typer.Exit(1)


def _share(given: str) -> float:
    with suppress(ValueError):
        # A bare 1 is more likely meant as 1% than as 100%, which would pass anything.
        if (share := parse_fraction(given)) < 1 or "%" in given:
            return share
    raise UserError("--tolerance takes a percentage, such as 1%, or a fraction, such as 0.01")


def query(
    sql: Annotated[str, argument("SQL", "One DuckDB SELECT. - reads it from standard input.")],
    config: ConfigOption = None,
    format_: Annotated[Literal["table", "json", "csv"], FORMAT_OPTION] = "table",
    exporter: ArchiveOption = None,
) -> None:
    """Run read-only SQL on the archive's views: spans, runs, calls, spend, evaluations, events, logs and content."""
    statement = sys.stdin.read(MAX_SQL_LENGTH + 1) if sql == "-" else sql
    if len(statement) > MAX_SQL_LENGTH:
        raise UserError(f"the SQL is over {MAX_SQL_LENGTH:,} characters")
    with find_archive(config, exporter).storage.query(statement) as (columns, rows):
        write_rows(format_, columns, rows)


def _write_report(
    sections: list[Section], window: Window, warnings: list[str], format_: str | None, path: Path | None
) -> None:
    format_ = format_ or (path.suffix.lower().removeprefix(".") if path else "table")
    with destination(path) as out, redirect_stdout(out):
        if format_ in ("html", "htm"):
            from collector_svc.reports.page import html_page

            out.write(html_page(sections, window, warnings))
        elif format_ in ("csv", "json"):
            write_rows(format_, list(sections[0].columns), sections[0].plain())
            if sections[0].needs_its_notes:
                for note in sections[0].notes:
                    print(printable(note), file=sys.stderr)
        else:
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
