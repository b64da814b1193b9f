"""One person's data: finding it, handing it over and erasing it."""

import re
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime

from collector_svc.archive.options import Options
from collector_svc.archive.people.erasure import Erasures
from collector_svc.archive.reading.session import read
from collector_svc.archive.reading.stored_run import load_runs
from collector_svc.archive.repair.damage import check_catalog, repair, repairing
from collector_svc.archive.storage.files import Files, connect_for_writing, listed, quoted
from collector_svc.archive.storage.tables import CONTENT, LOGS, NO_TRACE, PASSES, SPANS, Row
from collector_svc.genai.tags import REDACTED
from collector_svc.record.pseudonyms import PSEUDONYM, Hasher, canonical
from collector_svc.settings.errors import UserError


@contextmanager
def reading(options: Options) -> Iterator[Files]:
    with closing(connect_for_writing()) as duck, repairing(options, duck) as files, files.catalog.reading():
        yield files


def list_their_runs(files: Files, trace_ids: Iterable[str]) -> None:
    """Makes the table `theirs`, for queries to join."""
    files.duck.execute(f"CREATE TEMP TABLE theirs AS SELECT unnest({listed(trace_ids)}) AS trace_id")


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
    if others:
        for options in archives:
            with reading(options) as files:
                list_their_runs(files, trace_ids)
                query = f"""SELECT DISTINCT id, trace_id, actor FROM {_named(files)} ANTI JOIN theirs USING (trace_id)
                            LEFT JOIN {files.scan(PASSES)} USING (trace_id)
                            WHERE id IN (SELECT unnest({listed(others)}))"""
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


MAX_ID_LENGTH = 1024
WAIT_FOR_READERS = 30.0


class Subject:
    """A person's runs in any of the archives: one policy may drop the id that another hashes."""

    def __init__(self, identities: Sequence[str], archives: list[Options], to_erase: bool = False) -> None:
        given, keys = list(map(canonical, identities)), archives[0].keys.all
        if any(
            each in ("", REDACTED) or len(each) > MAX_ID_LENGTH or not each.isprintable() for each in given
        ):
            raise UserError(f"a subject's id is one line of up to {MAX_ID_LENGTH:,} characters")
        self.pseudonyms = list(dict.fromkeys(Hasher(key).identity(each) for key in keys for each in given))
        # A policy may have retained the id itself.
        self.identities = list(dict.fromkeys([*given, *self.pseudonyms]))
        self._is_named = f"list_has_any(identities, {listed(self.identities)})"
        self.trace_ids: set[str] = set()
        self._found: set[str] = set()
        key_ids: set[str] = set()
        for options in archives:
            _check_every_file(options, migrate=to_erase)
            with reading(options) as files:
                self.look_in(files)
                key_ids |= _key_ids(files)
        self.not_found = [
            position
            for position, each in enumerate(given, 1)
            if self._found.isdisjoint([each, *(Hasher(key).identity(each) for key in keys)])
        ]
        self.unknown_keys = sorted(key_ids - {each.split(":")[1] for each in self.pseudonyms})

    def look_in(self, files: Files) -> None:
        for table in (PASSES, SPANS, LOGS):
            query = f"SELECT DISTINCT trace_id, identities FROM {files.scan(table)} WHERE {self._is_named}"
            for trace_id, identities in files.duck.execute(query).fetchall():
                self.trace_ids.add(trace_id)
                self._found.update(identities)

    @property
    def warning(self) -> str | None:
        if not self.unknown_keys:
            return None
        return (
            f"pseudonyms under other secrets (key id {', '.join(self.unknown_keys[:10])}) could not be searched; "
            "list those secrets under service.previous_secrets, and run this again"
        )


def _check_every_file(options: Options, migrate: bool) -> None:
    """Damage that raises no error could hide the person from the search."""
    if check_catalog(options, migrate=migrate):
        with (
            closing(connect_for_writing()) as duck,
            repairing(options, duck) as files,
            files.catalog.writing(),
        ):
            repair(files, options, files.catalog.parts())


def _key_ids(files: Files) -> set[str]:
    query = (
        f"SELECT DISTINCT split_part(id, ':', 2) FROM (SELECT unnest(identities) AS id FROM {files.scan(PASSES)}) "
        f"WHERE regexp_full_match(id, {quoted(PSEUDONYM.pattern)})"
    )
    return {key_id for (key_id,) in files.duck.execute(query).fetchall()}


@dataclass
class Receipt:
    """Of all the archives together."""

    dry_run: bool
    time: datetime = field(default_factory=lambda: datetime.now(UTC).replace(microsecond=0))
    runs: int = 0
    spans: int = 0
    log_records: int = 0
    content_records: int = 0
    review_items: int = 0
    trace_ids: list[str] = field(default_factory=list)
    linked_identities: list[Linked] = field(default_factory=list)
    warning: str | None = None
    files_remain: bool = False  # a query still reads the old ones
    damaged_files: list[str] = field(default_factory=list)  # set aside, and beyond searching or rewriting


def export(options: Options, subject: Subject) -> Iterator[Row]:
    """Each run with its spans, log records, content and verdict."""
    with read(options) as session:
        for run in load_runs(session, sorted(subject.trace_ids), whole=True):
            if not (run.summary or run.spans or run.logs):
                continue
            query = "SELECT verdict, key_id, sealed FROM reviews WHERE trace_id = ?"
            review = session.catalog.db.execute(query, (run.trace_id,)).fetchone()
            said = (session.sealer.open(*review[1:]) or {}) if review else {}
            said.pop("reviewer", None)  # another person's name
            yield {
                "trace_id": None if run.trace_id.startswith(NO_TRACE) else run.trace_id,
                "run": run.summary or None,
                "spans": run.spans,
                "logs": run.logs,
                "review": review and {"verdict": review[0], **said},
                "content_missing": run.content_problem or None,
            }


def erase(archives: list[Options], subject: Subject, dry_run: bool) -> Receipt:
    receipt = Receipt(dry_run, warning=subject.warning)
    receipt.linked_identities = linked_identities(archives, subject.trace_ids, subject.identities)
    for options in archives:
        with closing(connect_for_writing()) as duck, repairing(options, duck) as files:
            with files.catalog.reading() if dry_run else files.catalog.writing():
                subject.look_in(files)  # the service has been writing meanwhile
                _count(files, sorted(subject.trace_ids), receipt)
                kept = (each.kept_at(options.path) for each in files.catalog.damage())
                receipt.damaged_files += [str(path) for path in kept if path.exists() and path.stat().st_size]
                if not dry_run:
                    Erasures(files, options).erase(subject.pseudonyms, subject.trace_ids)
            if not dry_run and not _delete_old_files(files):
                receipt.files_remain = True
    return receipt


def _count(files: Files, trace_ids: list[str], receipt: Receipt) -> None:
    list_their_runs(files, trace_ids)

    def rows(source: str) -> int:
        query = f"SELECT count(*) FROM {source} SEMI JOIN theirs USING (trace_id)"
        return int(files.duck.execute(query).fetchall()[0][0])

    receipt.spans += rows(files.scan(SPANS))
    receipt.log_records += rows(files.scan(LOGS))
    receipt.content_records += rows(files.scan(CONTENT))
    reviewed = listed(id_ for (id_,) in files.catalog.db.execute("SELECT trace_id FROM reviews"))
    queued = f"SELECT trace_id FROM {files.scan(PASSES)} WHERE len(review_reasons) > 0"
    receipt.review_items += rows(f"({queued} UNION SELECT unnest({reviewed}))")
    receipt.trace_ids = sorted(
        {*receipt.trace_ids, *(id_ for id_ in trace_ids if not id_.startswith(NO_TRACE))}
    )
    receipt.runs = len(receipt.trace_ids)


def _delete_old_files(files: Files) -> bool:
    deadline = time.monotonic() + WAIT_FOR_READERS
    while time.monotonic() < deadline:
        with files.catalog.writing():
            if files.catalog.sweep():
                return True
        time.sleep(0.2)
    return False
