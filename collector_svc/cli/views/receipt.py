"""An erasure's receipt, as text."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from collector_svc.archive.people.subject import Receipt
from collector_svc.inspect.copies import Place

_COUNTS = ("runs", "spans", "log_records", "content_records", "review_items")


def receipt_lines(receipt: Receipt, places: list[Place], config: Path | None) -> Iterator[str]:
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
        yield f"  {each.identity}{fields}: other runs that stay: {each.other_runs:,}{shared}"
    if remaining := [
        each.identity for each in receipt.linked_identities if each.other_runs and not each.is_shared
    ]:
        yield "To erase the runs that name nobody else, run:"
        options = ["--config", str(config)] if config else []
        yield "  " + shlex.join(["collector-svc", "subject", "erase", *options, "--", *remaining])
    if places:
        yield "These places still hold the person, or may:"
    for place in places:
        yield f"  {place.kind.replace('_', ' ')} {place.name}: {place.holds}"
        yield f"    {place.remedy}"
    if receipt.trace_ids:
        yield "Delete these traces from your other backends:"
        yield from receipt.trace_ids
