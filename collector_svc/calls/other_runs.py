"""Bills a response once, though it is recorded in several traces, fetched again or served from a cache."""

import zlib

from collector_svc.genai.facts import Facts
from collector_svc.genai.span import Span

MAX_KNOWN = 16_384  # in one worker; the store remembers more, and corrects it
SHORTEST_ID = 16  # some servers number their responses up to a thousand
_MOMENT = 20_000_000  # nanoseconds
_TRACE, _SCOPE, _INPUT = 0xFFFFFFF << 35, 0x3FFF << 21, 0x1FFFFF  # the parts of a claim


class BilledResponses:
    """Each response has keys, and for each key a claim says which record was billed for it."""

    def __init__(self) -> None:
        self.known: dict[int, int] = {}
        self.used: dict[int, int] = {}  # the claims that this job has made or relied on
        self.sought: list[int] = []  # the other keys for which it has found no claim

    def start_job(self, corrections: dict[int, int]) -> None:
        if len(self.known) >= MAX_KNOWN:
            self.known = dict(list(self.known.items())[MAX_KNOWN // 2 :])
        self.known.update(corrections)
        self.used, self.sought = {}, []

    def claim(self, trace_id: bytes, span: Span, records: list[Facts]) -> bool | None:
        """None if it is this run's to bill. Otherwise, whether the other run was billed for all its input."""
        facts, usage = span.facts, span.facts.usage
        if usage is None:
            return None
        ours = zlib.crc32(trace_id) << 35 & _TRACE | facts.scope << 21 & _SCOPE | min(usage.input, _INPUT)
        ids = {each.call_id for each in records if len(each.call_id) >= SHORTEST_ID}
        keys = sought = [hash((int.from_bytes(id_), usage.output)) for id_ in ids]
        # An SDK's own span may start another trace, while a framework records the call with no id.
        if bool(ids) != bool(facts.parent_id) and not facts.evidence:
            fresh, moment = usage.input - usage.cache_read - usage.cache_write, facts.end // _MOMENT
            alike = zlib.crc32(span.source.service.encode()), fresh, usage.output
            sought = keys + [hash((alike, moment + off, not ids)) for off in (0, -1, 1)]
            keys = [*keys, hash((alike, moment, bool(ids)))]
        for key in sought:
            theirs = self.known.get(key, ours)
            if (ours ^ theirs) & _TRACE and (key in keys or (ours ^ theirs) & _SCOPE):
                self.used[key] = theirs
                return ours & _INPUT <= theirs & _INPUT
        for key in keys:
            self.used[key] = self.known.setdefault(key, ours)
        self.sought += [key for key in sought[len(ids) :] if key not in self.known]
        return None
