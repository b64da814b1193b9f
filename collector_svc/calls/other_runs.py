"""Bills a response once, though it is recorded in several traces, fetched again or served from a cache."""

import re
import zlib

from collector_svc.genai.facts import OTHER_RUN, Doubt, Facts, Usage
from collector_svc.genai.run import Span
from collector_svc.otlp.scores import response_key

MAX_KNOWN = 16_384  # in one worker; the store remembers more, and corrects it
_MOMENT = 20_000_000  # nanoseconds
# Some servers number their responses, or give the time. A hop before us may have left a placeholder.
_is_unique = re.compile(rb"(?![a-z]*[_-]?\d+$)[^\s<\[*]{16,}$").match
# A claim is one integer, with bits of the billed record's trace id, its scope and its counts.
_TRACE, _SCOPE, _OUTPUT, _INPUT = 0xFFFFF << 43, 0x3FF << 33, 0x1FFF << 20, 0xFFFFF


class BilledResponses:
    """Each response has keys, and for each key a claim says which record was billed for it."""

    def __init__(self) -> None:
        self.known: dict[int, int] = {}
        # The claims that this job has made or relied on, and -1 where it found none.
        self.used: dict[int, int] = {}

    def start_job(self, corrections: dict[int, int]) -> None:
        if len(self.known) >= MAX_KNOWN:
            self.known = dict(list(self.known.items())[MAX_KNOWN // 2 :])
        self.known.update(corrections)
        self.used = {}

    def claim(self, trace_id: bytes, tenant: str, span: Span, records: list[Facts]) -> None:
        """Marks the span if another run was billed for its response, or may have been."""
        facts, usage = span.facts, span.facts.usage or Usage()
        ours = zlib.crc32(trace_id) << 43 & _TRACE | facts.scope << 33 & _SCOPE | usage.output << 20 & _OUTPUT
        ours |= min(usage.input, _INPUT)
        # A cache hit names a response that is not this one.
        ids = (each.call_id for each in records if not each.cache_hit)
        keys = sought = [response_key(each, tenant) for each in ids if _is_unique(each)]
        # An SDK's own span may start another trace, while a framework records the call with no id.
        if bool(keys) != bool(facts.parent_id) and not facts.evidence:
            fresh, moment = usage.input - usage.cache_read - usage.cache_write, facts.end // _MOMENT
            alike = hash((zlib.crc32((span.source.service + tenant).encode()), fresh, usage.output))
            sought = [*keys, hash((alike, moment, not keys)), hash((alike, moment + 1, not keys))]
            keys = [*keys, hash((alike, moment, bool(keys))), hash((alike, moment + 1, bool(keys)))]
        for key in sought:
            if (theirs := self.known.get(key)) is None:
                self.used.setdefault(key, -1)
            elif (ours ^ theirs) & _TRACE and (key in keys or (ours ^ theirs) & _SCOPE):
                self.used[key], more_input = theirs, (ours & _INPUT) - (theirs & _INPUT)
                if abs((ours & _OUTPUT) - (theirs & _OUTPUT)) >> 20 > 1 or (more_input and not usage.output):
                    facts.doubt = Doubt.INFERRED
                else:
                    facts.repeat, facts.unpriced = OTHER_RUN, Doubt.COUNTS_DIFFER if more_input > 0 else ""
                    for each in records:
                        each.is_call = False
                return
        for key in keys:
            self.used[key] = self.known.setdefault(key, ours)
