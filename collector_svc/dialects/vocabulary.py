"""The tables of `vocabulary.yaml`, each from a word in lower case to its standard spelling."""

import re

from collector_svc.genai.facts import Kind
from collector_svc.settings.yaml_file import read_packaged

_DATA = read_packaged(__package__, "vocabulary.yaml")

KINDS: dict[str, tuple[Kind, str]] = {
    word: tuple(meaning) for word, meaning in _DATA["kind_meanings"].items()
}


def _by_word(table: str) -> dict[str, str]:
    return {word: meaning for meaning, words in _DATA[table].items() for word in words}


KIND_WORDS = _by_word("kinds")
PROVIDERS = _by_word("providers")
FINISH_REASONS = _by_word("finish_reasons")
FINISH_ORDER = tuple(_DATA["finish_reasons"])
USAGE_MEMBERS = _by_word("usage_members")
DECISIONS = _by_word("policy_decisions")
VERDICTS = _by_word("verdicts")
MAKERS = {provider: re.compile(pattern) for provider, pattern in _DATA["model_names"].items()}
BEDROCK_MODEL = MAKERS["aws.bedrock"]
