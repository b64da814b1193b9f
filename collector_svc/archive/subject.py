"""One person's data: finding it, handing it over and erasing it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from collector_svc.archive.interface import NO_TRACE, Among, Mark, Storage, is_among, listed, quoted
from collector_svc.archive.tables import PASSES, SPANS
from collector_svc.genai.tags import REDACTED
from collector_svc.otlp.scores import FORWARDED, WEAK_RESPONSE_ID
from collector_svc.otlp.tenants import TENANT, split_run_id
from collector_svc.record.pseudonyms import Hasher, canonical
from collector_svc.record.stored_run import Row
from collector_svc.settings.errors import UserError

MAX_ID_LENGTH = 1024

MOST_OTHER_RUNS = 250  # that need be counted for a linked identity

# Anything else, such as a tenant, an address or a second user, may be shared.
_is_one_persons = re.compile(r"(?i)mail|phone|session|conversation|thread").search


@dataclass(frozen=True)
class Linked:
    identity: str
    fields: list[str]
    other_runs: int  # that name it and are not erased; from `MOST_OTHER_RUNS` on there may be more
    is_shared: bool  # it is no contact or session, or one of those runs has another user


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
    files_remain: bool = False
    damaged_files: list[str] = field(default_factory=list)


class Subject:
    """A person's runs in any of the archives: one policy may drop the id that another hashes."""

    def __init__(
        self, identities: Sequence[str], archives: list[Storage], tenant: str | None, to_erase: bool = False
    ) -> None:
        """`tenant` is empty for the runs that have none, and None for those of all."""
        given, keys = list(map(canonical, identities)), archives[0].options.keys.all
        if any(
            each in ("", REDACTED) or len(each) > MAX_ID_LENGTH or not each.isprintable() for each in given
        ):
            raise UserError(f"a subject's id is one line of up to {MAX_ID_LENGTH:,} characters")
        # A policy may have retained the id itself.
        spellings = [[each, *(Hasher(key).identity(each) for key in keys)] for each in given]
        self.identities = list(dict.fromkeys(spelling for each in spellings for spelling in each))
        self.trace_ids: set[str] = set()
        self.tenants: set[str] = set()  # all that have the id
        self._archives, self.tenant = archives, tenant
        found, key_ids = set[str](), set[str]()
        for archive in archives:
            if to_erase:
                archive.migrate()
            archive.verify()  # damage that raises no error could hide the person from the search
            with archive.read() as session:
                for trace_id, named in session.runs_naming(self.identities):
                    self.tenants.add(owner := split_run_id(trace_id)[1])
                    if tenant in (None, owner):
                        self.trace_ids.add(trace_id)
                        found.update(named)
                key_ids.update(session.seen("key ids"))
        self.not_found = [position for position, each in enumerate(spellings, 1) if found.isdisjoint(each)]
        self._unknown_keys = sorted(
            key_ids - {spelling.split(":")[1] for each in spellings for spelling in each[1:]}
        )

    @property
    def warning(self) -> str | None:
        if not self._unknown_keys:
            return None
        return (
            f"pseudonyms under other secrets (key id {', '.join(self._unknown_keys[:10])}) could not be searched; "
            "list those secrets under service.previous_secrets, and run this again"
        )

    def are_there_tenants(self) -> bool:
        for archive in self._archives:
            with archive.read() as session:
                if TENANT in session.seen("keys"):
                    return True
        return False

    def export(self, archive: Storage) -> Iterator[Row]:
        """Each run with its spans, log records, content and verdict."""
        with archive.read() as session:
            reviews = session.reviews()
            for run in session.load_runs(sorted(self.trace_ids), whole=True):
                if not (run.summary or run.spans or run.logs):
                    continue
                review = reviews.get(run.trace_id)
                said = (review and review.words) or {}
                said.pop("reviewer", None)  # another person's name
                yield {
                    "trace_id": None if run.trace_id.startswith(NO_TRACE) else run.trace_id,
                    "run": run.summary or None,
                    "spans": run.spans,
                    "logs": run.logs,
                    "review": review and {"verdict": review.verdict, **said},
                    "content_missing": run.content_problem or None,
                }

    def erase(self, dry_run: bool) -> Receipt:
        receipt = Receipt(dry_run, warning=self.warning, linked_identities=self._linked_identities())
        self.trace_ids |= self._scoring_runs()
        for archive in self._archives:
            erased = archive.erase(self.identities, self.trace_ids, self.tenant, dry_run)
            self.trace_ids = erased.trace_ids  # the service has been writing meanwhile
            for name, count in erased.counts.items():
                setattr(receipt, name, getattr(receipt, name) + count)
            receipt.damaged_files += erased.damaged_files
            receipt.files_remain |= erased.files_remain
        receipt.trace_ids = sorted(id_ for id_ in self.trace_ids if not id_.startswith(NO_TRACE))
        receipt.runs = len(receipt.trace_ids)
        return receipt

    def _scoring_runs(self) -> set[str]:
        """Those that sent a score to one of the person's runs. They hold its comment, and maybe the answer too."""
        found, theirs = set[str](), Among(frozenset(self.trace_ids))
        for archive in self._archives if self.trace_ids else ():
            with archive.read() as session:
                calls = f"""SELECT unnest(calls).response_id AS id, substr(trace_id, 33) AS tenant
                            FROM {session.stored(PASSES, theirs)} WHERE {is_among("trace_id", self.trace_ids)}"""
                responses = f"FROM ({calls}) WHERE NOT regexp_full_match(id, {quoted(WEAK_RESPONSE_ID)})"
                ids = frozenset(
                    [*(id_ for id_, _ in session.tuples(responses)), *(each[:32] for each in self.trace_ids)]
                )
                spans = session.stored(SPANS, Among(mark=Mark.SCORES, values=ids))
                scoring = (
                    f"SELECT DISTINCT trace_id FROM {spans} WHERE contains(attributes, {quoted(FORWARDED)})"
                )
                if candidates := [id_ for (id_,) in session.tuples(scoring)]:
                    query = f"""WITH own AS MATERIALIZED (FROM {spans} WHERE {is_among("trace_id", candidates)})
                        SELECT trace_id FROM own WHERE list_has_any({listed(self.trace_ids)},
                            list_transform(links, lambda link: link.trace_id || substr(trace_id, 33)))
                        OR EXISTS (FROM ({responses})
                                   WHERE tenant = substr(own.trace_id, 33)
                                       AND contains(to_json((attributes, events)), id))"""
                    found.update(id_ for (id_,) in session.tuples(query))
        return found

    def _linked_identities(self) -> list[Linked]:
        """Those with the most other runs come first."""
        theirs, named, fields = is_among("trace_id", self.trace_ids), set[str](), defaultdict(set)
        among = Among(frozenset(self.trace_ids))
        for archive in self._archives:
            with archive.read() as session:
                query = f"SELECT DISTINCT unnest(identities) FROM {session.items(among)} WHERE {theirs}"
                named.update(id_ for (id_,) in session.tuples(query))
                query = f"""SELECT DISTINCT key, value->>'$' AS id
                            FROM (FROM {session.stored(SPANS, among)} WHERE {theirs}), json_each(attributes)"""
                for key, id_ in session.tuples(f"FROM ({query}) WHERE {is_among('id', named)}"):
                    fields[id_].add(key)
        others: dict[str, set[str]] = {identity: set() for identity in named.difference(self.identities)}
        shared = {identity for identity in others if not all(map(_is_one_persons, fields[identity] or [""]))}
        among = Among(
            mark=Mark.PERSON, values=frozenset(others), most=4 * (MOST_OTHER_RUNS + len(self.trace_ids))
        )
        for archive in self._archives if others else ():
            with archive.read() as session:
                query = f"""SELECT DISTINCT id, trace_id, actor
                            FROM (SELECT trace_id, unnest(identities) AS id FROM {session.items(among)})
                            LEFT JOIN {session.stored(PASSES, among)} USING (trace_id)
                            WHERE {is_among("id", others)} AND NOT {theirs}"""
                for identity, trace_id, actor in session.tuples(query):
                    if self.tenant not in (None, split_run_id(trace_id)[1]):
                        continue
                    others[identity].add(trace_id)
                    if (actor and actor != identity) or len(others[identity]) >= MOST_OTHER_RUNS:
                        shared.add(identity)
        found = (
            Linked(each, sorted(fields[each]), len(runs), each in shared) for each, runs in others.items()
        )
        return sorted(found, key=lambda each: (-each.other_runs, each.identity))
