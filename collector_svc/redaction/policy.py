"""What one policy redacts with, and what one run adds to that."""

from typing import NamedTuple

from collector_svc.pii.findings import CREDENTIAL, Personal
from collector_svc.pii.known_values import KnownValues
from collector_svc.pii.masker import Masker
from collector_svc.pii.settings import DetectionSettings
from collector_svc.record.pseudonyms import Hasher
from collector_svc.redaction.schema import Schema
from collector_svc.redaction.settings import RedactionSettings
from collector_svc.redaction.wording.by_shape import ByShape
from collector_svc.redaction.wording.echoes import Echoes
from collector_svc.redaction.wording.outline import outline
from collector_svc.redaction.wording.paths import clean_url
from collector_svc.redaction.wording.templates import Templates
from collector_svc.redaction.wording.words import Words
from collector_svc.settings.keys import Key
from collector_svc.settings.yaml_file import read_packaged

# Stands in `visible` for a long text that is not ASCII, which Python may hold at four bytes a character.
NOT_KEPT = "\0"
LONGEST_KEPT = 1024 * 1024


class Notes:
    __slots__ = ("counts", "personal", "phrases", "untagged", "visible")

    def __init__(self, *counts: tuple[str, str]) -> None:
        self.counts = list(counts)  # action and entity
        self.personal: Personal = []
        self.visible: list[str] = []  # text that leaves, and might hold a value which is personal in this run
        self.phrases: list[str] = []  # text that leaves, and might repeat this run's hidden content
        self.untagged: list[str] = []  # keys, as a log may show them

    def shows_any_of(self, known: KnownValues) -> bool:
        visible = set(self.visible)
        return bool(visible) and (NOT_KEPT in visible or known.occur_in(visible))

    @staticmethod
    def joined(parts: list["Notes"]) -> "Notes":
        """A part may come many times. Only `counts` has it that often."""
        whole, seen = Notes(), set[Notes]()
        for part in parts:
            if part.counts:
                whole.counts += part.counts
            if part not in seen:
                seen.add(part)
                if part.visible:
                    whole.visible += part.visible
                if part.personal or part.untagged or part.phrases:
                    whole.personal += part.personal
                    whole.phrases += part.phrases
                    whole.untagged += part.untagged
        return whole


class Policy:
    def __init__(self, settings: RedactionSettings, key: Key) -> None:
        self.schema = Schema(settings)
        self.masker = Masker(settings)
        self.hasher = Hasher(key)
        self.words = words = Words(known := settings.known_words)
        self.outlines = ByShape(lambda text, opening_only: outline(text, words, opening_only), " ", known)
        self.urls = ByShape(lambda url, routes: clean_url(url, words, routes), "/=&?", known)
        self.templates = Templates([*read_packaged(__package__, "phrases.yaml"), *settings.templates])
        self.work_limit = int(settings.work_limit * 1e6)
        self._max_scan_size = settings.max_scan_size
        self._credentials: Masker | None = None

    @property
    def credentials(self) -> Masker:
        """Finds nothing else, whatever `entities:` says."""
        if self._credentials is None:
            self._credentials = Masker(
                DetectionSettings(entities=[CREDENTIAL], max_scan_size=self._max_scan_size)
            )
        return self._credentials


class Context(NamedTuple):
    known: KnownValues | None = None  # the values that are personal in this run
    echoes: Echoes = frozenset()
    is_label: bool = False  # for a metric, a summary or the log, where no setting lets content through
