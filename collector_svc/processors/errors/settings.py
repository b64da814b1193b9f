"""The `errors:` section of the config."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationInfo

from collector_svc.calls.scores import DEFAULT_THRESHOLD
from collector_svc.processors.errors.schemas import Schema
from collector_svc.processors.errors.signatures import Signature
from collector_svc.settings.types import AnyCase, Section
from collector_svc.settings.yaml_file import read_source, read_yaml


def _read_schema(path: Path) -> object:
    if path.suffix.lower() != ".json":
        return read_yaml(path).data
    try:
        return json.loads(read_source(path))
    except json.JSONDecodeError as error:
        raise ValueError(f"{path}:{error.lineno}: not valid JSON: {error.msg}") from None
    except (UnicodeDecodeError, RecursionError):
        raise ValueError(f"{path} is not JSON text; save it as UTF-8") from None


def _load_schema(given: object, info: ValidationInfo) -> object:
    if isinstance(given, (str, Path)):
        directory: Path = (info.context or {}).get("directory", Path.cwd())
        given = _read_schema(directory / Path(given).expanduser())
    if not isinstance(given, dict):
        raise ValueError("expected a JSON Schema, or the path of a file that holds one")
    Schema(given, "checked")
    return given


def _percentage(given: object) -> object:
    text = given.strip() if isinstance(given, str) else ""
    return float(text[:-1]) / 100 if text.endswith("%") and text[:-1].replace(".", "", 1).isdigit() else given


SchemaDocument = Annotated[dict[str, Any], BeforeValidator(_load_schema)]
Threshold = Annotated[float, BeforeValidator(_percentage)]


class EvaluationSettings(Section):
    threshold: Threshold | None = None
    """A score beyond this fails; `eval_threshold` by default."""
    direction: Annotated[Literal["higher_is_better", "lower_is_better"], AnyCase] = "higher_is_better"
    """Which side of the threshold passes."""


class SchemaSettings(Section):
    prompts: dict[str, SchemaDocument] = Field(default_factory=dict)
    """By `prompt.template`, the JSON Schema of the answer, or the path of a file that holds it."""
    tools: dict[str, SchemaDocument] = Field(default_factory=dict)
    """By tool name, the JSON Schema of the arguments, or the path of a file that holds it."""


class ErrorsSettings(Section):
    eval_threshold: Threshold = DEFAULT_THRESHOLD
    """An evaluation score under this is a content error."""
    evaluations: dict[str, EvaluationSettings] = Field(default_factory=dict)
    """By evaluation name, a threshold and a direction of its own."""
    token_budget: Annotated[int, Field(gt=0)] | None = None
    """A run that uses more tokens than this has a cost error."""
    cost_budget: Annotated[float, Field(gt=0)] | None = None
    """A run that costs more USD than this has a cost error."""
    signatures: list[Signature] = Field(default_factory=list)
    """Your own error signatures, tried before the built-in ones."""
    structured_output: bool = True
    """Whether to check JSON answers and tool arguments."""
    schemas: SchemaSettings = Field(default_factory=SchemaSettings)
    """Schemas to check against, besides those that spans carry."""

    @property
    def lower_is_better(self) -> set[str]:
        """The names of those evaluations, in lower case."""
        return {
            name.lower() for name, each in self.evaluations.items() if each.direction == "lower_is_better"
        }
