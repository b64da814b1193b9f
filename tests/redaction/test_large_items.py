"""One span's redaction has a limit on work, which is counted and not timed."""

import json

import pytest

from tests.support.offline import Processed, processed
from tests.support.spans import attributes, chat, log, pairs, plain, request, span

MASK = {"content": "mask", "work_limit": "200ms"}
PROSE = "The parcel left the depot this morning, and it should be with you soon. "


def wide(members):
    return json.dumps({f"k{number}x": "v" for number in range(members)})


def crowd(count):
    return " ".join(f"Jane Doe met John Smith at {number}." for number in range(count))


def test_wide_json_is_hidden_whole_and_counted_and_the_rest_of_its_span_stays():
    sent = chat({"metadata": wide(100_000), "user.id": "u-1"})
    result = processed(sent)
    left = result.of(sent)
    assert (
        left["metadata"] == "<REDACTED>" and left["user.id"].startswith("hash:") and left["gen_ai.usage.cost"]
    )
    assert result.metric("collector_redactions_total", entity="TOO_LARGE") == 1


def test_the_limit_goes_by_what_a_text_holds_and_not_by_its_length():
    easy, hard = (
        chat({"gen_ai.prompt": PROSE * 3000 + "I am Jane Doe."}),
        chat({"gen_ai.prompt": crowd(5000)}),
    )
    result = processed(easy, hard, redaction=MASK)
    assert result.of(easy)["gen_ai.prompt"].endswith("I am <PERSON>.")
    assert result.of(hard)["gen_ai.prompt"] == "<REDACTED>"


def test_values_that_each_fit_share_one_limit_and_the_largest_are_hidden():
    statements = [f"SELECT {'a, ' * (2500 + number)}b FROM t" for number in range(10)]
    sent = span(events={f"query {at}": {"db.statement": each} for at, each in enumerate(statements)})
    events = processed(sent, redaction=MASK).span(sent).events
    is_hidden = [attributes(each)["db.statement"] == "<REDACTED>" for each in events]
    assert is_hidden == sorted(is_hidden) and 3 < sum(is_hidden) < 10


def test_a_log_record_has_the_same_limit():
    result = Processed([request(log(crowd(5000)))], {"processors": {"redaction": MASK}})
    assert plain(result.logs[0].body) == "<REDACTED>"


def test_a_value_meets_the_limit_whether_or_not_its_parts_were_seen_before():
    messages = [{"role": "user", "content": f"{crowd(100)} {number}"} for number in range(40)]
    turns = [chat({"gen_ai.input.messages": json.dumps([each])}) for each in messages]
    whole = chat({"gen_ai.input.messages": json.dumps(messages)}, trace=turns[-1].trace_id, start=5, end=6)
    result = processed(*turns, whole, redaction=MASK)
    assert all("<PERSON>" in result.of(each)["gen_ai.input.messages"] for each in turns)
    assert result.of(whole)["gen_ai.input.messages"] == "<REDACTED>"


@pytest.mark.parametrize("tag", ["retain", "hash"])
def test_a_value_that_takes_no_work_is_never_past_the_limit(tag):
    sent = chat({"metadata": wide(100_000), "app.blob": "x" * 3_000_000})
    assert processed(sent, redaction={"fields": {"app.blob": tag}}).of(sent)["app.blob"] != "<REDACTED>"


def test_keys_that_differ_in_an_index_all_stay_and_a_flood_of_others_is_cut():
    flattened = chat({f"llm.input_messages.{number}.message.role": "user" for number in range(3000)})
    flood = chat({f"k{number}x.y{number}": 1 for number in range(3000)})
    result = processed(flattened, flood, redaction={"work_limit": "500ms"})
    assert sum(key.startswith("llm.") for key in result.of(flattened)) == 3000
    dropped = result.metric("collector_redactions_total", action="drop", entity="TOO_LARGE")
    assert 2000 < dropped < 3000 and result.of(flood)["gen_ai.usage.input_tokens"] == 1000


def test_an_id_in_a_key_is_not_taken_for_an_index():
    sent = span({f"app.order.{10**9 + number}.status": "ok" for number in range(3000)})
    result = processed(sent, redaction={"work_limit": "500ms"})
    assert result.metric("collector_redactions_total", action="drop", entity="TOO_LARGE") > 1000


def test_a_flood_of_evaluation_names_is_still_counted():
    sent = chat()
    for name in ["eval_score", *(f"check_{number}" for number in range(599))]:
        result = {"gen_ai.evaluation.name": name, "gen_ai.evaluation.score.value": 1.0}
        sent.events.add(name="gen_ai.evaluation.result", attributes=pairs(result))
    total = processed(sent).metric
    assert total("collector_evaluations_total") == 600
    assert total("collector_evaluations_total", name="eval_score") == 101
