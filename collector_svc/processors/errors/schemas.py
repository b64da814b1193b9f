"""JSON Schemas, from the config or from spans. No reference is ever fetched."""

from collections.abc import Iterator
from typing import Any

MAX_FIELDS = 200
MAX_DEPTH = 4

Path = tuple[str, ...]
ITEMS = "[]"


class Schema:
    def __init__(self, document: Any, name: str = "") -> None:
        """Raises ValueError for a document that is not a schema. Only a configured schema has a name."""
        import jsonschema_rs

        self.name = name
        try:
            # The linear-time regex engine, since a span can bring any pattern.
            patterns = None if name else jsonschema_rs.RegexOptions()
            self._validator = jsonschema_rs.validator_for(document, offline=True, pattern_options=patterns)
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            raise ValueError(f"not a valid JSON Schema: {str(error).splitlines()[0]}") from None
        # Each field's path, and its enum values if it has any.
        self.fields: dict[Path, list[Any]] = {}
        if name:
            self._collect_fields(document, document, ())

    def accepts(self, data: Any) -> bool:
        try:
            return self._validator.is_valid(data)
        except ValueError:  # a value that JSON cannot hold
            return False

    def _collect_fields(self, root: Any, node: Any, path: Path) -> None:
        if len(path) > MAX_DEPTH:
            return
        for branch in _branches(root, node, 0):
            if path and "enum" in branch:
                self.fields.setdefault(path, []).extend(branch["enum"])
            self._collect_fields(root, branch.get("items"), (*path, ITEMS))
            for name, inner in branch.get("properties", {}).items():
                if len(self.fields) < MAX_FIELDS and len(path) < MAX_DEPTH:
                    self.fields.setdefault((*path, name), [])
                    self._collect_fields(root, inner, (*path, name))


def _branches(root: Any, node: Any, depth: int) -> Iterator[dict[str, Any]]:
    """A schema with those that it refers to or chooses between."""
    if not isinstance(node, dict) or depth > MAX_DEPTH:
        return
    yield node
    if str(node.get("$ref")).startswith("#"):
        target = root
        for part in node["$ref"].split("/")[1:]:
            target = target.get(part) if isinstance(target, dict) else None
        yield from _branches(root, target, depth + 1)
    for keyword in ("allOf", "anyOf", "oneOf"):
        for branch in node.get(keyword, ()):
            yield from _branches(root, branch, depth + 1)


def values_at(data: Any, path: Path) -> list[Any]:
    """A value for each object that could hold the field; None where it does not."""
    found = [data]
    for part in path:
        if part == ITEMS:
            found = [item for each in found if isinstance(each, list) for item in each]
        else:
            found = [each.get(part) for each in found if isinstance(each, dict)]
    return found
