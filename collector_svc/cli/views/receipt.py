"""An erasure's receipt, as text."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from collector_svc.archive.people.subject import Receipt
from collector_svc.service.copies import Place

_COUNTS = ("runs", "spans", "log_records", "content_records", "review_items")


def receipt_lines(receipt: Receipt, places: list[Place], config: Path | None) -> Iterator[str]:
    done = "Erased, except from damaged files:" if receipt.damaged_files else "Erased:"
    yield "Dry run; nothing was changed. Would erase:" if receipt.dry_run else done
    yield from (f"  {name.replace('_', ' '):16}{getattr(receipt, name):>8,}" for name in _COUNTS)
    yield f"Time: {receipt.time:%Y-%m-%d %H:%M:%S} UTC"
    yield "Their cost stays in the totals, with no identity or trace id."
    if receipt.linked_identities:
        yield "Their runs also name these identities:"
    for each in receipt.linked_identities:
        fields = f" ({', '.join(each.fields)})" if each.fields else ""
        yield f"  {each.identity}{fields}: other runs that stay: {each.other_runs:,}"
    if remaining := [each.identity for each in receipt.linked_identities if each.other_runs]:
        yield "To erase those runs too, leave out any identity that others share, such as an office's address, and run:"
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
