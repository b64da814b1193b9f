"""What is known of a span and of a run, without content. Both are stored for the sake of late spans."""

import msgspec


class Facts(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """Stored by position: add new fields at the end, with a default."""

    span_id: bytes
    parent_id: bytes  # empty for none
    start: int  # nanoseconds since the epoch
    end: int


class Totals(msgspec.Struct, omit_defaults=True):
    """What the processors have concluded about a run so far."""

    cost: float = 0.0
    unpriced_calls: int = 0
    error_category: str | None = None
    violations: list[str] = []
    denied_actions: int = 0
    negative_feedback: bool = False
    prompt_version: str = ""
