from typing import Annotated

import typer

from collector_svc.cli.options import ConfigOption


def doctor(
    config: ConfigOption = None,
    forward: Annotated[
        str | None, typer.Option(metavar="URL", help="Check this backend, as `run --forward` would use it.")
    ] = None,
) -> None:
    """Try each exporter with an empty request, and name any fault. Exits with 1 if there is one."""
    import uvloop

    from collector_svc.exporters.doctor import diagnose_all
    from collector_svc.service.config import load_config
    from collector_svc.settings.text import printable

    exporters = load_config(config, forward).exporters
    faults = uvloop.run(diagnose_all(exporters))
    for name, fault in faults.items():
        print(printable(f"{'FAIL' if fault else 'ok':4}  {name}: {exporters[name].describe()}"))
        if fault:
            print(printable(f"      {fault}"))
    raise typer.Exit(1 if any(faults.values()) else 0)
