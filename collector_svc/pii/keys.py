"""What a key says about its value: `lastName` holds a name, whatever the name looks like."""

import re

from collector_svc.cache import Cache
from collector_svc.pii import findings as entity
from collector_svc.pii.wordlists import LISTS, without_accents, words

_LISTED = {ending: name for name, endings in LISTS["key_endings"].items() for ending in endings}
_ENTITY_BY_ENDING = {without_accents(ending): name for ending, name in _LISTED.items()}
_GLUED = tuple(LISTS["glued_credentials"])
# As the end of a longer key these mean something else: `server.address`, `first_pass`.
_WHOLE_KEYS = {"address": entity.STREET_ADDRESS, "pin": entity.CREDENTIAL}
_FILLER, _ASKS_ABOUT = words("key_fillers"), words("key_questions")
_OF_A_MODEL, _OF_CODE = words("before_a_models_token"), words("before_a_name_in_code")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_A-Za-z]+")
_NO_VALUE = words("no_value")
_PLACEHOLDER = re.compile(r"<[A-Z_]+>|\[[A-Z_]+\]|\$?\{\{? ?[A-Za-z_.]+ ?\}\}?|\$[A-Z_]+|[\W_]*")
_is_a_type = re.compile(
    r"(?i)(?:(?:optional|list)\[)?(?:string|str|secretstr|integer|int|boolean|bool)\]?"
).fullmatch
_NUMERIC = words("entities_with_digits")
_DIGIT = re.compile(r"\d")

KEY_ENDINGS = (*_LISTED, *_ENTITY_BY_ENDING, *_WHOLE_KEYS)


def entity_of(key: str) -> str | None:
    """What a key says that its value is. Only its end matters."""
    return _entities[key[-128:]]


def _entity_of(key: str) -> str | None:
    key = without_accents(key)
    parts = [word.lower() for word in _WORD.findall(key)]
    last_segment = _WORD.findall(key.rpartition(".")[2])
    if len(last_segment) > 1 and last_segment[0].lower() in _ASKS_ABOUT:
        return None
    if (found := _by_ending(parts)) or not parts:
        return found
    return _by_ending(parts[:-1]) if parts[-1].removesuffix("s") in _FILLER else None


_entities = Cache(_entity_of, 16_384)


def _by_ending(parts: list[str]) -> str | None:
    if len(parts) == 1 and parts[0] in _WHOLE_KEYS:
        return _WHOLE_KEYS[parts[0]]
    for start in range(max(0, len(parts) - 5), len(parts)):
        ending = "".join(parts[start:])
        found = _ENTITY_BY_ENDING.get(ending)
        if not found and ending != "tokens":
            found = _ENTITY_BY_ENDING.get(ending.removesuffix("s"))
        if found:
            owner = parts[start - 1] if start else ""
            if ending == "token" and owner in _OF_A_MODEL:
                return None
            return None if found == entity.PERSON and owner in _OF_CODE else found
    return entity.CREDENTIAL if parts and parts[-1].endswith(_GLUED) else None


def could_be(entity_type: str, value: str) -> bool:
    """False for what stands in for a value: nothing, `null`, `***`, `{password}`, `str`, a phone with no digit."""
    if len(value) < 64 and (value.lower() in _NO_VALUE or _PLACEHOLDER.fullmatch(value) or _is_a_type(value)):
        return False
    return entity_type not in _NUMERIC or bool(_DIGIT.search(value))
