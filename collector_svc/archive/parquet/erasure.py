"""Removes runs from the archive, and remembers enough to turn away what is still on its way.

What is remembered is a one-way digest: of a person's pseudonyms, and of their trace ids.
"""

import hashlib
import logging
import re
from collections import defaultdict
from collections.abc import Collection, Iterable

import msgspec

from collector_svc.archive.interface import is_among, listed
from collector_svc.archive.parquet.files import Files
from collector_svc.archive.parquet.parts import Part
from collector_svc.archive.rows import ReadyRow, ready, summary_row
from collector_svc.archive.tables import PASSES, SPANS, TABLES, Table
from collector_svc.otlp.scores import WEAK_RESPONSE_ID
from collector_svc.record.pseudonyms import PSEUDONYM, Hasher
from collector_svc.record.stored_run import Row
from collector_svc.record.summary import Summary

logger = logging.getLogger(__name__)

# In a digest's place, once the record of erasures has been lost: anyone may have been erased before then.
EVERYONE = b"everyone"
# A run that starts this long after an erasure is the person's new business. Senders' clocks may be ahead.
CLOCK_ALLOWANCE = 300.0
_ID_KEY = "erased ids"
_MINUTE = 60_000_000


def _digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=16, person=b"erased").digest()


class Erasures:
    """The caller holds the write lock."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self._db = files.catalog.db
        self._options = files.options

    def erase(self, pseudonyms: Iterable[str], trace_ids: Collection[str]) -> None:
        now = self._files.catalog.clock.latest_wall
        self._db.executemany(
            "REPLACE INTO erased_people VALUES (?, ?)", [(_digest(each), now) for each in pseudonyms]
        )
        self._erase_runs(trace_ids)

    def erase_again(self) -> None:
        """Removes the erased runs from files that have come back."""
        files, found = self._files, set[str]()
        if not self._db.execute("SELECT 1 FROM erased_runs LIMIT 1").fetchone():
            return
        for part in files.catalog.parts():
            query = f"SELECT DISTINCT trace_id FROM {files.scan(TABLES[part.table], [part])}"
            found.update(id_ for (id_,) in files.tuples(query) if self.has_erased(id_))
        self._erase_runs(found)

    def has_erased(self, trace_id: str) -> bool:
        return bool(self._when("erased_runs", trace_id))

    def without_erased(self, table: Table, rows: list[ReadyRow]) -> list[ReadyRow]:
        """The rows that may be stored. A run that only now names an erased person loses its earlier rows too."""
        if not self._db.execute("SELECT 1 FROM erased_people LIMIT 1").fetchone():
            return rows
        erased = {id_ for id_ in {row.trace_id for row in rows} if self.has_erased(id_)}
        hashers = [Hasher(key) for key in self._options.keys.all]
        until = {
            identity: max(self._when("erased_people", hasher.identity(identity)) for hasher in hashers)
            for identity in {identity for row in rows for identity in row.identities or ()}
        }
        caught = {
            row.trace_id
            for row in rows
            for identity in row.identities or ()
            if until[identity] and row.start_time / 1e6 <= until[identity] + CLOCK_ALLOWANCE
        }
        if caught - erased:
            self._erase_runs(caught - erased)
            self._files.catalog.sweep()
        erased |= caught | self._possibly_erased(rows)
        kept = [row for row in rows if row.trace_id not in erased]
        if table is PASSES:
            if unmatched := {id_ for id_ in erased if self._id_key(id_) is None}:
                logger.warning(
                    "The archive turned away summaries of %d runs that were erased under a secret which "
                    "service.previous_secrets lacks, since it cannot tell whether it has counted them",
                    len(unmatched),
                )
            erased -= unmatched
            theirs = [msgspec.json.decode(row.line) for row in rows if row.trace_id in erased]
            kept += [ready(PASSES, row) for row in self._anonymous(theirs)]
        return kept

    def _possibly_erased(self, rows: list[ReadyRow]) -> set[str]:
        """The runs that a lost record of erasures might have turned away. One that is archived was not erased."""
        lost = self._db.execute("SELECT at FROM erased_people WHERE digest = ?", (EVERYONE,)).fetchone()
        runs = {row.trace_id for row in rows if lost and row.identities and row.start_time / 1e6 <= lost[0]}
        if runs:
            for table in (PASSES, SPANS):
                query = f"""SELECT DISTINCT trace_id FROM {self._files.scan(table)}
                            WHERE len(identities) > 0 AND {is_among("trace_id", runs)}"""
                runs -= {id_ for (id_,) in self._files.tuples(query)}
        if runs:
            logger.warning(
                "The archive turned away %d runs from before it lost its record of erasures", len(runs)
            )
        return runs

    def _id_key(self, trace_id: str) -> bytes | None:
        """From the secret under which the run was erased, so that its late data gets the same ids after a rotation.

        None if the config lacks that secret.
        """
        if not self.has_erased(trace_id):
            return self._options.keys.current.derive(_ID_KEY)
        if not self._when("erased_runs", _ID_KEY + trace_id):
            return b""  # format 1 made its ids with no key
        used = (key for key in self._options.keys.all if self._when("erased_runs", key.id + trace_id))
        return next((key.derive(_ID_KEY) for key in used), None)

    def _when(self, table: str, text: str) -> float:
        found = self._db.execute(f"SELECT at FROM {table} WHERE digest = ?", (_digest(text),)).fetchone()
        return found[0] if found else 0.0

    def _erase_runs(self, trace_ids: Collection[str]) -> None:
        """All or nothing."""
        files, now = self._files, self._files.catalog.clock.latest_wall
        files.duck.execute(
            f"CREATE OR REPLACE TEMP TABLE to_erase AS SELECT unnest({listed(trace_ids)}) AS id"
        )
        to_erase = "trace_id IN (SELECT id FROM to_erase)"
        old: list[Part] = []
        new: list[Part] = []
        if trace_ids:
            for part in files.catalog.parts():
                table = TABLES[part.table]
                if files.tuples(f"SELECT 1 FROM {files.scan(table, [part])} WHERE {to_erase} LIMIT 1"):
                    old.append(part)
                    source = files.scan_verified(table, [part])
                    new += files.write(table, part.day, part.lead, source, f"NOT {to_erase}")
        by_day_and_lead = defaultdict(list)
        for part in (part for part in old if part.table == PASSES.name):
            by_day_and_lead[part.day, part.lead].append(part)
        for (day, lead), parts in by_day_and_lead.items():
            rows = self._anonymous(self._passes(parts, to_erase))
            new += files.write(PASSES, day, lead, files.load(PASSES, list(map(msgspec.json.encode, rows))))
        # Two more digests tell `_id_key` that a run's new ids have a key, and which.
        prefixes = (_ID_KEY, self._options.keys.current.id)
        marks = [
            *trace_ids,
            *(each + id_ for id_ in trace_ids if not self.has_erased(id_) for each in prefixes),
        ]
        self._db.executemany(
            "REPLACE INTO erased_runs VALUES (?, ?)", [(_digest(each), now) for each in marks]
        )
        self._db.executemany("DELETE FROM reviews WHERE trace_id = ?", [(id_,) for id_ in trace_ids])
        files.catalog.copy_erasures()
        files.catalog.swap(old, new)

    def _passes(self, parts: list[Part], where: str) -> list[Row]:
        times = ", ".join(
            f"epoch_us({name}) AS {name}" for name, kind in PASSES.columns.items() if kind == "TIMESTAMP"
        )
        query = f"SELECT * REPLACE ({times}) FROM {self._files.scan(PASSES, parts)} WHERE {where}"
        found = self._files.tuples(f"SELECT to_json(pass) FROM ({query}) AS pass")
        return [msgspec.json.decode(text) for (text,) in found]

    def _anonymous(self, rows: list[Row]) -> list[Row]:
        anonymous = []
        for row in rows:
            run = msgspec.convert(row, Summary)
            key = self._id_key(run.trace_id)
            key = self._options.keys.current.derive(_ID_KEY) if key is None else key
            make_anonymous(run, self._options.impersonal_keys(run.group_by or ()), key)
            anonymous.append(summary_row(run) | {"archived_at": row.get("archived_at")})
        # Two summaries may have differed only in what is now gone.
        return list({(row["pass_id"], row["archived_at"]): row for row in anonymous}.values())


def make_anonymous(run: Summary, shared_keys: set[str], key: bytes) -> None:
    """Spend and outcomes stay. Ids, names, exact times and attributes that could single someone out go."""
    trace_id, of_tenant, seconds = run.trace_id, run.trace_id[32:], run.start_time % _MINUTE

    def impersonal(attributes: dict[str, str] | None) -> dict[str, str]:
        # A sender's policy may hash a key that ours does not know for a person's.
        pairs = (attributes or {}).items()
        return {name: value for name, value in pairs if name in shared_keys and not PSEUDONYM.search(value)}

    def stand_in(id_: str) -> str:
        return _anonymous_id(trace_id + id_, 8, key)

    run.trace_id, run.erased, run.attributes = (
        _anonymous_id(trace_id, 16, key) + of_tenant,
        True,
        impersonal(run.attributes),
    )
    run.name = run.actor = run.session = run.identities = run.review_reasons = run.broken_at = None
    run.start_time -= seconds
    run.end_time = run.end_time and run.end_time - seconds
    run.decided_us -= run.decided_us % _MINUTE
    run.priced_later = list(map(stand_in, run.priced_later or ()))
    for call in run.calls or ():
        call.digest = call.digest or _call_digest(trace_id + call.span_id)
        call.span_id, call.attributes = stand_in(call.span_id), impersonal(call.attributes)
        if id_ := call.response_id:  # another run may have the same response, which must still count once
            call.response_id = (
                stand_in(id_) if re.fullmatch(WEAK_RESPONSE_ID, id_) else str(_call_digest(id_ + of_tenant))
            )
        call.entered_from = call.entered_from and stand_in(call.entered_from)
        call.spans_below = call.spans_below and list(map(stand_in, call.spans_below))
        call.actor = call.session = None
        call.start_us -= call.start_us % _MINUTE
    for evaluation in run.evaluations or ():
        evaluation.span_id = evaluation.span_id and stand_in(evaluation.span_id)


def _anonymous_id(text: str, size: int, key: bytes) -> str:
    """The same for every pass and redelivery, so that an erased run still counts once.

    It has a key, since receipts, logs and backends still show the old id.
    """
    return hashlib.blake2b(text.encode(), digest_size=size, key=key, person=b"stand-in").hexdigest()


def _call_digest(ids: str) -> int:
    """As `md5_number_lower` gives it in the views, for ids that are now gone."""
    return int.from_bytes(hashlib.md5(ids.encode(), usedforsecurity=False).digest()[8:], "little")
