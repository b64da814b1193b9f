"""Scores that name only a response. They wait in the intake until its run is known, and then move to that run."""

import msgspec

from collector_svc.metrics.meter import FAMILIES
from collector_svc.otlp import scores
from collector_svc.otlp.fragments import Fragment, Root
from collector_svc.pipeline.assembly import SHUTDOWN, OpenRun
from collector_svc.store.store import Store

UNJOINED = FAMILIES["collector_scores_without_run_total"]

Places = dict[scores.Response, bytes]  # the trace id and then the span id of its call


class SoughtScores:
    def __init__(self, store: Store, runs: list[OpenRun]) -> None:
        self._store = store
        self._read = store.dispatch(runs, 0)
        self._fragments = [
            [msgspec.msgpack.decode(each, type=Fragment) for each in task.fragments]
            for task in self._read.job.tasks
        ]
        self._ids = {(fragment.response_id, fragment.tenant) for each in self._fragments for fragment in each}

    def unknown(self) -> set[scores.Response]:
        return self._ids - self._store.responses.find(self._ids).keys()

    def move(self, archived: Places, now: float) -> None:
        """One whose run is not found waits for `idle_timeout`, and then leaves as it came."""
        store, assembler = self._store, self._store.assembler
        places = archived | store.responses.find(self._ids)
        waits_for = ("root", SHUTDOWN) if assembler.settings.at_shutdown == "wait" else ("root",)
        store.abandon(self._read.damaged, "store_damaged")
        for run, fragments in zip(self._read.runs, self._fragments, strict=True):
            if run.cause in waits_for and (fragments[0].response_id, fragments[0].tenant) not in places:
                store.database.after_commit(lambda run=run: assembler.leave_open(run, now))  # type: ignore[misc]
                continue
            store.remove(run)
            store.count_undelivered(
                [each for each in self._read.unreadable if each in run.fragments], "store_damaged"
            )
            for fragment in fragments:
                self._address(fragment, places.get((fragment.response_id, fragment.tenant), b""))
            store.take_in(fragments, now)

    def _address(self, fragment: Fragment, place: bytes) -> None:
        (group,) = fragment.groups
        found_by = scores.RESPONSE if place else scores.NOTHING
        group.items = [scores.addressed(each, place[:16], place[16:], found_by) for each in group.items]
        fragment.trace_id, fragment.root, fragment.response_id = (
            place[:16] or fragment.trace_id,
            Root.NONE,
            b"",
        )
        if not place:
            self._store.database.after_commit(lambda: self._store.registry.add(UNJOINED))
