"""The `dialect:` section of the config."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, PrivateAttr, model_validator

from collector_svc.dialects.library import FieldName, Library
from collector_svc.genai.facts import Kind
from collector_svc.settings.types import AnyCase, ConfigPath, Names, OneOrMany, Section
from collector_svc.settings.validation import validate
from collector_svc.settings.yaml_file import read_yaml


def load_library(path: Path) -> Library:
    file = read_yaml(path)
    library = validate(Library, file.data, file)
    if fault := next(library.faults(), None):
        raise file.error(*fault)
    return library


class DialectSettings(Section):
    """How to read libraries and keys that the built-in files do not describe."""

    files: Annotated[list[ConfigPath], OneOrMany] = Field(default_factory=list)
    """Dialect files of your own, in the format of the built-in ones."""

    keys: dict[FieldName, Names] = Field(default_factory=dict)
    """For a field, such as `input_tokens`, the attribute keys to read before those of any file."""

    kinds: dict[str, Annotated[Kind, AnyCase]] = Field(default_factory=dict)
    """For a value of the `kind` field, what kind of span it marks."""

    _libraries: tuple[Library, ...] = PrivateAttr(())

    @model_validator(mode="after")
    def _load_files(self) -> Self:
        self._libraries = tuple(map(load_library, self.files))
        return self

    @property
    def libraries(self) -> tuple[Library, ...]:
        return self._libraries
