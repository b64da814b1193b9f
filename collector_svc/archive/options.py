"""What the archive needs to know of the config."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from collector_svc.dialects.settings import DialectSettings
from collector_svc.pipeline.summaries.fields import ALWAYS_CARRIED, names_a_person
from collector_svc.redaction.schema import Schema
from collector_svc.redaction.settings import RedactionSettings
from collector_svc.settings.keys import Keys


@dataclass(frozen=True)
class Options:
    path: Path
    retention: float
    content_retention: float
    spend_retention: float
    max_size: int
    keys: Keys
    policy: RedactionSettings
    dialect: DialectSettings
    group_by: tuple[str, ...]  # of the cost processor

    def impersonal_keys(self, of_senders: Iterable[str] = ()) -> set[str]:
        """The attributes that outlast an erasure or `retention`, given the `group_by` keys of other instances."""
        keys = {*ALWAYS_CARRIED, *self.group_by, *of_senders}
        return {key for key in keys if not names_a_person(self._schema, key)}

    @cached_property
    def _schema(self) -> Schema:
        return Schema(self.policy)
