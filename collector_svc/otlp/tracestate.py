"""OpenTelemetry's consistent probability sampling, and its `ot` entry in the trace state."""

import math
import re

NEVER = 2**56  # a threshold that no randomness reaches

_RANDOMNESS = re.compile(r"(?:^|,)\s*ot=(?:[^,;]*;)*rv:([0-9a-f]{14})\s*(?:[;,]|$)")
_THRESHOLD = re.compile(r"(?:^|,)\s*ot=(?:[^,;]*;)*th:([0-9a-f]{1,14})\s*(?:[;,]|$)")


def threshold_for(probability: float) -> int:
    """Rounded to the digits that are written: four, and one more for each leading f."""
    if probability < 2.0**-56:
        return NEVER
    digits = min(4 + max(-math.frexp(probability)[1], 0) // 4, 14)
    kept = max(round(probability * 16**digits), 1)
    return NEVER - (kept << 4 * (14 - digits))


def randomness(trace_id: bytes, trace_state: str) -> int:
    explicit = _RANDOMNESS.search(trace_state) if trace_state else None
    return int(explicit[1], 16) if explicit else int.from_bytes(trace_id[-7:])


def threshold_in(trace_state: str) -> int:
    written = _THRESHOLD.search(trace_state) if trace_state else None
    return int(written[1].ljust(14, "0"), 16) if written else 0


def with_threshold(trace_state: str, threshold: int) -> str:
    """A threshold may be raised and never lowered. Other keys and other vendors stay."""
    entries = [entry.strip() for entry in trace_state.split(",") if entry.strip()]
    ours = [pair for entry in entries if entry.startswith("ot=") for pair in entry[3:].split(";")]
    digits = f"{max(threshold, threshold_in(trace_state)):014x}".rstrip("0") or "0"
    pairs = [f"th:{digits}", *(pair for pair in ours if pair and not pair.startswith("th:"))]
    return ",".join(["ot=" + ";".join(pairs), *(entry for entry in entries if not entry.startswith("ot="))])


def with_further_sampling(trace_state: str, threshold: int, trace_id: bytes) -> str:
    """For a trace that was kept by some other chance than its own, with the probability of `threshold`.

    Its threshold and randomness are scaled alike. A later sampler then finds them consistent, and weights stay true.
    """

    def scaled(value: int) -> int:
        return min(NEVER - (NEVER - value) * (NEVER - threshold) // NEVER, NEVER - 1)

    state = with_threshold(trace_state, scaled(threshold_in(trace_state)))
    ours, _, others = state.partition(",")
    pairs = [pair for pair in ours.split(";") if not pair.startswith("rv:")]
    pairs.insert(1, f"rv:{scaled(randomness(trace_id, trace_state)):014x}")
    return ",".join(filter(None, (";".join(pairs), others)))
