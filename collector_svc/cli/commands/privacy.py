"""The commands for working out and testing a redaction policy."""

import json
import sys
from collections import Counter
from dataclasses import astuple
from pathlib import Path
from typing import Annotated, Literal

import typer

from collector_svc.cli.inputs import read_files
from collector_svc.cli.options import FORMAT_OPTION, ConfigOption, ExporterOption, argument, flag, option
from collector_svc.cli.views.output import console, say, table, text, write_rows
from collector_svc.config.loading import load_config
from collector_svc.inspect import schema_report
from collector_svc.inspect.policy_tests import failures_of, read_tests
from collector_svc.inspect.schema_report import schema_page
from collector_svc.inspect.untagged_keys import find_untagged
from collector_svc.pii.masker import Masker
from collector_svc.record.pseudonyms import Hasher
from collector_svc.redaction.source_phrases import phrases_in, source_files
from collector_svc.settings.errors import UserError, printable


def schema(
    files: Annotated[
        list[Path] | None,
        argument(
            "[FILE...]",
            "Files of OTLP traces or logs. Their untagged keys are listed, each with a suggested tag.",
        ),
    ] = None,
    config: ConfigOption = None,
    exporter: ExporterOption = None,
    diff: Annotated[
        tuple[Path, Path] | None,
        option(
            "OLD NEW",
            "Show what a change exposes, and exit 1 if it does. Both are configs, or both schema files.",
        ),
    ] = None,
    format_: Annotated[Literal["text", "csv", "json"], FORMAT_OPTION] = "text",
    fail_on_untagged: Annotated[
        bool, flag("--fail-on-untagged", "Exit 1 if the files have a key with no tag.")
    ] = False,
    page: Annotated[
        bool, flag("--page", "Print one page to sign, of the libraries and keys in the files.")
    ] = False,
) -> None:
    """Show what each destination sees of each field."""
    if fail_on_untagged and (diff or not files):
        raise UserError("--fail-on-untagged needs OTLP files to look in, and does not go with --diff")
    if page and (diff or fail_on_untagged or format_ != "text" or not files):
        raise UserError("--page needs OTLP files to look in, and goes only with --config and --exporter")
    if diff:
        raise typer.Exit(_show_changes(diff, format_))
    loaded = load_config(config)
    if page and files:
        names = [loaded.exporter_name(exporter)] if exporter else loaded.exporters
        return print(*schema_page(loaded, names, read_files(files)), sep="\n")
    policies = schema_report.policies_of(loaded)
    if files or exporter:
        name = loaded.exporter_name(exporter)
        policies = {name: policies[name]}
    if files:
        untagged = find_untagged(policies[name], read_files(files))
        if format_ == "text":
            print(untagged.as_yaml(), end="")
        else:
            write_rows(format_, ("key", "uses", "suggests"), untagged.rows())
        raise typer.Exit(int(fail_on_untagged and bool(untagged)))
    fields = schema_report.field_table(policies)
    if format_ != "text":
        return write_rows(format_, ("field", *policies), fields)
    return console().print(table("field", *policies, rows=fields))


def _show_changes(paths: tuple[Path, Path], format_: str) -> int:
    old, new = map(schema_report.load_policies, paths)
    changes = sorted(schema_report.changes(old, new), key=lambda change: not change.exposes)
    if format_ == "text":
        rows = table("", "destination", "field", "before", "after")
        for change in changes:
            effect = text("EXPOSES", "bold red") if change.exposes else text("hides", "green")
            rows.add_row(effect, *map(text, (change.destination, change.field, change.before, change.after)))
        console().print(rows if changes else "No field is treated differently.")
    else:
        write_rows(format_, ("destination", "field", "before", "after", "exposes"), map(astuple, changes))
    return int(any(change.exposes for change in changes))


def check(
    files: Annotated[list[Path], argument("FILE...", "YAML files of policy tests.")],
    config: ConfigOption = None,
) -> None:
    """Run policy tests: what must be absent, present or hashed in an exporter's output. Exits 1 on a failure."""
    loaded = load_config(config)
    tests = [test for path in files for test in read_tests(path, loaded)]
    failed = 0
    for test in tests:
        failures = failures_of(test, loaded)
        failed += bool(failures)
        say(f"{'FAIL' if failures else 'ok  '} {test.name}")
        for failure in failures:
            say(f"     {failure}")
    print(f"{len(tests) - failed:,} passed, {failed:,} failed")
    raise typer.Exit(int(failed > 0))


def scan(
    config: ConfigOption = None,
    jsonl: Annotated[bool, flag("--jsonl", 'Read {"text"} lines; write each back with its "spans".')] = False,
) -> None:
    """Find personal data in text on stdin, and print the text masked."""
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


def phrases(
    directories: Annotated[list[Path], argument("DIRECTORY...", "An application's source.")],
    output: Annotated[Path | None, option("FILE", "By default, standard output.", "--output", "-o")] = None,
) -> None:
    """Write the templates of the log and error messages in Python, JavaScript, TypeScript, Go, Java and C# source."""
    if missing := next((each for each in directories if not each.is_dir()), None):
        raise UserError(f"{missing} is not a directory")
    files = [path for each in directories for path in source_files(each)]
    if not files:
        raise UserError("no source files were found, apart from tests and dependencies")
    found = sorted({phrase for path in files for phrase in phrases_in(path) if printable(phrase) == phrase})
    lines = "".join(f"{phrase}\n" for phrase in found)
    output.write_text(lines, "utf-8") if output else sys.stdout.write(lines)
    print(
        f"{len(found):,} templates from {len(files):,} files. Read them, since their words will leave as they are, "
        "and name the file under processors.redaction.phrases.",
        file=sys.stderr,
    )


def hash(
    value: Annotated[
        str, typer.Argument(help="An identity. - reads it from standard input, out of the shell's history.")
    ],
    config: ConfigOption = None,
) -> None:
    """Print a value's pseudonym, to search a backend with. Those under previous secrets follow."""
    identity = sys.stdin.read() if value == "-" else value
    for key in load_config(config).service.keys.all:
        print(Hasher(key).identity(identity))
