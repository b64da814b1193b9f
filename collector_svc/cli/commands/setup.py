"""The commands that prepare for `run`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer
import uvloop

from collector_svc.cli.inputs import read_files
from collector_svc.cli.options import ArchiveOption, ConfigOption, argument, option
from collector_svc.cli.views.output import say
from collector_svc.config.description import check_and_describe
from collector_svc.config.loading import load_config
from collector_svc.exporters.doctor import diagnose_all
from collector_svc.exporters.kafka import KafkaExporterSettings
from collector_svc.inspect.archives import find_archive
from collector_svc.inspect.offline import routing_problems_on
from collector_svc.inspect.rules import near_misses
from collector_svc.settings.errors import UserError
from collector_svc.store.database import FILE_NAME, Database


def validate(config: ConfigOption = None) -> None:
    """Check a config and the files it names, and say what it will do."""
    for line in check_and_describe(load_config(config)):
        say(line)
    print(f"{config or 'The default config'} is valid.")


def doctor(
    files: Annotated[
        list[Path] | None,
        argument("[FILE...]", "Sample OTLP traffic, to try the `when` rules on. It is not sent."),
    ] = None,
    config: ConfigOption = None,
    forward: Annotated[
        str | None, option("URL", "Check this backend, as `run --forward` would use it.")
    ] = None,
) -> None:
    """Try each exporter with an empty request, and name any fault. Exits with 1 if there is one."""
    loaded = load_config(config, forward)
    exporters, problems = loaded.exporters, routing_problems_on(loaded, read_files(files)) if files else []
    if loaded.kafka:
        exporters = {"receivers.kafka": KafkaExporterSettings.reaching(loaded.kafka), **exporters}
    faults = uvloop.run(diagnose_all(exporters))
    for name, fault in faults.items():
        say(f"{'FAIL' if fault else 'ok':4}  {name}: {exporters[name].describe()}")
        if fault:
            say(f"      {fault}")
    for label, lines in (("FAIL", problems), ("note", near_misses(loaded))):
        for line in lines:
            say(f"{label}  {line}")
    if not files and any(each.when for each in exporters.values()):
        print("note  To see whether the `when` rules find their keys, name a file of sample traffic.")
    raise typer.Exit(1 if problems or any(faults.values()) else 0)


def migrate(
    config: ConfigOption = None,
    source: Annotated[
        Path | None, option("DIRECTORY", "Copy this archive into the config's database.", "--from")
    ] = None,
    exporter: ArchiveOption = None,
) -> None:
    """Bring the store and the archives to this version's formats, as the service does when it starts."""
    if source:
        archive = find_archive(config, exporter)
        counts = archive.settings.move_in(archive.config.service.keys, source)
        had = ", ".join(f"{count:,} {name}" for name, count in counts.items())
        say(f"{source} had {had}. What was new of that is now in {archive.settings.place}.")
        say(f"Delete {source} once you have compared a report, since no erasure reaches it any more.")
        return
    loaded = load_config(config, default_exporter="file" if config else "archive")
    service, done = loaded.service, []
    if (service.state_dir / FILE_NAME).exists():
        with closing(Database(service.state_dir, service.keys)):  # which refuses while a service runs
            done.append(str(service.state_dir))
    for settings in loaded.archives.values():
        if settings.database or settings.path.exists():
            if not settings.storage(service.keys).migrate(may_create=bool(settings.database)):
                raise UserError(f"this user cannot write to {settings.place}")
            done.append(settings.place)
    for place in done:
        say(f"{place} is up to date.")
    if not done:
        print("Nothing has been stored yet.")
