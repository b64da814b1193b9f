import asyncio
import json

import pytest

from collector_svc.exporters.file import FileSettings
from collector_svc.exporters.protocol import TryAgain
from collector_svc.record.batches import Redacted
from tests.support.spans import request, span


def write(exporter, *names):
    for name in names:
        asyncio.run(exporter.send(Redacted("traces", 1, request(span(name=name)).SerializeToString())))


def names_in(path):
    return [
        json.loads(line)["resourceSpans"][0]["scopeSpans"][0]["spans"][0]["name"]
        for line in path.read_text().splitlines()
    ]


def test_files_rotate_within_their_cap_and_are_private(tmp_path):
    write(
        FileSettings(path=tmp_path / "out.jsonl", max_size="1KiB", max_files=3).open(None),
        *map(str, range(20)),
    )
    files = sorted(tmp_path.iterdir(), reverse=True)
    kept = [name for file in files for name in names_in(file)]
    assert [file.name for file in files] == ["out.jsonl.2", "out.jsonl.1", "out.jsonl"]
    assert kept == list(map(str, range(20 - len(kept), 20)))
    assert all(file.stat().st_size <= 1024 and file.stat().st_mode & 0o777 == 0o600 for file in files)


def test_a_line_cut_short_by_a_crash_is_removed(tmp_path):
    settings = FileSettings(path=tmp_path / "out.jsonl")
    write(settings.open(None), "whole", "torn")
    settings.path.write_bytes(settings.path.read_bytes()[:-30])
    write(settings.open(None), "torn")
    assert names_in(settings.path) == ["whole", "torn"]


def test_a_file_that_cannot_be_written_is_tried_again(tmp_path):
    settings = FileSettings(path=tmp_path / "out.jsonl")
    exporter = settings.open(None)
    settings.path.unlink()
    settings.path.mkdir()
    with pytest.raises(TryAgain):
        write(exporter, "held")
    settings.path.rmdir()
    write(exporter, "held")
    assert names_in(settings.path) == ["held"]
