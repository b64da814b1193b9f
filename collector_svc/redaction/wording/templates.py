"""Finds the template of the program's own that a message was made from."""

import re
from collections import defaultdict
from collections.abc import Iterable

from collector_svc.redaction.wording.outline import MAX_TEXT, Outliner
from collector_svc.redaction.wording.tokens import starts_with_a_type, tells_of_failure
from collector_svc.redaction.wording.words import Words, joined

HOLE = "{}"
# As printf, Python, JavaScript, SLF4J and .NET write them.
_HOLES = re.compile(
    r"\$?\{[^{}]{0,200}\}|%(?:\(\w+\)|\[\d\]|\d\$)?[-+#0]*\d*(?:\.\d+)?[sdrfvqwxXiojOtTegcbp]"
)
# In a record's own template, anything else in braces or after a percent sign shows that it was filled in already.
_PLAIN_HOLES = re.compile(r"\{[@$]?[\w.]{0,64}(?:,-?\d+)?(?::[\w.#-]{1,12})?\}|%(?:\(\w+\))?[sd](?![^\W_])")
_is_filled_in = re.compile(r"[{}%@]|://|\d{4}").search
_LEAST_WORDS = 3  # of a template that may claim an error; `User {}` would fit any library's
_WORD = re.compile(r"[^\W\d_]{2,}")
_LAST_WORD = re.compile(r"([A-Za-z_][\w.]*)[\s:='\"(\[]*$")
_FIRST_WORD = re.compile(r"\s*([A-Za-z]*)")

Template = tuple[str, ...]  # the texts around its holes


def as_template(spelled: str) -> Template | None:
    """None if it has no word of its own, since it would then fit any message."""
    template = tuple(part.replace("%%", "%") for part in _HOLES.split(" ".join(spelled.split())))
    return template if any(map(_WORD.search, template)) else None


class Templates:
    def __init__(self, spelled: Iterable[str]) -> None:
        """Each is filed under its longest word, so that a message is compared with few."""
        self._by_word: defaultdict[str, list[Template]] = defaultdict(list)
        for template in dict.fromkeys(filter(None, map(as_template, spelled))):
            self._by_word[max(_WORD.findall(" ".join(template)), key=len)].append(template)

    def outline(self, message: str, words: Words, own: Iterable[str], is_routine: bool) -> str | None:
        """`own` came with the record, and `is_routine` says that it is below WARN."""
        own = [each for each in own if _is_unfilled(each, words)]
        templates = list(filter(None, map(as_template, own)))
        if len(message) > MAX_TEXT:
            return None
        if message in own:  # .NET sends the template itself, unless it is told to fill it in
            return message
        text = " ".join(message.split())
        templates += (
            each
            for word in set(_WORD.findall(text))
            for each in self._by_word.get(word, ())
            if is_routine or len(each) == 1 or len(_WORD.findall(" ".join(each))) >= _LEAST_WORDS
        )
        templates.sort(key=lambda each: (sum(map(len, each)), each), reverse=True)
        for start in {0, *([found.end() + 2] if (found := starts_with_a_type(text)) else [])}:
            for template in templates:
                if filled := _fit(template, text[start:]):
                    error_type = f"{words.without_people(text[: start - 2])}: " if start else ""
                    return error_type + _shown(*filled, Outliner(words, text))
        return None


def _is_unfilled(own: str, words: Words) -> bool:
    """An application may pass its logger a text that it has formatted, wholly or in part."""
    wording, holes = _PLAIN_HOLES.subn(" ", own)
    return (
        holes > 0
        and not _is_filled_in(wording)
        and all(words.without_people(word, ids=False) == word for word in _WORD.findall(wording))
    )


def _fit(template: Template, text: str) -> tuple[Template, list[str]] | None:
    """With what stands in each hole. Some loggers add their other arguments at the end, which counts as one more."""
    if not text.startswith(template[0]):
        return None
    position, values = len(template[0]), []
    for at, part in enumerate(template[1:], 2):
        is_end = at == len(template) and text.endswith(part, position)
        if (found := len(text) - len(part) if is_end else text.find(part, position)) < 0:
            return None
        values.append(text[position:found])
        position = found + len(part)
    if position == len(text):
        return template, values
    return None if text[position].isalnum() else ((*template, ""), [*values, text[position:]])


def _shown(template: Template, values: list[str], outliner: Outliner) -> str:
    parts, has_failed = [template[0]], any(map(tells_of_failure, _WORD.findall(" ".join(template).lower())))
    for before, value, after in zip(template, values, template[1:], strict=False):
        label = found[1].lower() if (found := _LAST_WORD.search(before[-80:])) else "-"
        if has_failed and before.endswith(": "):
            parts.append(outliner.text(value, label))
        else:
            parts.append(outliner.data(value, label, _FIRST_WORD.match(after.lower())[1]))  # type: ignore[index]
        parts.append(after)
    return joined("".join(parts))
