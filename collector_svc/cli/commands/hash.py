import sys
from typing import Annotated

import typer

from collector_svc.cli.options import ConfigOption


def hash(
    value: Annotated[
        str, typer.Argument(help="An identity. - reads it from standard input, out of the shell's history.")
    ],
    config: ConfigOption = None,
) -> None:
    """Print a value's pseudonym, to search a backend with. Those under previous secrets follow."""
    from collector_svc.config.loading import load_config
    from collector_svc.record.pseudonyms import Hasher

    identity = sys.stdin.read() if value == "-" else value
    for key in load_config(config).service.keys.all:
        print(Hasher(key).identity(identity))
