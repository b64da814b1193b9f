"""Recognises a JSON Schema, in which a property named `email` describes an address and holds none."""

from typing import Any

TYPES = frozenset({"string", "number", "integer", "boolean", "object", "array", "null"})
# These can hold a value of the property, so its name still says what they are.
HOLD_VALUES = frozenset({"default", "const", "example", "examples"})
_COMBINE = ("anyOf", "oneOf", "allOf", "enum")
_KEYWORDS = HOLD_VALUES.union(
    _COMBINE,
    """type title description format pattern properties required items prefixItems additionalProperties nullable
    minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength minItems maxItems uniqueItems
    deprecated readOnly writeOnly definitions discriminator propertyOrdering property_ordering any_of name strict
    $ref $defs $schema $id $comment""".split(),  # noqa: SIM905
)


def is_schema(members: dict[str, Any]) -> bool:
    for member in members:
        if member not in _KEYWORDS and not member.startswith("x-"):
            return False
    kind = members.get("type")
    kinds = kind if isinstance(kind, list) else [kind]
    is_typed = all(isinstance(each, str) and each.lower() in TYPES for each in kinds)
    return is_typed or "$ref" in members or any(isinstance(members.get(each), list) for each in _COMBINE)
