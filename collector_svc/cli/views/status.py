"""The running service on one screen."""

from rich.console import Console
from rich.table import Table

from collector_svc.cli.views.output import dollars, labelled, table, text
from collector_svc.inspect.live.messages import Count, Status
from collector_svc.inspect.wording import counted, duration, items, noun_of

_MOST_NAMES = 5
_MOST_KEYS = 40
_ORIGINS = {"model": "model calls", "tool": "tools", "other": "your own code or other services"}
_DECISIONS = {"keep": "kept", "drop": "dropped", "would_drop": "kept by dry_run", "revive": "revived"}


def show_status(screen: Console, status: Status) -> None:
    screen.print(
        text(f"collector-svc {status.version}", "bold")
        + text(f", up {duration(status.uptime_seconds)}. Totals are since then; rates are of the last ")
        + text(f"{duration(status.rate_seconds)}."),
        "",
    )
    received = [_rate(count, noun_of(signal)) for signal, count in status.received.items()]
    if refused := status.refused_requests.total:
        received.append(f"{counted(refused, 'requests')} refused")
    runs = [_with_rate(count, _DECISIONS.get(name, name)) for name, count in status.runs.items()]
    rows = [
        ("received", ", ".join(received)),
        ("runs", ", ".join([f"{status.open_runs:,} open", *runs])),
        ("spend", _spend(status)),
        ("prices", status.prices or "none"),
        ("errors", _errors(status)),
        ("untagged", _first(status.untagged_keys, status.untagged_key_count, _MOST_KEYS)),
    ]
    screen.print(labelled(rows), "")
    screen.print(_exporters(status), "")
    for problem in status.problems:
        screen.print(text(f"! {problem.what}", "yellow"))
        screen.print(text(f"  {problem.advice}"))
    if not status.problems:
        screen.print(text("No problems.", "green"))


def _rate(count: Count, noun: str) -> str:
    return f"{counted(count.total, noun)} ({count.per_second:,.1f}/s)"


def _with_rate(count: Count, name: str) -> str:
    return f"{count.total:,.0f} {name} ({count.per_second * 60:,.1f}/min)"


def _first(names: list[str], total: int, most: int = _MOST_NAMES) -> str:
    shown = names[:most]
    more = [f"{total - len(shown):,} not shown"] if total > len(shown) else []
    return ", ".join([*shown, *more]) or "none"


def _errors(status: Status) -> str:
    errors = sorted(status.errors.items(), key=lambda pair: -pair[1].total)
    # `provider_error` covers tools and other services too, and not only the model's provider.
    origins = ", ".join(
        f"{count:,} in {_ORIGINS.get(name, name)}" for name, count in status.error_origins.items()
    )
    return _first([_with_rate(count, name) for name, count in errors], len(errors)) + (
        origins and f"; {origins}"
    )


def _spend(status: Status) -> str:
    unpriced = status.unpriced_calls
    models = [model or "no model" for model in sorted(unpriced, key=lambda model: -unpriced[model])]
    return (
        f"{dollars(status.spend_usd.total)} (${status.spend_usd.per_second * 3600:,.2f}/h), "
        + counted(status.estimated_calls, "estimated calls")
        + (f" ({dollars(status.estimated_usd)})" if status.estimated_calls else "")
        + f", {counted(sum(unpriced.values()), 'unpriced calls')}"
        + (f" ({_first(models, len(models))})" if models else "")
    )


def _exporters(status: Status) -> Table:
    rows = []
    for each in status.exporters:
        delivered = [
            _rate(count, noun_of(payload)) for payload, count in each.delivered.items() if count.total
        ]
        backlog, fault = items(each.waiting), each.last_fault
        if backlog:
            share = each.outbox_bytes / max(each.outbox_limit_bytes, 1)
            backlog += f"; oldest {duration(each.oldest_seconds)}; {share:.0%} full"
        last = f"{fault.what}, {duration(fault.seconds_ago)} ago" if fault else "none"
        cells = each.name, ", ".join(delivered) or "nothing", backlog or "none"
        rows.append((*cells, text(last, "red" if each.failing else "")))
    return table("exporter", "delivered", "backlog", "last fault", rows=rows)
