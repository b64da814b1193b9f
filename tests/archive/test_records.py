"""The archive stores what the worker concluded, and judges nothing itself."""

import asyncio

import pytest
import yaml

from collector_svc.otlp.envelope import read_groups
from collector_svc.record.batches import RUNS, Redacted
from collector_svc.record.items import record_in, without_records
from collector_svc.redaction.schema import built_in
from tests.archive.harness import DAY, run, trace_of
from tests.support.offline import config_from
from tests.support.spans import chat, log, span
from tests.support.trace import tool
from tests.support.world import World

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
    asyncio.run(send(map(without_records, batches)))
    rows = imported.sql("SELECT is_call, model, cost > 0, actor IS NOT NULL FROM spans ORDER BY 1")
    assert rows == [(False, None, None, True), (True, "gpt-4o-mini", True, True)]
    assert "a question" in str(imported.sql("FROM content")) and "a question" not in str(
        imported.sql("FROM spans")
    )
    imported.write(batches)
    assert imported.sql("SELECT count(*) FROM logs") == [(1,)]


@pytest.mark.parametrize("content", ["mask", "retain"])
def test_no_built_in_key_or_field_of_the_protocol_leaves_a_sentence_in_the_clear(imported, content):
    imported.configure({"processors": {"redaction/archive": {"content": content}}})
    keys = [rule.pattern.replace("*", "0") for rule in built_in().rules.rules if ":" not in rule.pattern]
    origin = {"resource": {"service.name": PROMPT, "service.version": PROMPT}, "scope": PROMPT}
    spans = [make({key: value}) for key in keys for make, value in ((chat, PROMPT), (span, [PROMPT]))]
    imported.add(*spans, **origin)
    imported.add(log("x", {"event.name": PROMPT}, of=spans[0], severity_text=PROMPT), **origin)
    rows = [row for view in ("spans", "logs", "runs", "calls") for row in imported.sql(f"FROM {view}")]
    assert len(rows) > len(spans) and [row for row in rows if "biopsy" in str(row)] == []


def test_a_short_prompt_that_is_a_name_is_content_and_ordinary_values_are_not(imported):
    prompt, reasons = "check test results", {"gen_ai.response.finish_reasons": ["stop"]}
    imported.add(chat({"input.value": prompt, "gen_ai.agent.name": prompt} | reasons, name=prompt))
    assert prompt not in str([imported.sql(f"FROM {view}") for view in ("spans", "runs", "calls")])
    assert imported.sql("SELECT attributes->>'$.\"gen_ai.response.finish_reasons\"[0]' FROM spans") == [
        ("stop",)
    ]


def test_a_number_that_the_user_hides_is_not_in_its_spans_row(imported):
    hidden = {"gen_ai.usage.input_tokens": "drop", "gen_ai.usage.cost": "redact"}
    imported.configure({"processors": {"redaction/archive": {"fields": hidden}}})
    imported.add(chat())
    assert imported.sql("SELECT input_tokens, cost, output_tokens FROM spans") == [(None, None, 100)]


def test_nor_is_one_that_is_hidden_under_a_librarys_own_key(imported):
    imported.configure({"processors": {"redaction/archive": {"fields": {"llm.token_count.prompt": "drop"}}}})
    counts = {"llm.token_count.prompt": 4321, "llm.token_count.completion": 7}
    imported.add(span({"openinference.span.kind": "LLM", "llm.model_name": "gpt-4o"} | counts))
    assert imported.sql("SELECT input_tokens, output_tokens FROM spans") == [(None, 7)]


def test_a_packet_names_the_span_that_broke_a_rule_under_the_config_of_its_time(imported):
    imported.configure({"processors": {"invariants": {"max_tool_calls": 1}}})
    root = span(end=9)
    calls = [tool("search", parent=root, start=at, end=at + 1) for at in (1, 2, 3)]
    imported.write(imported.passes([root, calls[0]], calls[1:]))
    imported.configure({"processors": {"invariants": {"max_tool_calls": 50}}})
    packet = yaml.safe_load(imported.ok("explain", "--packet"))
    assert packet["first_divergence"]["span_id"] == calls[1].span_id.hex()


def test_a_record_has_no_key_that_redaction_hid_and_reaches_no_other_exporter(tmp_path):
    world = World(tmp_path, config_from({"exporters": {"archive": {}}}))
    world.send(chat({"cart.jane.miller@example.com.total": "12"}))
    world.decide(60)
    world.config = config_from({"exporters": {"file": {"path": "out"}}})
    world.restart()
    with world.database.transaction():
        world.store.make_dead_letters(at_start=True)
    letters = world.store.dead_letters
    (stranded,) = [each.id for each in letters.all() if each.payload == "traces"]
    assert has_a_record(letters.read(stranded)) and b"jane" not in letters.read(stranded).data
    with world.database.transaction():
        letters.give_to("file", [stranded])
        letters.request_retry([stranded])
    world.wait(1)
    assert [has_a_record(batch) for batch in world.batches["file"]] == [False]


def has_a_record(batch):
    return any(record_in(item) for group in read_groups(batch.data) for item in group.items)


def test_a_span_that_comes_again_does_not_bring_back_its_expired_content(imported, machine):
    old, new = run(), run()
    new[1].span_id = old[1].span_id
    imported.add(*old)
    machine.wait(8 * DAY)
    imported.write(
        [Redacted.joined([each for each in imported.passes(old + new) if each.payload == "traces"])]
    )
    assert imported.sql("SELECT DISTINCT trace_id FROM content") == [(trace_of(new),)]
