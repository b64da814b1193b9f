"""What `--by` can name: a column of the summaries, or an attribute that they carry."""

from collector_svc.archive.reading.session import Session
from collector_svc.archive.reports.model import PERIODS, period_sql
from collector_svc.archive.storage.files import quoted
from collector_svc.pipeline.summaries.fields import ALWAYS_CARRIED
from collector_svc.redaction.rules import is_glob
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
    options = session.options
    tags = options.policy.own_fields
    tagged = [key for key, tag in tags.items() if tag in ("retain", "hash") and not is_glob(key)]
    keys = {*ALWAYS_CARRIED, *options.group_by, *tagged}
    if name not in keys and name not in (keys := keys | _stored_keys(session)):
        choices = ", ".join([*COLUMNS[view], *sorted(keys - set(_ALIASES))[:50]])
        raise UserError(
            f"cannot group by {name}; choose from {choices}. "
            "Runs carry another attribute once the archive's redaction policy tags it `retain` or `hash`"
        )
    pointer = "/" + name.replace("~", "~0").replace("/", "~1")
    return f"json_extract_string(attributes, {quoted(pointer)})"


def _stored_keys(session: Session) -> set[str]:
    """Those of globs, and of earlier configs, too."""
    found = session.tuples(
        "SELECT DISTINCT unnest(map_keys(labels)) FROM (SELECT unnest(list_prepend(attributes, "
        f"list_transform(calls, lambda call: call.attributes))) AS labels FROM {session.stored['runs']})"
    )
    return {key for (key,) in found}
