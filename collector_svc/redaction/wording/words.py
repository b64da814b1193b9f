"""Judges single words and identifiers."""

import re
from collections.abc import Iterable

from collector_svc.cache import Cache
from collector_svc.genai.tags import PSEUDONYM_FORM, REDACTED, REPLACEMENT
from collector_svc.pii.names.lexicon import UNKNOWN, load_lexicon
from collector_svc.pii.names.vocabulary import SOFTWARE
from collector_svc.pii.technical_words import pieces, technical_words
from collector_svc.settings.yaml_file import read_packaged

LISTS = read_packaged(__package__, "lists.yaml")
PRONOUNS, FUNCTION_WORDS = frozenset(LISTS["pronouns"]), frozenset(LISTS["function_words"])
_MODEL_FAMILIES, _OWNERS = frozenset(LISTS["model_families"]), frozenset(LISTS["owners"])

# What this service, or an instance before it, put in place of something.
PLACEHOLDER = f"{REPLACEMENT}|{PSEUDONYM_FORM}"
MAX_IDENTIFIER = 200
WORDS_BEFORE_A_CUT = 2  # three in a row could be a piece of someone's sentence
_CACHED_BYTES = 1024 * 1024
_MAX_WORDS_IN_A_SLUG = 6
_RUN = re.compile(rf"({PLACEHOLDER})|[^\W_]+")
_REPEATS = re.compile(rf"{REDACTED}(?:[\s,.:;!?|=-]*{REDACTED})+")
_DATE = r"20[23]\d-?[01]\d-?[0-3]\d(?!\d)"
_LONG_NUMBER = re.compile(
    rf"({PLACEHOLDER}|(?<![^\W_]){_DATE})"
    r"|(?i:[0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12})|(?<!\d)\d{2,4}(?:[-_.]\d{2,4}){2,}"
)
_is_version_or_duration = re.compile(r"v\d{1,2}(?:(?:alpha|beta)\d?)?|\d{1,2}[smhdk]").fullmatch
_is_date = re.compile(_DATE).match
_is_model_number = re.compile(rf"\d{{1,5}}|{_DATE}").fullmatch
_is_qualified_type = re.compile(r"(?:[a-z_]\w*+\.)+[A-Z]\w*(?:Error|Exception)", re.ASCII).fullmatch
_is_hex = re.compile(r"(?=.*\d)[0-9a-fA-F]{8,}").fullmatch
# Latin letters only: other scripts write whole sentences without spaces, and the lexicon has none of their names.
is_identifier = re.compile(rf"(?!.*[a-z]\+[a-z]+\+)[!-$&-~À-ɏ]{{1,{MAX_IDENTIFIER}}}").fullmatch
is_placeholder = re.compile(PLACEHOLDER).fullmatch
is_code_shaped = re.compile(r"[^\W_][_.]+[^\W_]|[a-z][A-Z]|^_").search
_is_slug = re.compile(rf"[\w$.<>:-]{{1,{MAX_IDENTIFIER}}}").fullmatch


def joined(text: str) -> str:
    """Replacements that stand side by side become one."""
    return _REPEATS.sub(REDACTED, text)


def fold(word: str) -> str:
    return word.lower().replace("’", "'")


def _size(identifier: str, _: bool) -> int:
    return len(identifier) + 100


class Words:
    def __init__(self, added: Iterable[str] = ()) -> None:
        self._added = frozenset(map(fold, added))
        self._known = technical_words() | self._added
        # Hosts, tables and the segments of paths come again and again.
        self.is_plain = Cache(self._is_plain, _CACHED_BYTES, _size).__getitem__

    def knows(self, word: str) -> bool:
        word = fold(word)
        if word in self._known or word == "a":
            return True
        stem, apostrophe, ending = word.partition("'")
        if ending == "t":  # can't, isn't, won't
            return stem.endswith("n") and (stem[:-1] in FUNCTION_WORDS or stem in ("can", "won"))
        return bool(apostrophe) and ending in ("s", "re", "ve", "ll", "") and stem in self._known

    def is_given_name(self, word: str) -> bool:
        """A capitalised word of the vocabulary that people are also called: `Mark`, `Grant`."""
        if not word.istitle() or fold(word) in self._added:
            return False
        entry = load_lexicon().get(fold(word), UNKNOWN)
        return entry.listed > 0 and entry.likeness >= 4

    def _is_plain(self, identifier: str) -> bool:
        """Whether it is made of known words alone, as `max_tokens`, `v2` and `gpt-4o-mini` are."""
        if not _is_slug(identifier):
            return False
        if fold(identifier) in self._added:
            return True
        runs = [match[0] for match in _RUN.finditer(identifier) if not match[1]]
        if len(runs) <= _MAX_WORDS_IN_A_SLUG and all(map(self._is_plain_run, runs)):
            return not any(map(self.is_given_name, runs))
        return self._is_model(runs)

    def without_people(self, identifier: str, ids: bool = True) -> str:
        """Unknown words stay, since users' own code has them. Names go, and so do ids unless `ids` is false."""
        if self.is_plain(identifier):
            return identifier
        if ids:
            identifier = _LONG_NUMBER.sub(lambda match: match[1] or REDACTED, identifier)
        runs = [match for match in _RUN.finditer(identifier) if not match[1]]
        is_code = _is_qualified_type(identifier)
        people = [not is_code and any(map(self._is_person, self._unknown(run[0]))) for run in runs]
        parts, end, before = list[str](), 0, ""
        for index, run in enumerate(runs):
            text = run[0]
            if ids and not _is_date(identifier, run.start()) and self._is_id(text, before):
                text = REDACTED
            elif any(people[max(index - 1, 0) : index + 2]) and self._unknown(text):
                # Beside a name, an unknown word is likely to be the rest of it.
                text = "".join("<PERSON>" if self._unknown(piece) else piece for piece in pieces(text))
            parts += identifier[end : run.start()], text
            end, before = run.end(), fold(run[0])
        return "".join(parts) + identifier[end:]

    def _is_plain_run(self, run: str) -> bool:
        if (
            self.knows(run)
            or _is_version_or_duration(run)
            or (len(run) == 1 and run.isascii() and run.isalpha())
        ):
            return True
        unknown = [piece for piece in pieces(run) if not self.knows(piece)]
        return not unknown or (len(unknown) == 1 and len(unknown[0]) == 1 and unknown[0].isupper())  # topK

    def _is_model(self, runs: list[str]) -> bool:
        parts = [piece for run in runs for piece in pieces(run)]
        return not _MODEL_FAMILIES.isdisjoint(map(fold, runs + parts)) and all(
            _is_model_number(each) if each.isdigit() else len(each) <= 2 or self.knows(each) for each in parts
        )

    def _unknown(self, run: str) -> list[str]:
        if self.knows(run):
            return []
        return [
            piece for piece in pieces(run) if len(piece) > 1 and piece.isalpha() and not self.knows(piece)
        ]

    def _is_person(self, word: str) -> bool:
        lexicon, word = load_lexicon(), fold(word)
        # As it is, as a possessive, and after an initial.
        forms = (
            (word, word.removesuffix("s"), word[1:] if len(word) > 6 else word)
            if word not in lexicon
            else (word,)
        )
        return word not in SOFTWARE and any(
            (entry.is_name and entry.frequency <= 2 and len(form) > 2)
            or (entry.listed and not entry.frequency and len(form) > 4)
            for form in forms
            if (entry := lexicon.get(form))
        )

    def _is_id(self, run: str, before: str) -> bool:
        if self._is_plain_run(run):
            return False
        parts = pieces(run)
        if _is_hex(run) or (len(parts) >= 4 and len(run) > 5 and len(run) < 2.5 * len(parts)):
            return True
        for word, part in zip([before, *parts], parts, strict=False):
            follows_a_handle = word is not before and len(word) > 4 and len(part) > 1 and not self.knows(word)
            if part.isdigit() and (len(part) > 4 or fold(word) in _OWNERS or follows_a_handle):
                return True
        return len(run) > 11 and sum(map(str.isdigit, parts)) > 1 and bool(self._unknown(run))
