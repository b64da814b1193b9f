"""`collector-svc scan`: what the detector finds in text."""

import json
import sys
from collections import Counter
from typing import Annotated

import typer

from collector_svc.cli.options import ConfigOption
from collector_svc.settings.errors import UserError


def scan(
    config: ConfigOption = None,
    jsonl: Annotated[
        bool, typer.Option("--jsonl", help='Read {"text"} lines; write each back with its "spans".')
    ] = False,
) -> None:
    """Find personal data in text on stdin, and print the text masked."""
    from collector_svc.config.loading import load_config
    from collector_svc.pii import Masker

    masker = Masker(load_config(config).redactions["redaction"])
    if sys.stdin.isatty():
        typer.echo("Type or paste text, then press Ctrl-D.", err=True)
    if not jsonl:
        masked = masker.mask(sys.stdin.buffer.read().decode(errors="replace"))
        sys.stdout.buffer.write(masked.text.encode())
        sys.stdout.flush()
        counts = ", ".join(f"{n} {entity}" for entity, n in Counter(masked.entities).most_common())
        line_break = "" if masked.text.endswith("\n") else "\n"
        typer.echo(f"{line_break}Found {counts or 'nothing'}.", err=True)
        return
    for number, line in enumerate(sys.stdin.buffer, start=1):
        if line.strip():
            text = _text_of(line, number)
            spans = [{"start": f.start, "end": f.end, "type": f.type} for f in masker.find(text)]
            typer.echo(json.dumps({"text": text, "spans": spans}))


def _text_of(line: bytes, number: int) -> str:
    try:
        text = json.loads(line)["text"]
    except (ValueError, LookupError, TypeError, RecursionError):
        text = None
    if not isinstance(text, str):
        raise UserError(f'line {number}: expected a JSON object with a string, such as {{"text": "..."}}')
    return text
