"""The metrics of errors and structured output."""

from collector_svc.metrics.meter import Family

_PROMPT = {"prompt_version": "prompt.version"}
_MODEL = {"model": "gen_ai.response.model"}
_PROVIDER = {"provider": "gen_ai.provider.name"}

ERRORS = Family(
    "collector_errors_total",
    "counter",
    "Errors, each counted where it began.",
    ("category", "reason", "origin", "recovered", "provider", "prompt_version"),
    _PROVIDER | _PROMPT,
)
REFUSALS = Family(
    "collector_model_refusals_total",
    "counter",
    "Answers in which a model declined. They are not errors.",
    ("provider", "model", "prompt_version"),
    _PROVIDER | _MODEL | _PROMPT,
)
GUARDRAILS = Family(
    "collector_guardrails_triggered_total",
    "counter",
    "Guardrails that fired and injections that were detected, whatever category their span got.",
    ("reason", "prompt_version"),
    _PROMPT,
)
OUTPUTS = Family(
    "collector_structured_outputs_total",
    "counter",
    "Checks of JSON answers and tool arguments. The schema label names a configured one, or is empty.",
    ("outcome", "target", "schema", "model", "prompt_version"),
    _MODEL | _PROMPT,
)
FIELDS = Family(
    "collector_output_fields_total",
    "counter",
    "How often each field of a configured schema is filled or empty.",
    ("schema", "field", "state", "model"),
    _MODEL,
)
ENUM_VALUES = Family(
    "collector_output_enum_values_total",
    "counter",
    "How often each enum value of a configured schema is used.",
    ("schema", "field", "value", "model"),
    _MODEL,
)

FAMILIES = (ERRORS, REFUSALS, GUARDRAILS, OUTPUTS, FIELDS, ENUM_VALUES)
