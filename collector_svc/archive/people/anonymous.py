"""What stays of an erased run's summary."""

import hashlib
import re

from collector_svc.record.pseudonyms import PSEUDONYM
from collector_svc.record.summary import WEAK_RESPONSE_ID, Summary

_MINUTE = 60_000_000


def make_anonymous(run: Summary, shared_keys: set[str], key: bytes) -> None:
    """Spend and outcomes stay. Ids, names, exact times and attributes that could single someone out go."""
    trace_id, seconds = run.trace_id, run.start_time % _MINUTE

    def impersonal(attributes: dict[str, str] | None) -> dict[str, str]:
        # A sender's policy may hash a key that ours does not know for a person's.
        pairs = (attributes or {}).items()
        return {name: value for name, value in pairs if name in shared_keys and not PSEUDONYM.search(value)}

    def stand_in(id_: str) -> str:
        return _anonymous_id(trace_id + id_, 8, key)

    run.trace_id, run.erased, run.attributes = (
        _anonymous_id(trace_id, 16, key),
        True,
        impersonal(run.attributes),
    )
    run.name = run.actor = run.session = run.identities = run.review_reasons = None
    run.start_time -= seconds
    run.end_time = run.end_time and run.end_time - seconds
    run.decided_us -= run.decided_us % _MINUTE
    run.priced_later = list(map(stand_in, run.priced_later or ()))
    for call in run.calls or ():
        call.digest = call.digest or _digest(trace_id + call.span_id)
        call.span_id, call.attributes = stand_in(call.span_id), impersonal(call.attributes)
        if id_ := call.response_id:  # another run may have the same response, which must still count once
            call.response_id = stand_in(id_) if re.fullmatch(WEAK_RESPONSE_ID, id_) else str(_digest(id_))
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


def _digest(ids: str) -> int:
    """As `md5_number_lower` gives it in the views, for ids that are now gone."""
    return int.from_bytes(hashlib.md5(ids.encode(), usedforsecurity=False).digest()[8:], "little")
