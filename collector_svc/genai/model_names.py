"""The spelling of model names."""

import re

# What a gateway or a client adds after a name, as in `claude-opus-4-6[1m]`.
_ADDITION = r"\[\w+\]|:completions|:responses"
_ADDITIONS = re.compile(f"(?:{_ADDITION})+$")
ROUTE_AND_DATE = re.compile(
    rf"^.*/|(?:[-@ ]\(?20\d\d-?\d\d-?\d\d\)?|[-@](?:\d{{3,4}}|latest)|-v\d:\d|{_ADDITION})+$"
)


def without_additions(name: str) -> str:
    return _ADDITIONS.sub("", name.lower())


def undated(name: str) -> str:
    """The one spelling of a model's name, whatever its route and snapshot."""
    return ROUTE_AND_DATE.sub("", name.lower())
