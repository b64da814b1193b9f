"""Judges single words, identifiers, and keys, which can be built from data."""

import functools
import re
from collections.abc import Iterable
from itertools import pairwise

from collector_svc.cache import Cache
from collector_svc.genai.tags import PSEUDONYM_FORM, REDACTED, REPLACEMENT
from collector_svc.pii.names.lexicon import UNKNOWN, load_lexicon
from collector_svc.pii.wordlists import SOFTWARE, pieces, technical_words
from collector_svc.settings.yaml_file import read_packaged

LISTS = read_packaged(__package__, "lists.yaml")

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
_is_fine_tuned = re.compile(r"(?i)(?<![a-z])(?:ft|lora|custom|tuned|fine.?tune)").search
_is_spelled_as_a_word = re.compile(
    r"(?![0-9a-f]{4}$)(?=.*[aeiouyAEIOUY\x80-\uffff])"  # a UUID has the first, and a pod's suffix no vowel
    r"(?:[^\W\d_A-Z]+|(?:[^\W\d_a-z][^\W\d_A-Z]{2,}){1,3}|[A-Z]+)\d{0,4}"
).fullmatch
_is_hex = re.compile(r"(?=.*\d)[0-9a-fA-F]{8,}").fullmatch
# Latin letters only: other scripts write whole sentences without spaces, and the lexicon has none of their names.
is_identifier = re.compile(rf"(?!.*[a-z]\+[a-z]+\+)[!-$&-~À-ɏ]{{1,{MAX_IDENTIFIER}}}").fullmatch
is_placeholder = re.compile(PLACEHOLDER).fullmatch
is_code_shaped = re.compile(r"[^\W_][_.]+[^\W_]|[a-z][A-Z]|^_").search
_is_slug = re.compile(rf"[\w$.<>:-]{{1,{MAX_IDENTIFIER}}}").fullmatch

_MEASURES = {name: frozenset(words) for name, words in LISTS["measures"].items()}
_NOT_CONTENT, _OUTPUTS = frozenset(LISTS["not_content"]), frozenset(LISTS["outputs"])
_SEGMENT = re.compile(rf"(?:{PLACEHOLDER}|[^.:/])+")
_is_index = re.compile(r"\d{1,4}").fullmatch


def word_list(name: str) -> frozenset[str]:
    return frozenset(LISTS[name])


PRONOUNS, FUNCTION_WORDS, PEOPLE = map(word_list, ("pronouns", "function_words", "people"))
_MODEL_FAMILIES, _OWNERS, _NOT_NAMES = map(word_list, ("model_families", "owners", "not_names"))


def joined(text: str) -> str:
    """Replacements that stand side by side become one."""
    return _REPEATS.sub(REDACTED, text)


def fold(word: str) -> str:
    return word.lower().replace("’", "'")


def _is_random(run: str) -> bool:
    parts = len(pieces(run))
    return bool(_is_hex(run)) or (parts >= 4 and 5 < len(run) < 2.5 * parts)


@functools.cache
def _words_of_listed_models() -> frozenset[str]:
    from genai_prices.data import providers

    names = " ".join(f"{provider.id} {model.id}" for provider in providers for model in provider.models)
    return frozenset(re.findall("[a-z]+", names.lower()))


class Words:
    def __init__(self, added: Iterable[str] = ()) -> None:
        self._added = frozenset(map(fold, added))
        self._known = technical_words() | SOFTWARE | word_list("failures") | self._added
        # Hosts, tables and the segments of paths come again and again.
        self.is_plain = Cache(self._is_plain, _CACHED_BYTES, lambda text, _: len(text) + 100).__getitem__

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
        name = fold(word).removesuffix("'s")
        if not word[:1].isupper() or not word[1:].islower() or name in self._added or name in SOFTWARE:
            return False
        entry = load_lexicon().get(name, UNKNOWN)
        return entry.listed > 0 and (entry.likeness >= 4 or name in ("will", "may"))

    def could_be_a_name(self, word: str) -> bool:
        """For a word that stands where a person's name may."""
        return fold(word) not in _NOT_NAMES and self.is_given_name(word.title())

    def is_everyday(self, word: str) -> bool:
        is_known = self.knows(word) or load_lexicon().get(fold(word), UNKNOWN).is_ordinary
        return is_known and not self.is_given_name(word)

    def is_surname(self, word: str) -> bool:
        return fold(word) not in self._added and bool(load_lexicon().get(fold(word), UNKNOWN).listed % 2)

    def is_model(self, identifier: str) -> bool:
        runs = [match[0] for match in _RUN.finditer(identifier) if not match[1]]
        return len(runs) > 1 and self._is_model(runs)

    def _full_names(self, runs: list[str]) -> set[int]:
        """Where known words make up someone's name, as in `mark.price`."""
        surnames = (at for at, run in enumerate(runs[1:], 1) if self.is_surname(run))
        return {each for at in surnames if self.could_be_a_name(runs[at - 1]) for each in (at - 1, at)}

    def _is_plain(self, identifier: str) -> bool:
        """Whether it is made of known words alone, as `max_tokens`, `v2` and `gpt-4o-mini` are."""
        if not _is_slug(identifier):
            return False
        if fold(identifier) in self._added:
            return True
        runs = [match[0] for match in _RUN.finditer(identifier) if not match[1]]
        if len(runs) <= _MAX_WORDS_IN_A_SLUG and all(map(self._is_plain_run, runs)):
            return not (any(map(self.is_given_name, runs)) or self._full_names(runs))
        return self._is_model(runs)

    def without_people(self, identifier: str, ids: bool = True) -> str:
        """Unknown words stay, since users' own code has them. Names go, and so do ids unless `ids` is false."""
        if self.is_plain(identifier):
            return identifier
        if ids:
            identifier = _LONG_NUMBER.sub(lambda match: match[1] or REDACTED, identifier)
        runs = [match for match in _RUN.finditer(identifier) if not match[1]]
        is_code = _is_qualified_type(identifier)
        # Where ids stay, a part of one is not read as a word, since it spells a short name now and then.
        unknown = [self._unknown(run[0]) if ids or _is_spelled_as_a_word(run[0]) else [] for run in runs]
        people = [not is_code and any(map(self._is_person, each)) for each in unknown]
        parts, end, before = list[str](), 0, ""
        named = self._full_names([run[0] for run in runs])
        for index, run in enumerate(runs):
            text = run[0]
            if index in named:
                text = "<PERSON>"
            elif ids and not _is_date(identifier, run.start()) and self._is_id(text, before):
                text = REDACTED
            elif any(people[max(index - 1, 0) : index + 2]) and unknown[index]:
                # Beside a name, an unknown word is likely to be the rest of it.
                text = "".join("<PERSON>" if self._unknown(piece) else piece for piece in pieces(text))
            parts += identifier[end : run.start()], text
            end, before = run.end(), fold(run[0])
        return "".join(parts) + identifier[end:]

    def model_without_people(self, model: str) -> str:
        """Makers name models after people, so one name stays. A full name, or any in a fine-tuned id, goes."""
        shown = self.without_people(model, ids=False)
        if shown == model or _is_fine_tuned(model):
            return shown
        own = [
            word not in _words_of_listed_models() and (self._is_person(word) or self.could_be_a_name(word))
            for word in map(fold, pieces(model))
        ]
        return shown if any(map(all, pairwise(own))) else model

    def _is_plain_run(self, run: str) -> bool:
        is_a_letter = len(run) == 1 and run.isascii() and run.isalpha()
        if is_a_letter or self.knows(run) or _is_version_or_duration(run):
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
        # An unknown word may be a name with a possessive s after it, or an initial before it.
        forms = [word]
        if word not in lexicon:
            forms += word.removesuffix("s"), word[1:] if len(word) > 5 else word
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
        if _is_random(run):
            return True
        for word, part in zip([before, *parts], parts, strict=False):
            follows_a_handle = word is not before and len(word) > 4 and len(part) > 1 and not self.knows(word)
            if part.isdigit() and (len(part) > 4 or fold(word) in _OWNERS or follows_a_handle):
                return True
        return len(run) > 11 and sum(map(str.isdigit, parts)) > 1 and bool(self._unknown(run))


def clean_key(key: str, words: Words, own_segments: int) -> str:
    """The first `own_segments` are the developer's, as is one that ends in a unit. Others must be plain words."""
    seen, first = 0, key.partition(".")[0]
    is_collection = not words.knows(first) and (first.endswith("s") or words.is_everyday(first))

    def clean(match: re.Match[str]) -> str:
        nonlocal seen
        seen, segment = seen + 1, match[0]
        if _is_index(segment) or words.is_plain(segment):
            return segment
        # In `allergies.nuts` an everyday word names a collection, so the bare word under it is data.
        is_member = seen == own_segments == 2 and segment.isalpha() and segment.islower() and is_collection
        is_own = (seen <= own_segments and not is_member) or segment.lower().endswith(
            ("tokens", "_ms", "_bytes")
        )
        return words.without_people(segment) if is_own and is_identifier(segment) else REDACTED

    return _SEGMENT.sub(clean, key)


def _words_of(key: str) -> list[str]:
    return [piece.lower() for piece in pieces(key) if not piece.isdigit()]


def is_about_a_person(key: str) -> bool:
    personal = _MEASURES["of_a_person"]
    return any(word in personal or word.removesuffix("s") in personal for word in _words_of(key))


def is_measure(key: str, words: Words) -> bool:
    """Whether the key names a measure of the software's work, such as a count, a size or a duration."""
    every, last = _words_of(key), _words_of(key.rpartition(".")[2])
    if not last:
        return False
    if last[-1] in _MEASURES["of_software"]:
        return all(map(words.knows, last)) or not is_about_a_person(key)
    is_counted = (
        last[-1] in _MEASURES["of_anything"]
        or " ".join(every[-2:]) in _MEASURES["pairs"]
        or (last[0] in _MEASURES["before_a_plural"] and last[-1].endswith("s"))
    )
    if not is_counted or is_about_a_person(key):
        return False
    # The first of several segments is often a company's name, which is no everyday word.
    is_prefixed = len(every) > 2 and "." in key and not load_lexicon().get(every[0], UNKNOWN).is_ordinary
    own = _words_of(key.partition(".")[2]) if is_prefixed else every
    return all(len(word) == 1 or words.knows(word) for word in own)


def could_hold_content(key: str) -> bool:
    every = _words_of(key)
    return _NOT_CONTENT.isdisjoint(every[-1:]) and "error" not in every and "exception" not in every


def holds_output(key: str) -> bool:
    return not _OUTPUTS.isdisjoint(_words_of(key))
