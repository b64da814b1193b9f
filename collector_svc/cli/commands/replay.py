import os
from typing import Annotated

import typer

from collector_svc.cli.archive_options import ArchiveOption, TraceArgument
from collector_svc.cli.options import ConfigOption


def replay(
    trace: TraceArgument,
    endpoint: Annotated[
        str,
        typer.Option(
            metavar="URL",
            help="An OpenAI-compatible API. Its key, if any, goes in $COLLECTOR_REPLAY_API_KEY.",
        ),
    ],
    config: ConfigOption = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="Ask this model instead.")] = None,
    system: Annotated[
        str | None,
        typer.Option("--system", "--system-prompt", metavar="TEXT", help="Use this system prompt instead."),
    ] = None,
    span: Annotated[
        str, typer.Option(metavar="ID", help="Which model call. By default the last with content.")
    ] = "",
    timeout: Annotated[int, typer.Option(min=1, max=3600, metavar="SECONDS", help="How long to wait.")] = 120,
    exporter: ArchiveOption = None,
) -> None:
    """Send an archived call's messages again at temperature 0, and show how the answer differs."""
    from collector_svc.archive.reading.session import read
    from collector_svc.archive.reading.stored_run import load_run
    from collector_svc.archive.review.replay import (
        KEY_VARIABLE,
        ChatApi,
        caveats,
        choose_call,
        difference,
        request_for,
    )
    from collector_svc.cli.views.stored_run import show_text
    from collector_svc.cli.views.terminal import console, text
    from collector_svc.service.archives import find_archive

    api, options = ChatApi.at(endpoint), find_archive(config, exporter).options
    with read(options) as session:
        exchange = choose_call(load_run(session, trace), span, options.dialect)
    request, screen = request_for(exchange, model, system), console()
    screen.print(text(f"Replaying span {exchange.span['span_id']} with {request['model']} at {api.address}."))
    for caveat in caveats(exchange):
        screen.print(text(caveat, "yellow"))
    answer = api.ask(request, os.environ.get(KEY_VARIABLE, "").strip(), timeout)
    screen.print()
    if exchange.answer is None or exchange.answer == answer:
        show_text(
            screen, "The same answer" if exchange.answer else "No answer was stored. The new one", answer
        )
        return
    for line in difference(exchange.answer, answer):
        screen.print(text(line, {"-": "red", "+": "green", "@": "dim"}.get(line[0], "")), soft_wrap=True)
