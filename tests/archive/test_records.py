"""The archive stores what the worker concluded, and judges nothing itself."""

import asyncio

from collector_svc.otlp.envelope import read_groups, write_groups
from collector_svc.record.batches import RUNS, Redacted
from collector_svc.record.items import without_record
from tests.archive.harness import DAY
from tests.support.spans import chat, log, span
from tests.support.trace import tool

PROMPT = "what should I tell my boss about the biopsy"


def test_a_servers_span_that_comes_after_its_clients_has_left_is_not_another_call(imported):
    client = tool("search", end=9)
    imported.write(imported.passes([client], [tool("search", parent=client, start=1, end=2)]))
    assert imported.sql("SELECT count(*), count(*) FILTER (is_call) FROM spans") == [(2, 1)]
    assert imported.sql("SELECT tool_calls FROM runs") == [(1,)]


def test_a_prompt_that_is_a_name_is_encrypted_and_expires_as_content(imported, machine):
    root = span(name=PROMPT, events={PROMPT: {}}, end=9)
    imported.add(root, tool(PROMPT, parent=root))
    imported.add(log("x", of=root, event_name=PROMPT))
    in_the_clear = [imported.sql(f"FROM {view}") for view in ("spans", "events", "logs", "runs")]
    assert "biopsy" not in str(in_the_clear) and len(in_the_clear[0]) == 2
    assert PROMPT in imported.ok("explain", root.trace_id.hex())
    machine.wait(8 * DAY)
    assert "biopsy" not in imported.ok("explain", root.trace_id.hex()) + str(imported.sql("FROM content"))


def test_batches_that_an_earlier_release_left_in_the_outbox_are_stored_whole(imported):
    def as_released(batch):
        groups = list(read_groups(batch.data))
        for group in groups:
            group.items = list(map(without_record, group.items))
        return Redacted(batch.payload, batch.count, write_groups(groups))

    async def send(batches):
        exporter = imported.archive.settings.open(imported.archive.config.service.keys)
        for batch in batches:
            await exporter.send(batch)
        await exporter.close()

    root = span({"user.id": "u-1", "input.value": "a question"}, end=9)
    batches = [
        each
        for each in imported.passes([root, chat(parent=root)], [log("x", of=root)])
        if each.payload != RUNS
    ]
    asyncio.run(send(map(as_released, batches)))
    rows = imported.sql("SELECT is_call, model, cost > 0, actor IS NOT NULL FROM spans ORDER BY 1")
    assert rows == [(False, None, None, True), (True, "gpt-4o-mini", True, True)]
    assert "a question" in str(imported.sql("FROM content")) and "a question" not in str(
        imported.sql("FROM spans")
    )
    imported.write(batches)
    assert imported.sql("SELECT count(*) FROM logs") == [(1,)]
