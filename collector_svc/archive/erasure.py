"""Removes runs from the archive, and remembers enough to turn away what is still on its way.

What is remembered is a one-way digest: of a person's pseudonyms, and of their trace ids.
"""

import hashlib
import logging
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable

import msgspec

from collector_svc.archive.interface import Options
from collector_svc.archive.rows import ReadyRow, ready, summary_row
from collector_svc.archive.tables import PASSES, Table
from collector_svc.otlp.scores import WEAK_RESPONSE_ID
from collector_svc.otlp.tenants import run_id, split_run_id
from collector_svc.record.pseudonyms import PSEUDONYM, Hasher
from collector_svc.record.quality import Answer
from collector_svc.record.summary import Summary
from collector_svc.settings.errors import UserError

logger = logging.getLogger(__name__)

PEOPLE, RUNS = "erased_people", "erased_runs"  # the two tables of digests
# In a digest's place, once the record of erasures has been lost: anyone may have been erased before then.
EVERYONE = b"everyone"
# A run that starts this long after an erasure is the person's new business. Senders' clocks may be ahead.
CLOCK_ALLOWANCE = 300.0
_ID_KEY = "erased ids"
_MINUTE = 60_000_000


def _digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=16, person=b"erased").digest()


class Erasures(ABC):
    """The caller keeps other writers out."""

    def __init__(self, options: Options) -> None:
        self._options = options

    @abstractmethod
    def _now(self) -> float: ...

    @abstractmethod
    def _find(self, table: str, digests: list[bytes]) -> dict[bytes, float]: ...

    @abstractmethod
    def _note(self, table: str, digests: list[bytes], at: float) -> None: ...

    @abstractmethod
    def _has_any(self) -> bool: ...

    @abstractmethod
    def _naming_someone(self, runs: set[str]) -> set[str]:
        """Those that are archived with an identity."""

    @abstractmethod
    def _remove(self, trace_ids: Collection[str], note: Callable[[], None]) -> None:
        """All or nothing: their rows and verdicts go, their summaries become `_anonymous`, and `note` is called."""

    def erase(self, identities: Iterable[str], trace_ids: Collection[str], tenant: str | None) -> None:
        people = [
            each if tenant is None else f"{each}@{tenant}" for each in identities if PSEUDONYM.fullmatch(each)
        ]
        self._note(PEOPLE, list(map(_digest, people)), self._now())
        self._erase_runs(trace_ids)

    def erased_among(self, trace_ids: Iterable[str]) -> set[str]:
        return set(self._when(RUNS, trace_ids))

    def of_answers(self, answers: Iterable[Answer]) -> set[str]:
        rows = [
            ReadyRow(run_id(each.trace_id, each.tenant), "", each.start_us, each.identities, b"")
            for each in answers
        ]
        return self._of_erased(rows)

    def check_not_erased(self, trace_id: str) -> None:
        if self.erased_among([trace_id]):
            raise UserError(f"the run {trace_id} has just been erased")

    def without_erased(self, table: Table, rows: list[ReadyRow]) -> list[ReadyRow]:
        """The rows that may be stored. A run that only now names an erased person loses its earlier rows too."""
        if not self._has_any():
            return rows
        erased = self.erased_among({row.trace_id for row in rows})
        caught = self._of_erased_people(rows)
        if caught - erased:
            self._erase_runs(caught - erased)
        erased |= caught | self._possibly_erased(rows)
        kept = [row for row in rows if row.trace_id not in erased]
        if table is PASSES:
            if unmatched := {id_ for id_, key in self._id_keys(erased).items() if key is None}:
                logger.warning(
                    "The archive turned away summaries of %d runs that were erased under a secret which "
                    "service.previous_secrets lacks, since it cannot tell whether it has counted them",
                    len(unmatched),
                )
            erased -= unmatched
            kept += self._anonymous([row.line for row in rows if row.trace_id in erased])
        return kept

    def apply_to_stored(self, rows: list[ReadyRow]) -> None:
        """For rows that were here before the record of another archive's erasures."""
        if runs := self._of_erased(rows):
            self._erase_runs(runs)

    def _of_erased(self, rows: list[ReadyRow]) -> set[str]:
        return self.erased_among({row.trace_id for row in rows}) | self._of_erased_people(rows)

    def _of_erased_people(self, rows: list[ReadyRow]) -> set[str]:
        """A person was erased in every tenant, or in one."""
        hashers = [Hasher(key) for key in self._options.keys.all]
        named = [
            (row, (each, split_run_id(row.trace_id)[1])) for row in rows for each in row.identities or ()
        ]
        spellings = {
            (identity, tenant): [
                hasher.identity(identity) + end for hasher in hashers for end in ("", f"@{tenant}")
            ]
            for identity, tenant in {person for _, person in named}
        }
        found = self._when(PEOPLE, {each for own in spellings.values() for each in own})
        until = {person: max(found.get(each, 0) for each in own) for person, own in spellings.items()}
        return {
            row.trace_id
            for row, person in named
            if until[person] and row.start_time / 1e6 <= until[person] + CLOCK_ALLOWANCE
        }

    def _possibly_erased(self, rows: list[ReadyRow]) -> set[str]:
        """The runs that a lost record of erasures might have turned away. One that is archived was not erased."""
        lost = self._find(PEOPLE, [EVERYONE]).get(EVERYONE)
        runs = {row.trace_id for row in rows if lost and row.identities and row.start_time / 1e6 <= lost}
        if runs := runs and runs - self._naming_someone(runs):
            logger.warning(
                "The archive turned away %d runs from before it lost its record of erasures", len(runs)
            )
        return runs

    def _id_keys(self, trace_ids: set[str]) -> dict[str, bytes | None]:
        """From the secret under which each run was erased, so that its late data gets the same ids after a rotation.

        None if the config lacks that secret.
        """
        keys = self._options.keys.all
        noted = self._when(
            RUNS, (each + id_ for id_ in trace_ids for each in ("", _ID_KEY, *(key.id for key in keys)))
        )

        def key_of(id_: str) -> bytes | None:
            if id_ in noted and _ID_KEY + id_ not in noted:
                return b""  # format 1 made its ids with no key
            return next(
                (key.derive(_ID_KEY) for key in keys if id_ not in noted or key.id + id_ in noted), None
            )

        return {id_: key_of(id_) for id_ in trace_ids}

    def _when(self, table: str, texts: Iterable[str]) -> dict[str, float]:
        by_digest = {_digest(each): each for each in texts}
        return {by_digest[digest]: at for digest, at in self._find(table, list(by_digest)).items()}

    def _erase_runs(self, trace_ids: Collection[str]) -> None:
        # Two more digests tell `_id_keys` that a run's new ids have a key, and which.
        new = set(trace_ids) - self.erased_among(trace_ids)
        prefixes = _ID_KEY, self._options.keys.current.id
        marks = [*trace_ids, *(each + id_ for id_ in new for each in prefixes)]
        self._remove(trace_ids, lambda: self._note(RUNS, list(map(_digest, marks)), self._now()))

    def _anonymous(self, lines: Iterable[bytes]) -> list[ReadyRow]:
        rows, anonymous = list(map(msgspec.json.decode, lines)), {}
        keys = self._id_keys({row["trace_id"] for row in rows})
        for row in rows:
            run, at = msgspec.convert(row, Summary), row.get("archived_at")
            key = keys[run.trace_id]
            key = self._options.keys.current.derive(_ID_KEY) if key is None else key
            make_anonymous(run, self._options.impersonal_keys(run.group_by or ()), key)
            made = ready(PASSES, summary_row(run) | {"archived_at": at})
            anonymous[made.id, at] = made  # two summaries may have differed only in what is now gone
        return list(anonymous.values())


def make_anonymous(run: Summary, shared_keys: set[str], key: bytes) -> None:
    """Spend and outcomes stay. Ids, names, exact times and attributes that could single someone out go."""
    trace_id, of_tenant, seconds = run.trace_id, run.trace_id[32:], run.start_time % _MINUTE

    def impersonal(attributes: dict[str, str] | None) -> dict[str, str]:
        # A sender's policy may hash a key that ours does not know for a person's.
        pairs = (attributes or {}).items()
        return {name: value for name, value in pairs if name in shared_keys and not PSEUDONYM.search(value)}

    def stand_in(id_: str) -> str:
        return _anonymous_id(trace_id + id_, 8, key)

    run.trace_id = _anonymous_id(trace_id, 16, key) + of_tenant
    run.erased, run.attributes = True, impersonal(run.attributes)
    run.name = run.actor = run.session = run.identities = run.review_reasons = run.broken_at = None
    run.start_time -= seconds
    run.end_time = run.end_time and run.end_time - seconds
    run.decided_us -= run.decided_us % _MINUTE
    run.part = run.part and stand_in(run.part[:16]) + run.part[16:]
    run.priced_later = list(map(stand_in, run.priced_later or ()))
    run.left_out = run.left_out and list(map(stand_in, run.left_out))
    for call in run.calls or ():
        call.digest = call.digest or call_digest(trace_id + call.span_id)
        call.span_id, call.attributes = stand_in(call.span_id), impersonal(call.attributes)
        if id_ := call.response_id:  # another run may have the same response, which must still count once
            is_weak = re.fullmatch(WEAK_RESPONSE_ID, id_)  # and a short stand-in is weak too
            call.response_id = stand_in(id_)[:11] if is_weak else str(call_digest(id_ + of_tenant))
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


def call_digest(ids: str) -> int:
    """As `md5_number_lower` gives it in the views, for ids that are now gone."""
    return int.from_bytes(hashlib.md5(ids.encode(), usedforsecurity=False).digest()[8:], "little")
