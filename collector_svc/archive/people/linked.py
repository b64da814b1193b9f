"""The other identities that a person's runs name, such as an email or a session."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from collector_svc.archive.options import Options
from collector_svc.archive.people.lookup import list_their_runs, reading
from collector_svc.archive.storage.files import Files, listed
from collector_svc.archive.storage.tables import LOGS, PASSES, SPANS

# Anything else, such as a tenant, an address or a second user, may be shared.
_is_one_persons = re.compile(r"(?i)mail|phone|session|conversation|thread").search


@dataclass(frozen=True)
class Linked:
    identity: str
    fields: list[str]
    other_runs: int  # that name it and are not erased
    is_shared: bool  # it is no contact or session, or one of those runs has another user


def linked_identities(
    archives: list[Options], trace_ids: Collection[str], own: Collection[str]
) -> list[Linked]:
    """Those with the most other runs come first."""
    fields: dict[str, set[str]] = {}
    for options in archives:
        with reading(options) as files:
            list_their_runs(files, trace_ids)
            query = f"SELECT DISTINCT id FROM {_named(files)} SEMI JOIN theirs USING (trace_id)"
            for (identity,) in files.duck.execute(query).fetchall():
                fields.setdefault(identity, set())
            query = f"""SELECT DISTINCT attribute.value ->> '$', attribute.key
                        FROM (SELECT attributes FROM {files.scan(SPANS)} SEMI JOIN theirs USING (trace_id)),
                             json_each(attributes) AS attribute"""
            for value, key in files.duck.execute(query).fetchall():
                if value in fields:
                    fields[value].add(key)
    others: dict[str, set[str]] = {identity: set() for identity in fields if identity not in own}
    shared = {identity for identity in others if not all(map(_is_one_persons, fields[identity] or [""]))}
    for options in archives if others else ():
        with reading(options) as files:
            list_their_runs(files, trace_ids)
            query = f"""SELECT DISTINCT id, trace_id, actor FROM {_named(files)} ANTI JOIN theirs USING (trace_id)
                        LEFT JOIN {files.scan(PASSES)} USING (trace_id) WHERE id IN (SELECT unnest({listed(others)}))"""
            for identity, trace_id, actor in files.duck.execute(query).fetchall():
                others[identity].add(trace_id)
                if actor and actor != identity:
                    shared.add(identity)
    found = (Linked(each, sorted(fields[each]), len(runs), each in shared) for each, runs in others.items())
    return sorted(found, key=lambda each: (-each.other_runs, each.identity))


def _named(files: Files) -> str:
    parts = (
        f"SELECT trace_id, unnest(identities) AS id FROM {files.scan(table)}"
        for table in (PASSES, SPANS, LOGS)
    )
    return f"({' UNION ALL '.join(parts)})"
