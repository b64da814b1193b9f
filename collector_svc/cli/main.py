"""The `collector-svc` command. It loads only the module of the subcommand that is given."""

import io
import os
import sys
from importlib import import_module
from typing import Annotated

import typer

from collector_svc.service.logs import set_up_logging
from collector_svc.service.version import name_and_version
from collector_svc.settings.errors import UserError, printable

# Each command with its module in `commands`. That has a function of the command's name, or an `app` of subcommands.
_MODULES = {
    "run": "run",
    **dict.fromkeys(("status", "tail"), "live"),
    "demo": "demo",
    **dict.fromkeys(("process", "explain"), "explain"),
    **dict.fromkeys(("validate", "doctor", "migrate"), "setup"),
    **dict.fromkeys(("query", "report"), "report"),
    "console": "console",
    "replay": "replay",
    **dict.fromkeys(("scan", "schema", "check", "phrases", "hash"), "privacy"),
    "review": "review",
    "subject": "subject",
    "dead-letters": "dead_letters",
}


def application(first_word: str = "") -> typer.Typer:
    app = typer.Typer(
        callback=_options,
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,  # its tracebacks can show local variables, and so span data
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    if first_word == "--version":
        return app
    for name in [first_word] if first_word in _MODULES else _MODULES:
        module = import_module(f"collector_svc.cli.commands.{_MODULES[name]}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name)
        else:
            app.command(name)(getattr(module, name))
    return app


def _show_version(wanted: bool) -> None:
    if wanted:
        print(name_and_version())
        raise typer.Exit


def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Prices, classifies, samples and redacts OpenTelemetry traces of LLM applications."""


def main() -> None:
    # gRPC's core writes to standard error by itself, peer addresses and all.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    # The name models are small; more threads would only take the cores that the workers need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    set_up_logging("warning")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may not take every letter
    try:
        application(*sys.argv[1:2])(prog_name="collector-svc")
    except UserError as error:
        sys.exit("error: " + "\n".join(map(printable, str(error).splitlines())))
    except OSError as error:
        sys.exit(printable(f"error: {error.filename or 'cannot go on'}: {error.strerror}"))
