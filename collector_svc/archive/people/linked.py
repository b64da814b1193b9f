"""The other identities that a person's runs name, such as an email or a session."""

from collections.abc import Collection, Iterator
from contextlib import closing
from dataclasses import dataclass

from collector_svc.archive.options import Options
from collector_svc.archive.storage.files import Files, connect_for_writing, listed, opened
from collector_svc.archive.storage.tables import LOGS, PASSES, SPANS


@dataclass(frozen=True)
class Linked:
    identity: str
    fields: list[str]
    other_runs: int  # that name it and are not erased. An address or a device may be someone else's too


def linked_identities(
    archives: list[Options], trace_ids: Collection[str], own: Collection[str]
) -> list[Linked]:
    """Those with the most other runs come first."""
    fields: dict[str, set[str]] = {}
    for files in _each(archives, trace_ids):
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
    for files in _each(archives, trace_ids) if others else ():
        query = f"""SELECT DISTINCT id, trace_id FROM {_named(files)} ANTI JOIN theirs USING (trace_id)
                    WHERE id IN (SELECT unnest({listed(others)}))"""
        for identity, trace_id in files.duck.execute(query).fetchall():
            others[identity].add(trace_id)
    found = (Linked(identity, sorted(fields[identity]), len(runs)) for identity, runs in others.items())
    return sorted(found, key=lambda each: (-each.other_runs, each.identity))


def _each(archives: list[Options], trace_ids: Collection[str]) -> Iterator[Files]:
    for options in archives:
        with closing(connect_for_writing()) as duck, opened(options, duck) as files, files.catalog.reading():
            duck.execute(f"CREATE TEMP TABLE theirs AS SELECT unnest({listed(trace_ids)}) AS trace_id")
            yield files


def _named(files: Files) -> str:
    parts = (
        f"SELECT trace_id, unnest(identities) AS id FROM {files.scan(table)}"
        for table in (PASSES, SPANS, LOGS)
    )
    return f"({' UNION ALL '.join(parts)})"
