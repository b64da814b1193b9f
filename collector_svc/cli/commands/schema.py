from pathlib import Path
from typing import Annotated

import typer

from collector_svc.cli.options import ConfigOption, ExporterOption


def schema(
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[FILE...]", help="List the untagged keys in these OTLP files."),
    ] = None,
    config: ConfigOption = None,
    exporter: ExporterOption = None,
    diff: Annotated[
        tuple[Path, Path] | None,
        typer.Option(
            metavar="OLD NEW", help="Show what a change exposes. Both are configs, or both schema files."
        ),
    ] = None,
) -> None:
    """Show what each destination sees of each field."""
    from collector_svc.cli.inputs import read_files
    from collector_svc.cli.views.terminal import console, table, text
    from collector_svc.service import schema_report
    from collector_svc.service.config import load_config

    if diff:
        changes = sorted(
            schema_report.changes(*map(schema_report.load_policies, diff)), key=lambda c: not c.exposes
        )
        rows = table("", "destination", "field", "before", "after")
        for change in changes:
            effect = text("EXPOSES", "bold red") if change.exposes else text("hides", "green")
            rows.add_row(effect, *map(text, (change.destination, change.field, change.before, change.after)))
        console().print(rows if changes else "No field is treated differently.")
        return
    loaded = load_config(config)
    policies = schema_report.policies_of(loaded)
    if files or exporter:
        name = loaded.exporter_name(exporter)
        policies = {name: policies[name]}
    if files:
        print(schema_report.untagged_yaml(policies[name], read_files(files)), end="")
        return
    rows = table("field", *policies)
    for row in schema_report.field_table(policies):
        rows.add_row(*map(text, row))
    console().print(rows)
