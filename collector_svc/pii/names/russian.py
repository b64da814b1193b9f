"""Names in Cyrillic, by the Slovnet model that the natasha package carries."""

import importlib.util
import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path

from navec import Navec
from slovnet import NER

from collector_svc.effort import EFFORT
from collector_svc.pii.findings import PERSON, Finding
from collector_svc.pii.names.passages import passages

_CYRILLIC = "\u0400-\u052f"
# From the first Cyrillic letter to the last, short of the quotes of any JSON around it.
_STRETCH = re.compile(
    rf"[{_CYRILLIC}](?:(?:[^{_CYRILLIC}\"\n]|\"(?![:,\]}}] ?[\"\[{{\]}}])){{0,40}}+[{_CYRILLIC}]++)*[.!?»]?"
)
_WORD = re.compile(f"[{_CYRILLIC}]+")
_FAMILY_ENDING = re.compile(
    r"..(?:(?:[оеё]в|[иы]н|[вн]ич)(?:а|у|е|ым|ем|ой)?|[вч]н[аыеу]|[сц]к(?:ий|ая|ого|ому|ой)|ко|[ую]к|ян|дзе|швили)$"
)
_INTRODUCED = re.compile(
    rf"(?i)\b(?:(?:меня|его|е[её]) зовут|мо[её] имя|моя фамилия)[ :—-]{{1,3}}([{_CYRILLIC}]{{2,32}})"
)
_CASE_ENDINGS = ("", "а", "я", "й", "ь")


class RussianTagger:
    def __init__(self) -> None:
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
            for start, passage in passages(stretch[0], stretch.start()):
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
        words = list(_WORD.finditer(passage))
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


@cache
def load_russian_tagger() -> RussianTagger:
    return RussianTagger()
