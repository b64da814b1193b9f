"""What the archive needs to know of the config."""

from dataclasses import dataclass
from pathlib import Path

from collector_svc.dialects.settings import DialectSettings
from collector_svc.redaction.settings import RedactionSettings
from collector_svc.settings.keys import Keys


@dataclass(frozen=True)
class Options:
    path: Path
    retention: float
    content_retention: float
    max_size: int
    keys: Keys
    policy: RedactionSettings
    dialect: DialectSettings
    group_by: tuple[str, ...]  # of the cost processor
