"""Which JSON texts can be parsed. A value takes two bytes as text, and a hundred times that as objects."""

MAX_JSON_VALUES = 400_000
TOO_LARGE = "TOO_LARGE"  # the entity under which such a text is counted when it is hidden


def is_too_large_to_parse(text: str | bytes) -> bool:
    if len(text) <= MAX_JSON_VALUES:
        return False
    marks = sum(map(text.count, ",{[")) if isinstance(text, str) else sum(map(text.count, b",{["))
    return marks > MAX_JSON_VALUES
