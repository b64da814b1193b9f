"""The archive of a config, for the commands that work on it."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import msgspec

from collector_svc.archive.interface import Storage
from collector_svc.config.loading import load_config
from collector_svc.config.model import Config
from collector_svc.dialects.dialect import Dialect
from collector_svc.exporters.archive import ArchiveSettings
from collector_svc.inspect.run_view import Conclusions, RunView, SpanLine
from collector_svc.otlp.fragments import Received
from collector_svc.record.batches import KINDS, Redacted
from collector_svc.record.stored_run import StoredRun
from collector_svc.settings.errors import UserError
from collector_svc.settings.types import MIB
from collector_svc.settings.validation import unknown_name

_IMPORT_BYTES = 16 * MIB


@dataclass(frozen=True)
class Archive:
    config: Config
    name: str
    settings: ArchiveSettings

    @cached_property
    def storage(self) -> Storage:
        return self.settings.storage(self.config.service.keys)

    @cached_property
    def dialect(self) -> Dialect:
        return Dialect(self.config.dialect)


def find_archives(path: Path | None, exporter: str | None = None) -> list[Archive]:
    """The one named, else all. With no config file, the one with every default."""
    config = load_config(path, default_exporter="file" if path else "archive")
    archives = {name: Archive(config, name, settings) for name, settings in config.archives.items()}
    if not archives:
        raise UserError(f"{path} has no archive; add `archive: {{path: ./archive}}` under exporters")
    if exporter is not None and exporter not in archives:
        raise UserError(f"--exporter: {unknown_name('archive', exporter, archives)}")
    return [archives[exporter]] if exporter else list(archives.values())


def find_archive(path: Path | None, exporter: str | None = None) -> Archive:
    return find_archives(path, exporter)[0]


def view_of(run: StoredRun) -> RunView:
    conclusions = msgspec.convert(run.summary, Conclusions) if run.summary else None
    return RunView(run.trace_id, conclusions, spans=msgspec.convert(run.spans, list[SpanLine]))


def import_requests(archive: Archive, requests: Iterable[Received]) -> str:
    """Takes requests through the pipeline into the archive, and says what came of them."""
    from collector_svc.inspect.offline import Offline  # commands that only read start sooner without it

    waiting: dict[str, list[Redacted]] = {payload: [] for payload in KINDS}
    with (
        Offline(archive.config, archive.name, summaries=True) as offline,
        closing(archive.storage.writer()) as writer,
    ):

        def flush(payload: str) -> None:
            batches, waiting[payload] = waiting[payload], []
            if batches:
                writer.write(Redacted.joined(batches))
                writer.clean_up()

        try:
            for batch in offline.process(requests):
                waiting[batch.payload].append(batch)
                if sum(len(each.data) for each in waiting[batch.payload]) >= _IMPORT_BYTES:
                    flush(batch.payload)
            writer.clean_up()
        finally:  # what came before a fault in a file is still archived
            for payload in KINDS:
                flush(payload)
        return offline.summary()


@contextmanager
def scratch_archive(config: Config, exporter: str, requests: Iterable[Received]) -> Iterator[Archive]:
    """Requests as a temporary archive, under that exporter's policy and with nothing sampled out."""
    with tempfile.TemporaryDirectory(prefix="collector-svc-") as directory:
        policy = config.exporters[exporter].redaction
        settings = ArchiveSettings.model_validate({"path": directory, "redaction": policy})
        settings.attach(config.redactions[policy], config.dialect, ())
        archive = Archive(
            replace(config.without_sampling(), exporters={exporter: settings}), exporter, settings
        )
        import_requests(archive, requests)
        yield archive
