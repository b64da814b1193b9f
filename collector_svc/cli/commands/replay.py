"""Asks a model again what a stored run or a dataset asked."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated

import typer

from collector_svc.answers.exchanges import Exchange
from collector_svc.cli.options import ArchiveOption, ConfigOption, argument, flag, option
from collector_svc.cli.views.output import console, destination, text
from collector_svc.cli.views.run import show_text
from collector_svc.config.loading import load_config
from collector_svc.inspect.archives import find_archive
from collector_svc.inspect.replay_clients import Clients
from collector_svc.record.stored_run import Row
from collector_svc.reports.text_formats import as_json, write_csv_rows
from collector_svc.review.replay import (
    Example,
    caveats,
    choose_call,
    difference,
    read_dataset,
    replay_all,
    request_for,
)
from collector_svc.settings.errors import UserError


def replay(
    endpoint: Annotated[
        str, option("URL", "An OpenAI-compatible API. Its key, if any, goes in $COLLECTOR_REPLAY_API_KEY.")
    ],
    trace: Annotated[str | None, argument("[TRACE]", "A trace id, or its start.")] = None,
    dataset: Annotated[
        Path | None, option("FILE", "Replay what `review export` wrote, in place of one run.")
    ] = None,
    config: ConfigOption = None,
    model: Annotated[str | None, option("NAME", "Ask this model instead.")] = None,
    system: Annotated[
        str | None, option("TEXT", "Use this system prompt instead.", "--system", "--system-prompt")
    ] = None,
    span: Annotated[str, option("ID", "Which model call. By default the one that `review` shows.")] = "",
    output: Annotated[
        Path | None, option("FILE", "For a dataset: JSON Lines, or CSV if it ends in .csv.", "--output", "-o")
    ] = None,
    judge: Annotated[
        bool, flag("--judge", "For a dataset: have the config's judge grade the meaning of each answer.")
    ] = False,
    timeout: Annotated[int, typer.Option(min=1, max=3600, metavar="SECONDS", help="How long to wait.")] = 120,
    exporter: ArchiveOption = None,
) -> None:
    """Send an archived call, or a golden dataset, to a model at temperature 0, and show the new answers."""
    is_of_a_dataset = bool(dataset and not (trace or span))
    if not is_of_a_dataset and (not trace or dataset or output or judge):
        raise UserError(
            "give a trace id, with --span if you like, or else --dataset FILE, with --output and --judge if you like"
        )
    with Clients(endpoint, timeout) as clients:
        if dataset:
            grade = clients.grader(load_config(config)) if judge else None
            examples = read_dataset(dataset, model)
            if output and output.exists() and output.samefile(dataset):
                raise UserError("--output would overwrite the dataset")
            _write_replays(examples, replay_all(examples, clients.ask, model, system, grade), output)
            return
        archive = find_archive(config, exporter)
        with archive.storage.read() as session:
            exchange = choose_call(session.load_run(trace or ""), span, archive.dialect)
        _replay_call(exchange, clients.ask, str(clients.api.address), model, system)


def _replay_call(
    exchange: Exchange, ask: Callable[[Row], str], address: str, model: str | None, system: str | None
) -> None:
    model, screen = model or exchange.span["request_model"] or exchange.span["model"], console()
    if not model:
        raise UserError("the stored call names no model; give one with --model")
    screen.print(text(f"Replaying span {exchange.span['span_id']} with {model} at {address}."))
    for caveat in caveats(exchange):
        screen.print(text(caveat, "yellow"))
    answer = ask(request_for(exchange, model, system))
    screen.print()
    if exchange.answer is None or exchange.answer == answer:
        heading = "The same answer" if exchange.answer else "No answer was stored. The new one"
        show_text(screen, heading, answer)
        return
    for line in difference(exchange.answer, answer):
        screen.print(text(line, {"-": "red", "+": "green", "@": "dim"}.get(line[0], "")), soft_wrap=True)


def _write_replays(examples: list[Example], rows: Iterator[Row], output: Path | None) -> None:
    outcomes = Counter[str]()
    is_csv = output is not None and output.suffix.lower() == ".csv"
    with destination(output) as out:
        for number, (example, row) in enumerate(zip(examples, rows, strict=True), 1):
            if is_csv:
                write_csv_rows(out, [row.keys(), row.values()] if number == 1 else [row.values()])
            else:
                print(as_json(row), file=out)
            out.flush()  # what has been paid for survives an interruption
            outcome = {True: "as expected", False: "different", None: "with nothing expected"}[row["same"]]
            outcome = "without input" if not example.messages else "failed" if row["error"] else outcome
            outcomes[outcome] += 1
            cause = f": {row['error']}" if outcome == "failed" else ""
            print(f"{number:,} of {len(examples):,}: {outcome}{cause}", file=sys.stderr)
    counts = ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.most_common())
    print(f"{len(examples):,} examples: {counts}", file=sys.stderr)
    if outcomes["failed"]:
        raise typer.Exit(1)
