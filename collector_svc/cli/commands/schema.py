from pathlib import Path
from typing import Annotated, Literal

import typer

from collector_svc.cli.options import ConfigOption, ExporterOption
from collector_svc.settings.errors import UserError


def schema(
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[FILE...]",
            help="Files of OTLP traces or logs. Their untagged keys are listed, each with a suggested tag.",
        ),
    ] = None,
    config: ConfigOption = None,
    exporter: ExporterOption = None,
    diff: Annotated[
        tuple[Path, Path] | None,
        typer.Option(
            metavar="OLD NEW",
            help="Show what a change exposes, and exit 1 if it does. Both are configs, or both schema files.",
        ),
    ] = None,
    format_: Annotated[
        Literal["text", "csv", "json"], typer.Option("--format", "-f", case_sensitive=False)
    ] = "text",
    fail_on_untagged: Annotated[
        bool, typer.Option("--fail-on-untagged", help="Exit 1 if the files have a key with no tag.")
    ] = False,
    page: Annotated[
        bool, typer.Option("--page", help="Print one page to sign, of the libraries and keys in the files.")
    ] = False,
) -> None:
    """Show what each destination sees of each field."""
    from collector_svc.cli.inputs import read_files
    from collector_svc.cli.views.tabular import write_rows
    from collector_svc.cli.views.terminal import console, table, text
    from collector_svc.config.loading import load_config
    from collector_svc.inspect import schema_report
    from collector_svc.inspect.schema_page import schema_page
    from collector_svc.inspect.untagged_keys import find_untagged

    if fail_on_untagged and (diff or not files):
        raise UserError("--fail-on-untagged needs OTLP files to look in, and does not go with --diff")
    if page and (diff or fail_on_untagged or format_ != "text" or not files):
        raise UserError("--page needs OTLP files to look in, and goes only with --config and --exporter")
    if diff:
        raise typer.Exit(_show_changes(diff, format_))
    loaded = load_config(config)
    if page and files:
        names = [loaded.exporter_name(exporter)] if exporter else loaded.exporters
        return print(*schema_page(loaded, names, read_files(files)), sep="\n")
    policies = schema_report.policies_of(loaded)
    if files or exporter:
        name = loaded.exporter_name(exporter)
        policies = {name: policies[name]}
    if files:
        untagged = find_untagged(policies[name], read_files(files))
        if format_ == "text":
            print(untagged.as_yaml(), end="")
        else:
            write_rows(format_, ("key", "uses", "suggests"), untagged.rows())
        raise typer.Exit(int(fail_on_untagged and bool(untagged)))
    if format_ != "text":
        return write_rows(format_, ("field", *policies), schema_report.field_table(policies))
    rows = table("field", *policies)
    for row in schema_report.field_table(policies):
        rows.add_row(*map(text, row))
    return console().print(rows)


def _show_changes(paths: tuple[Path, Path], format_: str) -> int:
    from dataclasses import astuple

    from collector_svc.cli.views.tabular import write_rows
    from collector_svc.cli.views.terminal import console, table, text
    from collector_svc.inspect import schema_report

    changes = sorted(
        schema_report.changes(*map(schema_report.load_policies, paths)), key=lambda c: not c.exposes
    )
    if format_ == "text":
        rows = table("", "destination", "field", "before", "after")
        for change in changes:
            effect = text("EXPOSES", "bold red") if change.exposes else text("hides", "green")
            rows.add_row(effect, *map(text, (change.destination, change.field, change.before, change.after)))
        console().print(rows if changes else "No field is treated differently.")
    else:
        write_rows(format_, ("destination", "field", "before", "after", "exposes"), map(astuple, changes))
    return int(any(change.exposes for change in changes))
