"""The tables of `vocabulary.yaml`, and the names of well-known models."""

import re

from collector_svc.genai.facts import Kind
from collector_svc.settings.yaml_file import read_packaged

_DATA = read_packaged(__package__, "vocabulary.yaml")

KINDS: dict[str, tuple[Kind, str]] = {
    word: tuple(meaning) for word, meaning in _DATA["kind_meanings"].items()
}
FINISH_ORDER = tuple(_DATA["finish_reasons"])
NOT_COUNTS = frozenset(_DATA["not_counts"])
FREE_WORDS = frozenset(_DATA["free_words"])
RESPONSE_WORDS = frozenset(_DATA["response_words"])
QUOTING_WORDS = frozenset(_DATA["quoting_words"])
MAKERS = {provider: re.compile(pattern) for provider, pattern in _DATA["model_names"].items()}
BEDROCK_MODEL = MAKERS["aws.bedrock"]
# YAML folds a long pattern's lines with spaces, which the verbose flag ignores.
CLOSED_MODEL = re.compile("|".join([*_DATA["model_names"].values(), _DATA["closed_models"]]), re.VERBOSE)
OPEN_MODEL = re.compile(_DATA["open_models"])
is_token = re.compile(r"[\w./:@\[\]-]{1,200}", re.ASCII).fullmatch
_has_mark = re.compile(r"-|^o\d|^[a-z]+\d\b").search


def _by_word(table: str) -> dict[str, str]:
    return {word: meaning for meaning, words in _DATA[table].items() for word in words}


KIND_WORDS = _by_word("kinds")
PROVIDERS = _by_word("providers")
FINISH_REASONS = _by_word("finish_reasons")
COUNT_WORDS = _by_word("count_words")
COUNT_NAMES = _by_word("count_names")
DECISIONS = _by_word("policy_decisions")
VERDICTS = _by_word("verdicts")


def is_well_known(name: str) -> bool:
    bare = name.lower().rpartition("/")[2]
    is_family = CLOSED_MODEL.match(bare) or OPEN_MODEL.match(bare)
    is_a_persons = "@" in bare and not bare.partition("@")[2].isdigit()  # Vertex puts a date there
    return bool(is_family and is_token(name) and _has_mark(bare) and not is_a_persons)
