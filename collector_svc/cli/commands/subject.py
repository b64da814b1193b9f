"""One person's data in the archives."""

import shlex
import sys
from collections.abc import Iterator
from dataclasses import asdict
from typing import Annotated, Literal

import typer

from collector_svc.archive.subject import MOST_OTHER_RUNS, Receipt, Subject
from collector_svc.cli.options import FORMAT_OPTION, ConfigOption, OutputOption, argument, flag, option
from collector_svc.cli.views.output import destination
from collector_svc.inspect.archives import Archive, find_archives
from collector_svc.inspect.copies import Copies, Place
from collector_svc.otlp.tenants import is_tenant_name
from collector_svc.reports.text_formats import as_json
from collector_svc.settings.errors import UserError, printable

app = typer.Typer(no_args_is_help=True, help="Export or erase what the archives hold on one person.")

_COUNTS = ("runs", "spans", "log_records", "content_records", "review_items")

Identities = Annotated[
    list[str],
    argument("ID...", "As the application sent them, or their pseudonyms. - reads one from standard input."),
]


TenantOption = Annotated[
    str | None, option("NAME", 'Only this tenant\'s runs, or with "" those of none.', "--tenant")
]
AllTenants = Annotated[bool, flag("--all-tenants", "The id is one person's, whichever tenant sent it.")]


def _find(
    identities: list[str],
    archives: list[Archive],
    tenant: str | None,
    all_tenants: bool,
    to_erase: bool = False,
) -> Subject:
    """Two tenants' user 42 are two people, unless the caller says otherwise."""
    if tenant is not None and all_tenants:
        raise UserError("give --tenant or --all-tenants, and not both")
    if tenant and not is_tenant_name(tenant):
        raise UserError("--tenant: that is no tenant's name")
    given = [sys.stdin.readline(4096) if each == "-" else each for each in identities]
    person = Subject(given, [archive.storage for archive in archives], tenant, to_erase)
    names = ", ".join(sorted(each or '""' for each in person.tenants - {tenant})[:10])
    if tenant is None and not all_tenants:
        if len(person.tenants) > 1:
            raise UserError(
                f"the runs found are several tenants', such as {names}; give --tenant NAME or --all-tenants"
            )
        if to_erase and not person.tenants and (archives[0].config.tenants or person.are_there_tenants()):
            raise UserError(
                "nobody was found. To turn away what is on its way, give --tenant NAME or --all-tenants"
            )
        person.tenant = next(iter(person.tenants), None)
    if tenant is not None and names:
        _warn(f"other tenants have that id too, and are left out: {names}")
    _warn(person.warning)
    return person


def _warn(warning: str | None) -> None:
    if warning:
        print(f"warning: {warning}", file=sys.stderr)


@app.command()
def export(
    identities: Identities,
    config: ConfigOption = None,
    output: OutputOption = None,
    tenant: TenantOption = None,
    all_tenants: AllTenants = False,
) -> None:
    """Write the person's runs as JSON Lines, with their content decrypted."""
    archives, count = find_archives(config), 0
    person = _find(identities, archives, tenant, all_tenants)
    with destination(output) as out:
        for archive in archives:
            for run in person.export(archive.storage):
                print(as_json({"archive": archive.name} | run), file=out)
                count += 1
    print(f"{count:,} runs", file=sys.stderr)


@app.command()
def erase(
    identities: Identities,
    config: ConfigOption = None,
    dry_run: Annotated[bool, flag("--dry-run", "Print the receipt, and change nothing.")] = False,
    format_: Annotated[Literal["text", "json"], FORMAT_OPTION] = "text",
    tenant: TenantOption = None,
    all_tenants: AllTenants = False,
) -> None:
    """Erase the person's runs, and turn away those still on their way. Their cost stays, anonymously."""
    found = find_archives(config)
    person = _find(identities, found, tenant, all_tenants, to_erase=not dry_run)
    receipt = person.erase(dry_run)
    holds = "was set aside, and cannot be searched or rewritten"
    places = [Place("damaged_file", path, holds, shlex.join(["rm", path])) for path in receipt.damaged_files]
    places += Copies(found[0].config, person.identities, receipt.trace_ids).places(config)
    if person.not_found and person.trace_ids:
        _warn(f"of the ids given, nobody has number {', '.join(map(str, person.not_found))}")
    if format_ == "json":
        print(as_json(asdict(receipt) | {"still_held": list(map(asdict, places))}))
    else:
        options = ["--config", str(config)] if config else []
        if all_tenants:
            options.append("--all-tenants")
        elif person.tenant or tenant is not None:
            options += ["--tenant", person.tenant or ""]
        print(*map(printable, _receipt_lines(receipt, places, options)), sep="\n")
    if receipt.files_remain:
        raise UserError("a running query still holds the old files; run this again when it has ended")
    if receipt.damaged_files and not dry_run:
        raise UserError("the erasure is not complete: damaged files may hold the person. Delete those listed")
    if receipt.warning and not dry_run:
        raise UserError("the erasure is not complete: what is under other secrets could not be searched")


def _receipt_lines(receipt: Receipt, places: list[Place], options: list[str]) -> Iterator[str]:
    if receipt.spans or receipt.log_records or receipt.runs:
        done = "Erased, except from damaged files:" if receipt.damaged_files else "Erased:"
        yield "Dry run; nothing was changed. Would erase:" if receipt.dry_run else done
        yield from (f"  {name.replace('_', ' '):16}{getattr(receipt, name):>8,}" for name in _COUNTS)
        yield "Their cost stays in the totals, with no identity or trace id."
    else:
        yield "Nobody was found, so nothing was erased. Is the id spelled as the application sends it?"
    yield f"Time: {receipt.time:%Y-%m-%d %H:%M:%S} UTC"
    if receipt.linked_identities:
        yield "Their runs also name these identities:"
    for each in receipt.linked_identities:
        fields = f" ({', '.join(each.fields)})" if each.fields else ""
        shared = "; they may be other people's" if each.other_runs and each.is_shared else ""
        count = f"{each.other_runs:,}" + " or more" * (each.other_runs >= MOST_OTHER_RUNS)
        yield f"  {each.identity}{fields}: other runs that stay: {count}{shared}"
    if remaining := [
        each.identity for each in receipt.linked_identities if each.other_runs and not each.is_shared
    ]:
        yield "To erase the runs that name nobody else, run:"
        yield "  " + shlex.join(["collector-svc", "subject", "erase", *options, "--", *remaining])
    if places:
        yield "These places still hold the person, or may:"
    for place in places:
        yield f"  {place.kind.replace('_', ' ')} {place.name}: {place.holds}"
        yield f"    {place.remedy}"
    if receipt.trace_ids:
        yield "Delete these traces from your other backends:"
        yield from receipt.trace_ids
