from pathlib import Path
from typing import Annotated

import typer

from collector_svc.cli.options import ConfigOption


def doctor(
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[FILE...]", help="Sample OTLP traffic, to try the `when` rules on. It is not sent."
        ),
    ] = None,
    config: ConfigOption = None,
    forward: Annotated[
        str | None, typer.Option(metavar="URL", help="Check this backend, as `run --forward` would use it.")
    ] = None,
) -> None:
    """Try each exporter with an empty request, and name any fault. Exits with 1 if there is one."""
    import uvloop

    from collector_svc.cli.inputs import read_files
    from collector_svc.config.loading import load_config
    from collector_svc.exporters.doctor import diagnose_all
    from collector_svc.inspect.rule_checks import near_misses, problems_on
    from collector_svc.settings.text import printable

    loaded = load_config(config, forward)
    exporters, problems = loaded.exporters, problems_on(loaded, read_files(files)) if files else []
    faults = uvloop.run(diagnose_all(exporters))
    for name, fault in faults.items():
        print(printable(f"{'FAIL' if fault else 'ok':4}  {name}: {exporters[name].describe()}"))
        if fault:
            print(printable(f"      {fault}"))
    for label, lines in (("FAIL", problems), ("note", near_misses(loaded))):
        for line in lines:
            print(printable(f"{label}  {line}"))
    if not files and any(each.when for each in exporters.values()):
        print("note  To see whether the `when` rules find their keys, name a file of sample traffic.")
    raise typer.Exit(1 if problems or any(faults.values()) else 0)
