"""Recognises a JSON Schema, in which a property named `email` describes an address and holds none."""

from typing import Any

TYPES = frozenset({"string", "number", "integer", "boolean", "object", "array", "null"})
# These can hold a value of the property, so its name still says what they are.
HOLD_VALUES = frozenset({"default", "const", "example", "examples"})
_COMBINE = ("anyOf", "oneOf", "allOf", "enum")
KEYWORDS = HOLD_VALUES.union(
    _COMBINE,
    """type title description format pattern properties required items prefixItems additionalProperties nullable
    minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength minItems maxItems uniqueItems
    deprecated readOnly writeOnly definitions discriminator propertyOrdering property_ordering any_of name strict
    contentEncoding contentMediaType patternProperties propertyNames minProperties maxProperties
    $ref $defs $schema $id $comment""".split(),  # noqa: SIM905
)


HOLD_SCHEMAS = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")


def is_type(kind: Any) -> bool:
    kinds = kind if isinstance(kind, list) else [kind]
    return all(isinstance(each, str) and each.lower() in TYPES for each in kinds)


def is_names(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, str) for each in value)


def is_schema(members: dict[str, Any]) -> bool:
    if isinstance(members.get("properties"), dict) and is_type(members.get("type")):
        return True
    if not members.keys() <= KEYWORDS:
        return False
    is_combined = any(isinstance(members.get(each), list) for each in _COMBINE)
    return is_combined or "$ref" in members or is_type(members.get("type"))
