"""Where else a person's data may be, once the archives have erased it."""

import re
import shlex
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import msgspec

from collector_svc.config.model import Config
from collector_svc.exporters.file import FileSettings
from collector_svc.otlp.tenants import split_run_id
from collector_svc.otlp.values import encode_value
from collector_svc.record.batches import KINDS, RUNS
from collector_svc.settings.errors import UserError
from collector_svc.store import lookup
from collector_svc.store.database import FILE_NAME, Database
from collector_svc.store.dead_letters import UNPROCESSED

_TRACE_IDS = re.compile(rb'"trace_?[iI]d":"([0-9a-f]{32})"')


@dataclass(frozen=True)
class Place:
    kind: str  # dead_letters, outbox, store, topic, file or backend
    name: str
    holds: str
    remedy: str


class Copies:
    def __init__(self, config: Config, identities: Collection[str], trace_ids: Collection[str]) -> None:
        """`identities` are as they left: pseudonyms, and the ids themselves for a policy that retains them."""
        self._config = config
        self._trace_ids = {split_run_id(each)[0].encode() for each in trace_ids}
        pseudonyms = [each.encode() for each in identities if each.startswith("hash:")]
        self._in_json = [*pseudonyms, *map(msgspec.json.encode, identities)]
        self._in_protobuf = [*pseudonyms, *map(encode_value, identities)]

    def places(self, config_path: Path | None) -> Iterator[Place]:
        option = f" --config {shlex.quote(str(config_path))}" if config_path else ""
        directory = self._config.service.state_dir
        if (directory / FILE_NAME).exists():
            try:
                yield from self._in_the_store(option)
            except UserError as error:
                yield Place("store", str(directory), f"could not be searched: {error}", "Run this again")
            holds = "may hold open and sampled-out runs, encrypted; they were not searched"
            yield Place("store", str(directory), holds, "They leave or expire by themselves")
        if kafka := self._config.kafka:
            holds = "may hold what the applications sent, unredacted; it was not searched"
            yield Place("topic", kafka.describe(), holds, "It goes when the topics' retention ends")
        for name, exporter in self._config.exporters.items():
            if isinstance(exporter, FileSettings):
                yield from filter(None, map(self._in_a_file, exporter.paths))
            elif name not in self._config.archives:
                yield Place("backend", name, f"was sent to {exporter.describe()}", "Delete the traces there")

    def _in_the_store(self, option: str) -> Iterator[Place]:
        service = self._config.service
        with closing(Database(service.state_dir, service.keys, exclusive=False)) as database:
            letters = [str(row.id) for row in self._theirs(database, "dead_letters")]
            waiting = Counter(row.exporter for row in self._theirs(database, "outbox"))
        if letters:
            command = f"collector-svc dead-letters delete {' '.join(letters)}{option}"
            yield Place("dead_letters", ", ".join(letters), "holds their data, maybe beside others'", command)
        # Archives and judges turn an erased person's data away.
        for exporter in sorted(waiting.keys() - self._config.archives.keys() - self._config.judges.keys()):
            holds = f"batches that hold their data and are yet to be sent: {waiting[exporter]:,}"
            yield Place(
                "outbox", exporter, holds, "Delete the traces from that backend once they have arrived"
            )

    def _theirs(self, database: Database, table: lookup.Table) -> Iterator[lookup.Row]:
        for row in lookup.rows_after(database, table, 0):
            spellings = self._in_json if row.payload == RUNS else self._in_protobuf
            if (
                row.exporter == UNPROCESSED  # it has no pseudonym to find, so it may be anyone's
                or any(each in row.data for each in spellings)
                or any(each.encode() in self._trace_ids for each in KINDS[row.payload].trace_ids(row.data))
            ):
                yield row

    def _is_their_line(self, line: bytes) -> bool:
        return any(each in line for each in self._in_json) or not self._trace_ids.isdisjoint(
            _TRACE_IDS.findall(line)
        )

    def _in_a_file(self, path: Path) -> Place | None:
        if not path.exists():
            return None
        if not path.is_file():
            return Place(
                "file", str(path), "is a pipe or a device, and was not searched", "Clean what reads it"
            )
        try:
            with path.open("rb") as lines:
                count = sum(map(self._is_their_line, lines))
        except OSError as error:
            return Place("file", str(path), f"could not be searched: {error.strerror}", "Run this again")
        holds = f"lines that hold their data: {count:,}"
        return Place("file", str(path), holds, "Delete the file, or those lines") if count else None
