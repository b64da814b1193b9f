"""The tables of `vocabulary.yaml`, each from a word in lower case to its standard spelling."""

import re

from collector_svc.genai.facts import AGENT, EMBEDDING, MODEL, OTHER, POLICY, RETRIEVAL, TOOL, Kind
from collector_svc.settings.yaml_file import read_packaged

_DATA = read_packaged(__package__, "vocabulary.yaml")

# What a dialect file may say that a span is: its kind, and the standard name of its operation.
KINDS: dict[str, tuple[Kind, str]] = {
    MODEL: (MODEL, "chat"),
    "text_completion": (MODEL, "text_completion"),
    "generate_content": (MODEL, "generate_content"),
    EMBEDDING: (EMBEDDING, "embeddings"),
    TOOL: (TOOL, "execute_tool"),
    RETRIEVAL: (RETRIEVAL, "retrieval"),
    AGENT: (AGENT, "invoke_agent"),
    "create_agent": (AGENT, "create_agent"),
    "workflow": (AGENT, "invoke_workflow"),
    POLICY: (POLICY, ""),
    OTHER: (OTHER, ""),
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
