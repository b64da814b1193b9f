"""What the archive needs to know of the config."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from collector_svc.record.summary import ALWAYS_CARRIED
from collector_svc.settings.keys import Keys


@dataclass(frozen=True)
class Options:
    path: Path
    retention: float
    content_retention: float
    spend_retention: float
    max_size: int
    keys: Keys
    group_by: tuple[str, ...]  # of the cost processor
    tagged_keys: tuple[str, ...]  # those that the policy retains or hashes by name, and so summaries carry
    names_a_person: Callable[[str], bool]

    def impersonal_keys(self, of_senders: Iterable[str] = ()) -> set[str]:
        """The attributes that outlast an erasure or `retention`, given the `group_by` keys of other instances."""
        keys = {*ALWAYS_CARRIED, *self.group_by, *of_senders}
        return {key for key in keys if not self.names_a_person(key)}
