"""What a backend refused for good."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from collector_svc.cli.options import ConfigOption, argument, flag, option
from collector_svc.cli.views.output import console, table, text
from collector_svc.config.loading import load_config
from collector_svc.metrics.registry import Registry
from collector_svc.settings.errors import UserError
from collector_svc.store.accounts import DELETED, Accounts
from collector_svc.store.database import Database
from collector_svc.store.dead_letters import UNPROCESSED, DeadLetter, DeadLetters

app = typer.Typer(no_args_is_help=True, help="List, show, retry or delete what a backend refused for good.")

Ids = Annotated[list[int] | None, argument("[ID...]", "From the list.")]
All = Annotated[bool, flag("--all", "Every dead letter.")]


@contextmanager
def _opened(
    config: Path | None, ids: list[int] | None, every: bool, to_change: bool = False
) -> Iterator[tuple[DeadLetters, list[DeadLetter]]]:
    if not ids and not every:
        raise UserError("name the dead letters by id, or pass --all")
    service = load_config(config).service
    with closing(Database(service.state_dir, service.keys, exclusive=False)) as database:
        store = DeadLetters(database, Accounts(database, Registry()))
        letters = {letter.id: letter for letter in store.all()}
        if missing := [id_ for id_ in ids or () if id_ not in letters]:
            raise UserError(f"there is no dead letter {missing[0]}")
        with database.transaction() if to_change else nullcontext():
            yield store, [letters[id_] for id_ in ids or letters]


@app.command("list")
def list_(config: ConfigOption = None) -> None:
    """List them, oldest first."""
    with _opened(config, None, every=True) as (_, letters):
        columns = "id", "time (UTC)", "exporter", "signal", "items", "bytes", "reason"
        rows = table(*columns, right=("id", "items", "bytes"))
        for each in letters:
            time = f"{datetime.fromtimestamp(each.at, UTC):%Y-%m-%d %H:%M:%S}"
            reason = each.reason + (" (retry requested)" if each.retrying else "")
            cells = each.id, time, each.exporter, each.payload, each.count, each.size, reason
            rows.add_row(*map(text, cells))
        console().print(rows if letters else "No dead letters.")


@app.command()
def show(ids: Ids = None, every: All = False, config: ConfigOption = None) -> None:
    """Print them as OTLP/JSON lines. They were redacted before they were refused."""
    with _opened(config, ids, every) as (store, letters):
        for letter in letters:
            if letter.exporter == UNPROCESSED:
                print(f"{letter.id} is not shown, since it has not been redacted.", file=sys.stderr)
            elif batch := store.read(letter.id):
                sys.stdout.buffer.write(batch.json_lines())


@app.command()
def retry(
    ids: Ids = None,
    every: All = False,
    to: Annotated[
        str | None, option("EXPORTER", "For those whose own exporter is gone. They are not redacted again.")
    ] = None,
    config: ConfigOption = None,
) -> None:
    """Send them again, each to the exporter that it was redacted for."""
    loaded = load_config(config)
    with _opened(config, ids, every, to_change=True) as (store, letters):
        takes = {(name, payload) for name, each in loaded.exporters.items() for payload in each.payloads}
        stranded = [
            each
            for each in letters
            if each.exporter != UNPROCESSED and (each.exporter, each.payload) not in takes
        ]
        if stranded and to is None:
            gone = sorted({each.exporter for each in stranded})
            others = ", ".join(name for name in loaded.exporters if name not in gone) or "none"
            raise UserError(
                f"{sum(each.count for each in stranded):,} of these items were redacted for {' or '.join(gone)}, "
                "which is no longer configured to take them. If another exporter may see the same, "
                f"name it with --to; there is {others}"
            )
        if stranded:
            name = loaded.exporter_name(to)
            if unwanted := {each.payload for each in stranded} - loaded.exporters[name].payloads:
                raise UserError(f"{name} takes no {min(unwanted)}; name the other dead letters by id")
            store.give_to(name, [each.id for each in stranded])
        store.request_retry([letter.id for letter in letters])
    count = sum(letter.count for letter in letters)
    print(f"{count:,} items will be sent again: at once if the service is running, else when it starts.")


@app.command()
def delete(ids: Ids = None, every: All = False, config: ConfigOption = None) -> None:
    """Delete them for good."""
    with _opened(config, ids, every, to_change=True) as (store, letters):
        store.delete([letter.id for letter in letters], DELETED)
    print(f"Deleted {sum(letter.count for letter in letters):,} items.")
