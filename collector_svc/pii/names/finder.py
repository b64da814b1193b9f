"""Sends each script in a text to the detector that can read it."""

import importlib.util
import re
import tempfile
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

from collector_svc.effort import EFFORT
from collector_svc.pii.findings import PERSON, UNSCANNED_TEXT, Finding
from collector_svc.pii.names.latin import find_latin_names
from collector_svc.pii.names.lexicon import UNKNOWN, load_lexicon
from collector_svc.pii.names.model import WORD
from collector_svc.pii.settings import NameSettings
from collector_svc.pii.wordlists import PARTICLES, SOFTWARE
from collector_svc.settings.errors import UserError

_HAS_CYRILLIC = re.compile("[\u0400-\u052f]{2}")
# Neither Latin nor Cyrillic, nor the symbols and mathematical alphabets that Unicode counts as letters.
_OTHER_LETTER = (
    r"[^\W\d_\x00-\u036f\u0400-\u052f\u1d00-\u1eff\u2000-\u2bff\ufb00-\ufb06\U0001d400-\U0001d7ff]"
)
# Vowel signs and joiners, which are part of a word without being letters.
_MARK = r"[\u0591-\u05c7\u064b-\u065f\u0900-\u0dff\u0e31-\u0ecd\u102b-\u103e\u17b6-\u17d3\u200c\u200d]"
# The words that would say what a number is were not read, so a number beside them goes too.
_IN_A_NUMBER = "[0-9A-Za-z+#*./_-]"
_HAS_FOUR_DIGITS = rf"(?={_IN_A_NUMBER}{{0,32}}?[0-9](?:[ -]?[0-9]){{3}})"
_NUMBER = rf"{_HAS_FOUR_DIGITS}{_IN_A_NUMBER}{{1,64}}(?<![.])(?:[ -][0-9]{{2,8}}){{0,5}}"
_OTHER_WORDS = re.compile(
    rf"(?:(?<!{_IN_A_NUMBER}){_NUMBER} ?)?{_OTHER_LETTER}(?:{_MARK}|(?:[:：= ]{{0,2}}{_NUMBER})| ?{_OTHER_LETTER})*"
)
_MAY_HAVE_OTHER_SCRIPTS = re.compile(
    "[\u0370-\u03ff\u0530-\u1fff\u2c00-\ufdff\ufe70-\U0001d3ff\U0001e000-\U0001efff\U00020000-\U0003ffff]"
)
_LAST_GREEK_LETTER = "\u03ff"

_CYRILLIC = "\u0400-\u052f"
# From the first Cyrillic letter to the last, short of the quotes of any JSON around it.
_STRETCH = re.compile(
    rf"[{_CYRILLIC}](?:(?:[^{_CYRILLIC}\"\n]|\"(?![:,\]}}] ?[\"\[{{\]}}])){{0,40}}+[{_CYRILLIC}]++)*[.!?»]?"
)
_RUSSIAN_WORD = re.compile(f"[{_CYRILLIC}]+")
_FAMILY_ENDING = re.compile(
    r"..(?:(?:[оеё]в|[иы]н|[вн]ич)(?:а|у|е|ым|ем|ой)?|[вч]н[аыеу]|[сц]к(?:ий|ая|ого|ому|ой)|ко|[ую]к|ян|дзе|швили)$"
)
_INTRODUCED = re.compile(
    rf"(?i)\b(?:(?:меня|его|е[её]) зовут|мо[её] имя|моя фамилия)[ :—-]{{1,3}}([{_CYRILLIC}]{{2,32}})"
)
_CASE_ENDINGS = ("", "а", "я", "й", "ь")

_LONGEST_PASSAGE = 2000


class NameFinder:
    def __init__(self, settings: NameSettings) -> None:
        self._mask_other_scripts = settings.other_scripts == "mask"
        # An engine is loaded now rather than on first need, so that a missing model stops the start.
        self._find_latin = find_latin_names if settings.engine == "builtin" else _EngineTagger(settings).find

    def find(self, text: str) -> list[Finding]:
        found = self._find_latin(text)
        if text.isascii():
            return found
        if _HAS_CYRILLIC.search(text):
            found += _russian_tagger().find(text)
        if self._mask_other_scripts and _MAY_HAVE_OTHER_SCRIPTS.search(text):
            EFFORT.spend(len(text))
            found += [
                Finding(*match.span(), UNSCANNED_TEXT, confident=False)
                for match in _OTHER_WORDS.finditer(text)
                if len(match[0]) > 1 or match[0] > _LAST_GREEK_LETTER  # a lone Greek letter is a symbol
            ]
        return found


def forms_of_name(name: str) -> list[str]:
    """The name and its parts, less any that would also mask an everyday word: Day, Will."""
    parts = re.findall(r"[^\W\d_]{3,}", name)
    return [form for form in dict.fromkeys([name, *parts]) if _is_distinctive(form)]


def _is_distinctive(form: str) -> bool:
    if not WORD.fullmatch(form):
        return True
    word = form.lower()
    entry = load_lexicon().get(word, UNKNOWN)
    return not entry.is_ordinary and entry.frequency < 3 and word not in PARTICLES and word not in SOFTWARE


class _RussianTagger:
    """Names in Cyrillic, by the Slovnet model that the natasha package carries."""

    def __init__(self) -> None:
        from navec import Navec
        from slovnet import NER

        # Only natasha's data is used: importing it would load a morphology that fails on Python 3.12.
        package = importlib.util.find_spec("natasha")
        if not package or not package.origin:
            raise ModuleNotFoundError("natasha")
        data = Path(package.origin).with_name("data")
        self._ner = NER.load(data / "model/slovnet_ner_news_v1.tar")
        self._ner.navec(Navec.load(data / "emb/navec_news_v1_1B_250K_300d_100q.tar"))
        self._given_names = frozenset((data / "dict/first.txt").read_text("utf-8").split())

    def find(self, text: str) -> list[Finding]:
        found = [Finding(*match.span(1), PERSON) for match in _INTRODUCED.finditer(text)]
        for stretch in _STRETCH.finditer(text):
            for start, passage in _passages(stretch[0], stretch.start()):
                EFFORT.spend(500 + 10 * len(passage))
                spans = [*self._tagged(passage), *self._listed(passage)]
                found += [Finding(start + a, start + b, PERSON, " " in passage[a:b]) for a, b in spans]
        return found

    def _tagged(self, passage: str) -> Iterator[tuple[int, int]]:
        # The model goes by capitals, so it would find nothing here.
        if not passage.islower():
            for span in self._ner(passage).spans:
                if span.type == "PER":
                    yield span.start, span.stop

    def _listed(self, passage: str) -> Iterator[tuple[int, int]]:
        """A given name beside a surname or patronymic, in any case, or a given name all alone."""
        words = list(_RUSSIAN_WORD.finditer(passage))
        if len(words) == 1 and words[0][0].istitle() and words[0][0].lower() in self._given_names:
            yield words[0].span()
        for first, second in pairwise(words):
            if second.start() - first.end() == 1 and first[0].islower() == second[0].islower():
                one, other = first[0].lower(), second[0].lower()
                if self._is_full_name(one, other) or self._is_full_name(other, one):
                    yield first.start(), second.end()

    def _is_full_name(self, given: str, family: str) -> bool:
        if len(given) < 4 or len(family) < 5 or not _FAMILY_ENDING.search(family):
            return False
        if given in self._given_names:
            return True
        # Declined, both words change: Ивана Петрова, Анне Петровой.
        is_declined = family.endswith(("а", "у", "е", "ым", "ой", "ого", "ому"))
        stem = given[:-2] if given.endswith(("ом", "ем", "ой", "ей")) else given[:-1]
        return (
            is_declined
            and len(stem) > 2
            and any(stem + ending in self._given_names for ending in _CASE_ENDINGS)
        )


_russian_tagger = cache(_RussianTagger)  # on first need: it takes numpy, and the model's memory


class _EngineTagger:
    """Presidio's spaCy or transformers engine, in place of the built-in tagger for Latin script."""

    def __init__(self, settings: NameSettings) -> None:
        try:
            self._engine = _load_engine(settings.engine, settings.model)
        except (OSError, ValueError) as error:
            raise UserError(
                f"names.model: cannot load the {settings.engine} model {settings.model}. Nothing is "
                "downloaded at run time: install the model first, or give its folder."
            ) from error

    def find(self, text: str) -> list[Finding]:
        return [
            Finding(start + entity.start_char, start + entity.end_char, PERSON, confident=" " in entity.text)
            for start, passage in _passages(text)
            for entity in self._engine.process_text(passage, "en").entities
            if entity.label_ == PERSON
        ]


def _load_engine(kind: str, model: str) -> Any:
    import spacy
    from presidio_analyzer.nlp_engine import SpacyNlpEngine, TransformersNlpEngine

    if kind == "spacy":
        # Presidio would download a model that is missing.
        if not spacy.util.is_package(model) and not Path(model).exists():
            raise FileNotFoundError(model)
        engine = SpacyNlpEngine([{"lang_code": "en", "model_name": model}])
        engine.load()
        return engine

    from huggingface_hub import hf_hub_download

    # Given a folder, transformers has no reason to contact the hub.
    folder = model
    if not Path(model).is_dir():
        folder = str(Path(hf_hub_download(model, "config.json", local_files_only=True)).parent)
    with tempfile.TemporaryDirectory() as tokenizer:
        # Presidio wants a spaCy model too, but only to split words.
        spacy.blank("en").to_disk(tokenizer)
        engine = TransformersNlpEngine(
            [{"lang_code": "en", "model_name": {"spacy": tokenizer, "transformers": folder}}]
        )
        engine.load()
    return engine


def _passages(text: str, offset: int = 0) -> Iterator[tuple[int, str]]:
    """Each passage with its position, cut at a line or a sentence where there is one."""
    start = 0
    while start < len(text):
        end = start + _LONGEST_PASSAGE
        if end < len(text):
            cuts = (text.rfind(mark, start + _LONGEST_PASSAGE // 2, end) for mark in ("\n", ". ", ", ", " "))
            end = next((cut + 1 for cut in cuts if cut >= 0), end)
        yield offset + start, text[start:end]
        start = end
