"""Notes which runs are being worked on, so that one which kills the whole service is known at the next start.

It is a file of its own and is never synced: it has to outlive a process, not a power cut, and is written for each job.
"""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path

import msgspec

from collector_svc.pipeline.assembly import OpenRun
from collector_svc.pipeline.work import LENGTH

# A run that is under way at a crash is then tried alone, then without the processors, and then set aside.
# One failure alone proves nothing, since a kill from outside always finds some run under way.
REDACT_ONLY_AT, SET_ASIDE_AT = 2, 4

_decode = msgspec.msgpack.Decoder(tuple[list[int], dict[int, int]]).decode


class CrashJournal:
    def __init__(self, directory: Path) -> None:
        self._file = os.open(directory / "working", os.O_CREAT | os.O_RDWR, 0o600)
        self._under_way: set[int] = set()
        # By run key, how often each that is to be tried alone has failed so.
        self.crashes: dict[int, int] = {}
        with contextlib.suppress(OSError, msgspec.DecodeError):
            data = os.pread(self._file, os.fstat(self._file).st_size, 0).ljust(LENGTH.size, b"\0")
            under_way, self.crashes = _decode(data[LENGTH.size :][: LENGTH.unpack_from(data)[0]])
            for key in under_way:
                before = self.crashes.get(key, -1)
                self.crashes[key] = before + 1 if before < REDACT_ONLY_AT else SET_ASIDE_AT

    def keep_only(self, keys: Iterable[int]) -> None:
        self.crashes = {key: self.crashes[key] for key in keys if key in self.crashes}
        self._write()

    def begin(self, runs: list[OpenRun]) -> None:
        self._under_way.update(run.key for run in runs)
        self._write()

    def end(self, runs: list[OpenRun], done: bool) -> None:
        for run in runs:
            self._under_way.discard(run.key)
            if done:
                self.crashes.pop(run.key, None)
            elif run.crashes:
                self.crashes[run.key] = run.crashes
        self._write()

    def close(self) -> None:
        """An orderly stop is no run's fault."""
        self._under_way.clear()
        self._write()
        os.close(self._file)

    def _write(self) -> None:
        encoded = msgspec.msgpack.encode((list(self._under_way), self.crashes))
        with contextlib.suppress(OSError):  # a full disk must not stop the store from draining
            os.pwrite(self._file, LENGTH.pack(len(encoded)) + encoded, 0)
