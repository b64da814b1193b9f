"""What the `answers` and `scores` payloads hold, one JSON line for each. Their strings have passed redaction.

Lines wait in outboxes across upgrades, so a new field needs a default.
"""

import msgspec


class Answer(msgspec.Struct, omit_defaults=True):
    trace_id: str
    span_id: str  # of the call that gave it
    question: str
    answer: str
    conversation: list[str] = []  # before the question
    evidence: list[str] = []
    tenant: str = ""
    # The judge is sent neither. They tell whether the run is an erased person's.
    identities: list[str] = []  # pseudonyms
    start_us: int = 0


class ShownScore(msgspec.Struct, omit_defaults=True):
    trace_id: str
    id: str  # the same whenever it is sent
    name: str
    span_id: str = ""  # empty if it is about the whole run
    root_id: str = ""
    score: float | None = None
    label: str | None = None
    explanation: str | None = None
    by_judge: bool = False


decode_answers = msgspec.json.Decoder(Answer).decode_lines
decode_scores = msgspec.json.Decoder(ShownScore).decode_lines
