"""What `--by` can name: a column of the summaries, or an attribute that they carry."""

from collections.abc import Iterable

from collector_svc.archive.interface import KEPT_IN_TOTALS, Options, json_member
from collector_svc.archive.session import Session
from collector_svc.record.summary import ALWAYS_CARRIED, EVALUATE, SESSION
from collector_svc.reports.model import EVALUATION, EXPIRED, NONE, PERIODS, Window, period_sql
from collector_svc.settings.errors import UserError

COLUMNS = {
    "calls": (
        "model",
        "request_model",
        "provider",
        "operation",
        "service",
        "agent",
        "prompt_version",
        "actor",
        "trace_id",
        "session",
        "service_tier",
        "cost_source",
        "price_version",
    ),
    "runs": ("service", "name", "prompt_version", "actor", "session", "error_reason"),
}
_ALIASES = {
    "service.name": "service",
    "prompt.version": "prompt_version",
    "prompt-version": "prompt_version",
    "user.id": "actor",
    SESSION: "session",
    "gen_ai.request.model": "request_model",
    "gen_ai.response.model": "model",
    "gen_ai.provider.name": "provider",
    "gen_ai.operation.name": "operation",
    "gen_ai.agent.name": "agent",
}


_SHORT_NAMES = {"prompt": "prompt_version", "user": "actor", "tier": "service_tier", "run": "trace_id"}


def _column_for(session: Session, name: str) -> str:
    """A key that spend is attributed by is not short for anything."""
    return _ALIASES.get(name) or (name if name in session.options.group_by else _SHORT_NAMES.get(name, name))


def grouping_sql(session: Session, view: str, name: str) -> str:
    if name in PERIODS:
        return period_sql(name)
    column = _column_for(session, name)
    if column == "session":  # an earlier release carried it only as an attribute
        return f"coalesce(session, {json_member('attributes', SESSION)})"
    if column in COLUMNS[view]:
        return column
    options = session.options
    keys = {*ALWAYS_CARRIED, *options.group_by, *options.tagged_keys}
    if name not in keys and name not in (keys := keys | session.seen("keys").keys()):
        choices = ", ".join([*COLUMNS[view], *sorted(keys - set(_ALIASES))[:50]])
        raise UserError(
            f"cannot group by {name}; choose from {choices}. Runs carry another attribute from when the archive's "
            "redaction policy names it under `fields`, as `retain` or `hash`, even if it has a built-in tag"
        )
    return json_member("attributes", name)


def spend_grouping_sql(session: Session, name: str) -> str:
    """Over `Session.spend_within`, whose daily totals have only some of the groupings. It is never null."""
    value, column = grouping_sql(session, "calls", name), _column_for(session, name)
    if name == "hour":
        return f"CASE WHEN is_total THEN {period_sql('day')} || ' (all day)' ELSE {value} END"
    is_lost = "false" if column in KEPT_IN_TOTALS.split() else f"is_total AND {value} IS NULL"
    if name in PERIODS:
        return value
    apart = f"WHEN operation = '{EVALUATE}' THEN concat_ws(' ', nullif({value}, ''), '{EVALUATION}')"
    return f"CASE {apart} WHEN {is_lost} THEN '{EXPIRED}' ELSE coalesce(nullif({value}, ''), '{NONE}') END"


def spend_groupings(options: Options) -> dict[str, str]:
    """The usual ones, each with a name for people."""
    own = {
        key: key
        for key in (*options.group_by, *options.tagged_keys)
        if key not in _ALIASES and "*" not in key
    }
    usual = {"model": "Model", "prompt_version": "Prompt version", "service": "Service", "actor": "Customer"}
    return usual | own | {"provider": "Provider", "agent": "Agent"}


def spend_for(session: Session, window: Window, groupings: Iterable[str]) -> str:
    """`Session.spend_within`, for a query that goes by nothing else, and splits the period only at its ends."""
    in_totals = {*KEPT_IN_TOTALS.split(), "day", "week", "month"}
    columns = {_column_for(session, name) for name in groupings} - in_totals
    needs_calls = not columns.isdisjoint((*COLUMNS["calls"], "hour"))
    return session.spend_within(window.since, window.until, None if needs_calls else columns)
