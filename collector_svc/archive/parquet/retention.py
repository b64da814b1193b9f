"""The retention that the service last ran with. A command with another config, or with none, must not cut it short."""

import dataclasses
from typing import Any

import msgspec

from collector_svc.archive.interface import Options
from collector_svc.archive.parquet import disk

_FILE_NAME = "retention.json"
_SETTINGS = ("retention", "content_retention", "spend_retention")


def record(options: Options) -> None:
    disk.make_directory(options.path)
    draft = options.path / f"{_FILE_NAME}.tmp"
    disk.write_private(draft, [msgspec.json.encode({name: getattr(options, name) for name in _SETTINGS})])
    disk.sync(draft)
    disk.move(draft, options.path / _FILE_NAME)


def at_least_as_recorded(options: Options) -> Options:
    try:
        recorded = msgspec.json.decode((options.path / _FILE_NAME).read_bytes(), type=dict[str, float])
    except (FileNotFoundError, msgspec.DecodeError):
        return options
    longest: dict[str, Any] = {name: max(getattr(options, name), recorded.get(name, 0)) for name in _SETTINGS}
    return dataclasses.replace(options, **longest)
