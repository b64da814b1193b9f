"""The `dialect:` section of the config."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from collector_svc.genai.dialects import KEYS
from collector_svc.settings.types import AnyCase, Names, Section
from collector_svc.settings.validation import unknown_name


def _known_field(field: str) -> str:
    if field not in KEYS:
        raise ValueError(unknown_name("field", field, KEYS))
    return field


KindName = Annotated[Literal["model", "embedding", "tool", "retrieval", "agent", "policy", "other"], AnyCase]


class DialectSettings(Section):
    """The application's own keys for what the built-in dialects read."""

    keys: dict[Annotated[str, AfterValidator(_known_field)], Names] = Field(default_factory=dict)
    """For a field, such as `input_tokens`, the attribute keys to read before the built-in ones."""

    kinds: dict[str, KindName] = Field(default_factory=dict)
    """For a value of the `kind` field, what kind of span it marks."""
