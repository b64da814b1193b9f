"""One key for the names that a bill and a span give the same model."""

import re

_ROUTE = re.compile(r"^(?:[a-z]{2,6}\.)?(?:anthropic|amazon|meta|mistral|cohere|deepseek|openai|ai21|qwen)\.")
_SNAPSHOT = re.compile(r"(?:[-@ ]\(?20\d\d-?\d\d-?\d\d\)?|-latest|\[\d+[km]\])?(?:-v\d+:\d+)?$")
_KIND_OF_CHARGE = re.compile(
    r"(?:,.*|[ :–-]+\(?(?:(?:un)?cached[ -]|cache[ -](?:read|write)[ -]?)?(?:in|out)put(?:[ -]tokens)?\)?)$",
    re.I,
)


def model_in(item: str) -> str:
    """Of a bill's line, such as `batch api | gpt-4o, cached input`."""
    name = _KIND_OF_CHARGE.sub("", item[:200].rpartition("|")[2]).strip()
    return name if name.strip("-") else ""


def model_key(name: str) -> str:
    """`Claude Sonnet 4.5` and `anthropic/claude-sonnet-4-5-20250929` have the same. So do a model's snapshots."""
    bare = _SNAPSHOT.sub("", _ROUTE.sub("", name.strip().lower().rpartition("/")[2]), count=1)
    parts = re.findall(r"[^\W\d_]+|\d+[a-z]*", bare)
    # Makers move the version about, as in `claude-3-5-sonnet` and `Claude Sonnet 3.5`.
    return " ".join(sorted(parts, key=lambda part: "0" if part[0].isdigit() else part))
