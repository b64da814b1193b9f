"""Works out from a record's keys alone where it may hold usage that no dialect file tells of."""

import re

from collector_svc.dialects.count_names import CountName, Path, count_name, is_usage, may_cost_more, words_of
from collector_svc.dialects.usage_objects import detail_of
from collector_svc.dialects.vocabulary import QUOTING_WORDS, RESPONSE_WORDS
from collector_svc.genai.fields import ANSWER, COUNT_FIELDS, COUNTS, Location, UsageKeys
from collector_svc.otlp.attributes import Shape

MAX_KEY_LENGTH = 256
MAX_RESPONSES = 8  # values searched in one record
MAX_MODEL_KEYS = 8

_SIZES = {"input", "output"}
_MODEL_KEY = re.compile(r"(?:^|[._:-])model(?:[._]?(?:name|id))?$", re.IGNORECASE).search
_NAME_KEY = re.compile(
    r"(?!.*(?:user|customer|author|person))(?:.*[._:])?(?:name|engine|deployment|llm)$"
).match
_KIND_KEY = re.compile(r"(?:span|run|observation)[._]?(?:type|kind)$", re.IGNORECASE).search
_DETAILS_KEY = re.compile(r"(?:input|output|prompt|completion)_?tokens?_?details$", re.IGNORECASE).search
_TOOL_KEY = re.compile(r"(?:^|\.)tool[._]?name$", re.IGNORECASE).search
_NOT_RESPONSES = (
    *(field for field in ANSWER if field != "output"),
    *("input", "request", "input_messages", "system_instructions", "tool_arguments", "parameters", "usage"),
)


def _path(key: str) -> Path:
    return tuple(re.split(r"[.:/]", key))


def add_usage_keys(shape: Shape, locations: dict[str, list[Location]]) -> UsageKeys:
    """Also adds to `locations` the keys that are read as if a file had named them."""
    keys = {key: at for key, at in shape.positions.items() if len(key) <= MAX_KEY_LENGTH and key[:1] != "\0"}
    paths = {key: _path(key) for key in keys}
    names = {key: name for key, path in paths.items() if (name := count_name(path))}
    mapped = {each.key for field in COUNTS for each in locations.get(field, ())}
    unmapped = {key: name for key, name in names.items() if key not in mapped}
    sized = {_holder(paths[key], name) for key, name in unmapped.items() if name.unit in _SIZES}
    if "input_tokens" in locations or "output_tokens" in locations:
        own = {_holder(paths[key], name) for key, name in names.items() if key in mapped}
        for key, name in unmapped.items():
            holder = _holder(paths[key], name)
            if holder not in sized and (holder in own or "usage" in holder):
                locations.setdefault(COUNT_FIELDS[name.unit], []).append(Location(key, keys[key]))
        declared = {each.key for each in locations.get("usage", ())}
        if details := [
            Location(key, at) for key, at in keys.items() if _DETAILS_KEY(key) and key not in declared
        ]:
            locations.setdefault("usage", []).extend(details)
    taken = {
        each.key for field in (*COUNTS, *_NOT_RESPONSES) for each in locations.get(field, ()) if not each.path
    }
    responses = [each.key for each in locations.get("output", ()) if not (each.path or each.members)]
    responses += [key for key in keys if key not in names and _may_be_response(paths[key])]
    if not any(map(_TOOL_KEY, keys)):
        found = [Location(key, shape.positions[key]) for key in dict.fromkeys(responses) if key not in taken]
        if found := (locations.get("response", []) + found)[:MAX_RESPONSES]:
            locations["response"] = found
    for field, fits in (("model_hint", _MODEL_KEY), ("name_hint", _NAME_KEY), ("kind_hint", _KIND_KEY)):
        if hints := [Location(key, at) for key, at in keys.items() if fits(key)][:MAX_MODEL_KEYS]:
            locations.setdefault(field, []).extend(hints)
    wanted = [
        key
        for key, path in paths.items()
        if names and (key in names or detail_of(path[-1]) or "tokens" in words_of(path[-1]))
    ]
    read = {each.key for field, places in locations.items() if field != "response" for each in places}
    unread = [
        (keys[key], key in names and not names[key].lead)
        for key, path in paths.items()
        if key not in read
        and is_usage(path[:-1])
        and (key in names or may_cost_more(_within_usage(path), "cost" in locations))
    ]
    return UsageKeys([(paths[key], keys[key]) for key in wanted], bool(sized), unread)


def _within_usage(path: Path) -> Path:
    return next(path[at:] for at in range(len(path)) if is_usage(path[:at]))


def _holder(path: Path, name: CountName) -> Path:
    return (*path[: -name.steps], name.lead) if name.lead else path[: -name.steps]


def _may_be_response(path: Path) -> bool:
    last = words_of(path[-1])
    words = {word for step in path for word in words_of(step)}
    # Only its last words may qualify a response, as in `output.value` or `response_data`.
    is_response = not RESPONSE_WORDS.isdisjoint(last) or (
        last[-1:] in (("value",), ("body",), ("json",)) and not RESPONSE_WORDS.isdisjoint(words)
    )
    quotes = QUOTING_WORDS.intersection(last if "usage" in words else words)
    return is_response and not quotes
