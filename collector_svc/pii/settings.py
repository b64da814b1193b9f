"""What to look for in text."""

import difflib
import importlib.util
import re
from collections.abc import Collection
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from collector_svc.pii.findings import SELECTABLE
from collector_svc.settings.types import MIB, AnyCase, Fraction, Names, OneOrMany, Section, Size

# The countries that Presidio has recognizers for, by the codes that it gives them.
COUNTRIES = (
    *("au", "ca", "de", "es", "fi", "in", "it", "kr", "ng"),
    *("ph", "pl", "se", "sg", "th", "tr", "uk", "us", "za"),
)


def _all_known(what: str, names: list[str], known: Collection[str]) -> list[str]:
    for name in names:
        if name not in known:
            nearest = difflib.get_close_matches(name, known, n=1, cutoff=0.4)
            hint = f"did you mean {nearest[0]}? " if nearest else ""
            raise ValueError(f"unknown {what} {name}; {hint}choose from {', '.join(known)}")
    return names


def _compiles(pattern: str) -> str:
    import regex  # Presidio's dialect; only configs with patterns pay for the import

    try:
        regex.compile(pattern)
    except regex.error as error:
        raise ValueError(f"not a regular expression: {error}") from None
    return pattern


def _entity_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
        raise ValueError("expected letters, digits and underscores, such as EMPLOYEE_ID")
    return name.upper()


def _regex_alone(given: object) -> object:
    return {"regex": given} if isinstance(given, str) else given


Regex = Annotated[str, Field(min_length=1), AfterValidator(_compiles)]


class PatternSettings(Section):
    regex: Regex
    """Matched in any case, as Presidio does."""
    name: str = "pattern"
    """A label for people who read the config."""
    score: Fraction = 1.0
    """Below 0.4, a match counts only near one of the recognizer's `context` words, if it has any."""


Pattern = Annotated[PatternSettings, BeforeValidator(_regex_alone)]


class RecognizerSettings(Section):
    """A Presidio pattern recognizer, with the keys of Presidio's own YAML."""

    supported_entity: Annotated[str, AfterValidator(_entity_name)]
    """The placeholder's name: `EMPLOYEE_ID` gives `<EMPLOYEE_ID>`."""
    name: str = ""
    """A label for people who read the config."""
    supported_language: str = "en"
    """Accepted so that Presidio's files can be pasted. A recognizer runs on text in every language."""
    patterns: Annotated[list[Pattern], OneOrMany] = Field(default_factory=list)
    """Regular expressions, each alone or as `{name, regex, score}`."""
    deny_list: Names = Field(default_factory=list)
    """Words and phrases that are this entity."""
    context: Names = Field(default_factory=list)
    """Words that make a weak match count when they are near it."""

    @model_validator(mode="after")
    def _finds_something(self) -> Self:
        if not self.patterns and not self.deny_list:
            raise ValueError("a recognizer needs patterns or a deny_list")
        return self


class NameSettings(Section):
    engine: Annotated[Literal["builtin", "spacy", "transformers"], AnyCase] = "builtin"
    """What finds names in Latin script. `spacy` and `transformers` are Presidio's engines."""
    model: str = ""
    """For `spacy` or `transformers`: an installed model's name or its folder. Nothing is downloaded."""
    other_scripts: Annotated[Literal["mask", "keep"], AnyCase] = "mask"
    """What becomes of words that are neither Latin nor Cyrillic, where no name can be recognized."""

    @model_validator(mode="after")
    def _engine_is_usable(self) -> Self:
        if self.engine == "builtin" and self.model:
            raise ValueError("model applies only when engine is spacy or transformers")
        if self.engine != "builtin" and not self.model:
            raise ValueError(f"engine {self.engine} needs a model: the name or folder of an installed one")
        if self.engine == "transformers" and not importlib.util.find_spec("transformers"):
            raise ValueError("engine transformers needs, in the checkout: pip install '.[transformers]'")
        return self


class DetectionSettings(Section):
    entities: Names = Field(default=list(SELECTABLE))
    """The built-in types to find. Without `PERSON`, no name model is loaded."""
    allow_list: Names = Field(default_factory=list)
    """Values that are never masked, in any case, such as your support address."""
    allow_patterns: Annotated[list[Regex], OneOrMany] = Field(default_factory=list)
    """Regular expressions. A detected value that one of them matches in full stays."""
    deny_list: Names = Field(default_factory=list)
    """Words and phrases that are always masked, in any case."""
    recognizers: list[RecognizerSettings] = Field(default_factory=list)
    """Your own Presidio pattern recognizers. They run whatever `entities` says."""
    countries: Names = Field(default_factory=list)
    """Countries whose Presidio recognizers run too, such as `[uk, de]`."""
    names: NameSettings = Field(default_factory=NameSettings)
    """How person names are found."""
    cache_size: Size = 32 * MIB
    """Memory for the results of texts already seen; chat history repeats on every turn."""
    max_scan_size: Size = 8 * MIB
    """A value with more characters than this is redacted whole instead of scanned."""

    @field_validator("entities")
    @classmethod
    def _known_entities(cls, given: list[str]) -> list[str]:
        return _all_known("entity", [name.strip().upper() for name in given], SELECTABLE)

    @field_validator("countries")
    @classmethod
    def _known_countries(cls, given: list[str]) -> list[str]:
        return _all_known("country", [code.strip().lower().replace("gb", "uk") for code in given], COUNTRIES)

    @field_validator("allow_list", "deny_list")
    @classmethod
    def _no_blank_entry(cls, given: list[str]) -> list[str]:
        if not all(entry.strip() for entry in given):
            raise ValueError("an entry is empty")
        return [entry.strip() for entry in given]
