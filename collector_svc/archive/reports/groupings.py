"""What `--by` can name: a column of the summaries, or an attribute that they carry."""

from collector_svc.archive.parts import quoted
from collector_svc.archive.reports.model import PERIODS, period_sql
from collector_svc.archive.session import Session
from collector_svc.pipeline.summary_fields import ALWAYS_CARRIED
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
    ),
    "runs": ("service", "name", "prompt_version", "actor", "error_reason"),
}
_ALIASES = {
    "service.name": "service",
    "prompt.version": "prompt_version",
    "prompt-version": "prompt_version",
    "prompt": "prompt_version",
    "user": "actor",
    "user.id": "actor",
    "run": "trace_id",
    "gen_ai.request.model": "request_model",
    "gen_ai.response.model": "model",
    "gen_ai.provider.name": "provider",
    "gen_ai.operation.name": "operation",
    "gen_ai.agent.name": "agent",
}


def grouping_sql(session: Session, view: str, name: str) -> str:
    if name in PERIODS:
        return period_sql(name)
    if (column := _ALIASES.get(name, name)) in COLUMNS[view]:
        return column
    carried = session.rows(
        "SELECT DISTINCT unnest(map_keys(labels)) AS key FROM (SELECT unnest(list_prepend(attributes, "
        f"list_transform(calls, lambda call: call.attributes))) AS labels FROM {session.stored['runs']})"
    )
    options = session.options
    tagged = [
        key for key, tag in options.policy.own_fields.items() if tag in ("retain", "hash") and "*" not in key
    ]
    keys = {*(row["key"] for row in carried), *ALWAYS_CARRIED, *options.group_by, *tagged}
    if name not in keys:
        raise UserError(
            f"cannot group by {name}; choose from {', '.join([*COLUMNS[view], *sorted(keys - set(_ALIASES))[:50]])}. "
            "Runs carry another attribute once the archive's redaction policy tags it `retain` or `hash`"
        )
    pointer = "/" + name.replace("~", "~0").replace("/", "~1")
    return f"json_extract_string(attributes, {quoted(pointer)})"
