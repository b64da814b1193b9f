"""Reads an attribute, or with `key#a.b` a member of the JSON that it holds."""

from collector_svc.genai.coerce import as_data
from collector_svc.otlp.attributes import Attributes
from collector_svc.otlp.values import Value

PATH_MARK = "#"


def holder_of(key: str) -> str:
    return key.partition(PATH_MARK)[0]


def attribute_or_member(attributes: Attributes, key: str) -> Value:
    name, _, path = key.partition(PATH_MARK)
    if not path or key in attributes:
        return attributes.get(key)
    value = as_data(attributes.get(name))
    if isinstance(value, dict) and path in value:  # a member may have dots in its own name
        return value[path]  # type: ignore[no-any-return]
    for member in path.split("."):
        value = value.get(member) if isinstance(value, dict) else None
    return value  # type: ignore[no-any-return]
