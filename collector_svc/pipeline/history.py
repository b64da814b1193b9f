"""What is stored of a decided run, so that late and resent spans are treated rightly."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from itertools import chain

import msgspec

from collector_svc.genai.facts import Facts, Totals, Verdict
from collector_svc.genai.run import Run
from collector_svc.pii.findings import Personal

MAX_FACTS = 2000
MAX_IDS = 50_000
MAX_PERSONAL_VALUES = 64
MAX_PERSONAL_LENGTH = 256
_ID_BYTES = 8


class Routing(msgspec.Struct, array_like=True, gc=False):
    """How the exporters' `when` rules judged a run."""

    chosen: dict[str, bool] = {}  # by exporter
    missing_keys: dict[str, str] = {}  # by exporter: what its rule named and the run lacked
    values: dict[str, str] = {}  # of the keys that rules look for in any span
    is_claimed: bool = False  # a rule chose it, or could not be applied to it, so it is not for `otherwise`
    awaited: list[str] = []  # the exporters whose choice waits for the rest of the run
    hidden_keys: dict[str, str] = {}  # by exporter: what its rule named and was redacted upstream


class Decision(msgspec.Struct, array_like=True, gc=False):
    """Small, and remembered for long."""

    verdict: Verdict
    totals: Totals
    spans: int
    unused: bool = False  # fields are stored by position
    missed: bool = False  # it would have been kept, but too late
    logged_calls: int = 0
    routing: Routing | None = None  # if any exporter has a rule
    had_plain_root: bool = False  # its root left before any GenAI span had come
    first_at: float = 0.0  # when it was first decided, in seconds since the epoch
    others: "dict[str, Decision]" = {}  # under each further sampling policy, without the totals
    part: bytes = b""  # see `Summary.part`

    def under(self, policy: str) -> "Decision":
        """A policy that a reload has added follows the usual one."""
        own = self.others.get(policy)
        return msgspec.structs.replace(own, totals=self.totals) if own else self

    @property
    def declined_by(self) -> list[str]:
        """The exporters whose `when` left the run out."""
        return (
            [name for name, is_chosen in self.routing.chosen.items() if not is_chosen] if self.routing else []
        )


class History(msgspec.Struct, array_like=True, gc=False):
    """Larger, and remembered for a shorter time. Stored by position, so a new field goes last, with a default."""

    facts: list[Facts] = []
    other_ids: bytes = b""  # of other records, and of spans whose facts are gone
    personal: Personal = []  # what any policy has found
    personal_by_policy: dict[str, Personal] = {}  # only for the policies that have found something else
    left_out: dict[str, list[bytes]] = {}  # by exporter: the ids of the spans that its `drop_spans` withheld

    def ids(self) -> set[bytes]:
        packed = self.other_ids
        others = (packed[start : start + _ID_BYTES] for start in range(0, len(packed), _ID_BYTES))
        return {*others, *(facts.span_id for facts in self.facts)}

    def personal_for(self, policy: str) -> Personal:
        """A policy that a reload has added or renamed starts from what all the others found."""
        return self.personal_by_policy.get(policy, self.personal)

    def after(self, run: Run, other_ids: list[bytes], found: dict[str, Personal]) -> "History":
        """`found` is by policy, and is empty if the run was not redacted."""
        facts = self.facts + [span.facts for span in run.records]
        ids = b"".join([self.other_ids, *other_ids, *(old.span_id for old in facts[:-MAX_FACTS])])
        history = msgspec.structs.replace(
            self, facts=facts[-MAX_FACTS:], other_ids=ids[-MAX_IDS * _ID_BYTES :]
        )
        if found:
            kept = {policy: _worth_keeping(found[policy]) for policy in sorted(found)}
            history.personal = list(dict.fromkeys(chain.from_iterable(kept.values())))[:MAX_PERSONAL_VALUES]
            history.personal_by_policy = {
                name: each for name, each in kept.items() if each != history.personal
            }
        return history


def _worth_keeping(personal: Iterable[tuple[str, str]]) -> Personal:
    return [pair for pair in personal if len(pair[0]) <= MAX_PERSONAL_LENGTH][:MAX_PERSONAL_VALUES]


def content_ids(records: Iterable[bytes]) -> list[bytes]:
    """Only spans have ids of their own. Equal records are distinct in one request, and a resend in two."""
    times: Counter[bytes] = Counter()
    ids = []
    for record in records:
        times[record] += 1
        ids.append(hashlib.blake2b(record, digest_size=_ID_BYTES, salt=times[record].to_bytes(8)).digest())
    return ids


encode = msgspec.msgpack.Encoder().encode
decode_decision = msgspec.msgpack.Decoder(Decision).decode
decode_history = msgspec.msgpack.Decoder(History).decode
