"""What is stored of a decided run, so that late and resent spans are treated rightly."""

import hashlib
from collections import Counter
from collections.abc import Iterable

import msgspec

from collector_svc.genai.facts import Facts, Totals
from collector_svc.genai.run import Run, Verdict

MAX_FACTS = 2000
MAX_IDS = 50_000
MAX_PERSONAL_VALUES = 64
MAX_PERSONAL_LENGTH = 256
_ID_BYTES = 8


class Decision(msgspec.Struct, array_like=True, gc=False):
    """Small, and remembered for long."""

    verdict: Verdict
    totals: Totals
    spans: int
    quotes_content: bool  # it has model or tool calls, or content
    missed: bool = False  # it would have been kept, but too late


class History(msgspec.Struct, array_like=True, gc=False):
    """Larger, and remembered for a shorter time."""

    facts: list[Facts] = []
    other_ids: bytes = b""  # of log records, and of spans whose facts are gone
    personal: list[tuple[str, str]] = []

    def ids(self) -> set[bytes]:
        packed = self.other_ids
        others = (packed[start : start + _ID_BYTES] for start in range(0, len(packed), _ID_BYTES))
        return {*others, *(facts.span_id for facts in self.facts)}

    def after(self, run: Run, log_ids: list[bytes]) -> "History":
        facts = self.facts + [span.facts for span in run.spans]
        other_ids = self.other_ids
        if log_ids or len(facts) > MAX_FACTS:
            other_ids += b"".join([*log_ids, *(old.span_id for old in facts[:-MAX_FACTS])])
        personal = [pair for pair in self.personal if len(pair[0]) <= MAX_PERSONAL_LENGTH]
        return History(facts[-MAX_FACTS:], other_ids[-MAX_IDS * _ID_BYTES :], personal[:MAX_PERSONAL_VALUES])


def log_ids(records: Iterable[bytes]) -> list[bytes]:
    """Log records have no id. Equal ones in one request are distinct; in two, they are a resend."""
    times: Counter[bytes] = Counter()
    ids = []
    for record in records:
        times[record] += 1
        ids.append(hashlib.blake2b(record, digest_size=_ID_BYTES, salt=times[record].to_bytes(8)).digest())
    return ids


encode = msgspec.msgpack.Encoder().encode
decode_decision = msgspec.msgpack.Decoder(Decision).decode
decode_history = msgspec.msgpack.Decoder(History).decode
