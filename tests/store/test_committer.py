import asyncio

import pytest

from collector_svc.store.committer import Committer, StoreUnavailable, WriteFailed
from collector_svc.store.dispatcher import Dispatcher
from tests.support.offline import config_from
from tests.support.spans import span
from tests.support.world import World


def write_together(database, *changes):
    async def write():
        committer = Committer(database, 1024)
        results = await asyncio.gather(*map(committer.write, changes), return_exceptions=True)
        await committer.close()
        return [type(each) if isinstance(each, Exception) else each for each in results], committer.full

    return asyncio.run(write())


@pytest.mark.parametrize("bug", [lambda _: {}["key"], lambda db: db.one("SELECT nothing FROM settings")])
def test_a_bug_in_one_write_fails_that_write_alone(tmp_path, caplog, bug):
    database = World(tmp_path, config_from({})).database
    effects = []

    def setting(name, then=lambda _: None):
        database.set_setting(name, b"1")
        database.after_commit(lambda: effects.append(name))
        return then(database) or name

    changes = (lambda: setting("before"), lambda: setting("buggy", bug), lambda: setting("after"))
    assert write_together(database, *changes) == (["before", WriteFailed, "after"], False)
    assert (
        [name for name in ("before", "buggy", "after") if database.setting(name)]
        == effects
        == ["before", "after"]
    )
    assert "because of a bug" in caplog.text


def test_a_full_disk_fails_every_write(tmp_path):
    database = World(tmp_path, config_from({})).database
    database.writer.execute("PRAGMA max_page_count = 1")
    changes = (
        lambda: database.set_setting("small", b"1"),
        lambda: database.set_setting("large", bytes(2**20)),
    )
    assert write_together(database, *changes) == ([StoreUnavailable] * 2, True)


def test_a_run_whose_result_cannot_be_recorded_does_not_hold_up_its_job(tmp_path):
    world = World(tmp_path, config_from({}))
    spans = [span() for _ in range(5)]
    world.send(*spans)
    world.store.advance(world.now + 6)
    poisoned, record = world.store.intake.run_key(spans[2].trace_id), world.store.record
    world.store.record = lambda job, *rest: (
        {}[0] if poisoned in {run.key for run in job.runs} else record(job, *rest)
    )

    async def process(job):
        return world.pipeline.process(job)

    async def dispatch():
        committer = Committer(world.database, 1024)
        dispatcher = Dispatcher(world.store, process, committer.write_with_retry, lambda: world.now)
        for _ in range(20):
            await dispatcher.decide_due()
            await dispatcher.finish_recording()
        await committer.close()

    asyncio.run(dispatch())
    world.wait(0)
    assert [len(world.of(each)) for each in spans] == [1, 1, 0, 1, 1]
    assert (world.metric("collector_spans_dropped_total"), len(world.store.assembler)) == (1, 0)
