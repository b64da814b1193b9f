"""Which model a bill's line is for: the one with the longest name of which the line has every word."""

import re
from collections.abc import Iterable

from collector_svc.dialects.vocabulary import is_well_known
from collector_svc.genai.model_names import undated

_MAKERS = "anthropic|amazon|meta|mistral|cohere|deepseek|openai|ai21|qwen"
_MAKER_PREFIX = re.compile(rf"^(?:[a-z]{{2,6}}\.)?(?:{_MAKERS})\.")
_KIND_OF_CHARGE = re.compile(
    r"(?:,.*|[ :–-]+\(?(?:(?:un)?cached[ -]|cache[ -](?:read|write)[ -]?)?(?:in|out)put(?:[ -]tokens)?\)?)$",
    re.I,
)
# A version is one word, so that `Sonnet 4.5` does not have the `4` of `claude-sonnet-4`.
_WORD = re.compile(r"[a-z]?\d+(?:[.-]\d\d?(?![\da-z]))*[a-z]*|[^\W\d_]+")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=\d)(?=[A-Z][a-z])")
# Bills leave out a model's stage and its snapshot's number.
_is_optional = re.compile(r"preview|exp|instruct|it|\d{3,}|0\d.*|\d\d\.\d\d").fullmatch
# In a line, a maker or a kind of token is no sign of another model than the recorded one.
_NO_SIGN = {*_MAKERS.split("|"), "text", "image", "audio", "video", "thinking", "batch"}

sells_models = re.compile(
    r"bedrock|openai|foundry|cognitive services|vertex|gemini api|claude|generative|tokens|token ?count", re.I
).search


def model_in(item: str) -> str:
    """Of a bill's line, such as `batch api | gpt-4o, cached input`."""
    name = _KIND_OF_CHARGE.sub("", item[:200].rpartition("|")[2]).strip()
    return name if name.strip("-") else ""


def model_key(name: str) -> str:
    """`Claude Sonnet 4.5` and `anthropic/claude-sonnet-4-5-20250929` have the same. So do a model's snapshots."""
    bare = _MAKER_PREFIX.sub("", undated(name.strip()))
    return " ".join(sorted(_words(bare)))


def _words(text: str) -> list[str]:
    return [word.replace("-", ".").removesuffix(".0") for word in _WORD.findall(text.lower())]


def _needed(key: str) -> set[str]:
    return {word for word in key.split() if not _is_optional(word)}


class ModelFinder:
    """Listed models compete too, so that a line for `gpt 4o mini` is never taken for recorded calls to `gpt-4o`."""

    def __init__(self, recorded: Iterable[str]) -> None:
        from genai_prices.data import providers

        self._recorded = set(recorded)
        listed = {model_key(model.id) for provider in providers for model in provider.models}
        self._needs = {key: words for key in listed if len(words := _needed(key) - _NO_SIGN) > 1}
        self._needs |= {key: _needed(key) for key in self._recorded}

    def find(self, name: str, service: str) -> str | None:
        """The model's key."""
        own, text = model_key(name), f"{service} {name}"
        if own and own in self._recorded:
            return own
        words = {*_words(text), *_words(_HUMP.sub(" ", text))}
        # In a line that is only a model's id, a further word makes it another model.
        least = _needed(own) if is_well_known(name) else set()
        return max(
            (key for key, needs in self._needs.items() if needs and least <= needs <= words),
            key=lambda key: (
                sum(map(len, self._needs[key])),
                key in self._recorded,
                sum(1 if word in words else -1 for word in key.split()),
                key,
            ),
            default=None,
        )
