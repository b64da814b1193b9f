"""Summaries that other instances send: which are taken, and how a run's parts are joined."""

import json

import pytest

from collector_svc.archive import merging
from collector_svc.inspect.archives import import_requests
from collector_svc.inspect.offline import Offline
from collector_svc.otlp.fragments import split_request
from collector_svc.otlp.signals import Signal
from collector_svc.pipeline.recording.events import as_events
from collector_svc.record.batches import RUNS
from collector_svc.record.summary import MAX_LINE_BYTES
from collector_svc.settings.errors import UserError
from tests.archive.harness import DAY, Commands, run, trace_of
from tests.support.offline import Processed, config_from
from tests.support.service import SECRET, merged, signal_of
from tests.support.spans import attributes, chat, log, logs_in, request, span
from tests.support.trace import agent, tool
from tests.support.waiting import wait_until

LEDGER = {"otlp_http": {"endpoint": "http://127.0.0.1:9", "signals": ["traces", "logs", "runs"]}}
ONE_CALL = 0.00021


def received(message):
    return split_request(signal_of(message), message.SerializeToString())


def sent_by(sender, *requests, **config):
    """A sidecar's requests of summaries, and those of its spans and log records."""
    loaded = config_from(merged({"exporters": LEDGER}, config))
    with Offline(loaded, "otlp_http", summaries=True) as offline:
        batches = [batch for each in requests for batch in offline.process([received(each)])]
    events = [
        as_events(each, loaded.service.keys.current, sender) for each in batches if each.payload == RUNS
    ]
    others = [each for each in batches if each.payload != RUNS]
    return tuple([Signal(b.payload).request.FromString(b.data) for b in each] for each in (events, others))


def take(centre, *messages):
    return import_requests(centre.archive, map(received, messages))


def totals(centre):
    return centre.sql("SELECT count(*), sum(spans), sum(model_calls), round(sum(cost), 9) FROM runs")[0]


@pytest.mark.parametrize("order", [(0, 1), (1, 0), (0, 0, 1, 1, 0), (1,)])
def test_a_call_counts_once_whatever_comes_first_or_again(imported, order):
    sent = sent_by("a", request(*run()))
    for which in order:
        take(imported, *sent[which])
    assert totals(imported) == (1, 2, 1, ONE_CALL)


def test_calls_in_log_records_count_once_though_redaction_has_changed_their_ids(imported):
    root = span()
    usage = attributes(chat()) | {"user.id": "customer-1"}
    events, others = sent_by("a", request(root), request(log("done", usage, of=root), log("done", usage)))
    take(imported, *others, *events)
    assert imported.sql("SELECT count(*) FROM calls") == [(2,)]
    assert Processed(others).metric("collector_cost_usd_total") == 0


def test_the_centre_counts_only_the_spans_that_came_to_it_directly(imported):
    spans = run()
    events, others = sent_by("a", request(*spans))
    direct = request(chat(parent=spans[0]), scope="direct")
    assert Processed([*others, direct]).metric("collector_cost_usd_total") == pytest.approx(ONE_CALL)
    take(imported, *others, direct, *events)
    assert totals(imported) == (1, 3, 2, 2 * ONE_CALL)


def test_a_mark_under_another_secret_counts_for_nothing():
    forged = request(chat(), resource={"collector.summarised": "0123456789abcdef"})
    assert Processed([forged]).metric("collector_cost_usd_total") == pytest.approx(ONE_CALL)


def test_the_mark_outlasts_any_policy_and_a_further_instance():
    strict = {"processors": {"redaction": {"fields": {"collector.*": "drop"}}}}
    _, others = sent_by("a", request(*run()), **strict)
    assert Processed(Processed(others, strict).sent_on).metric("collector_cost_usd_total") == 0


def test_the_mark_outlasts_an_edit_that_deletes_by_pattern():
    _, others = sent_by("a", request(*run()))
    edit = {"resource": {"attributes": [{"action": "delete", "pattern": r"^collector\."}]}}
    assert Processed(others, {"processors": edit}).metric("collector_cost_usd_total") == 0


def _changed_body(record):
    record.body.string_value = record.body.string_value.replace("handle_request", "jane.doe@example.com")


def _no_signature(record):
    del record.attributes[-1]


def _other_version(record):
    record.attributes[1].value.int_value = 2


@pytest.mark.parametrize("change", [_changed_body, _no_signature, _other_version])
def test_a_summary_that_is_not_as_it_was_signed_is_rejected(imported, change):
    (event,), _ = sent_by("a", request(*run()))
    change(logs_in(event)[0])
    assert "1 rejected: a run summary is unsigned, or was changed" in take(imported, event)
    assert imported.sql("SELECT (SELECT count(*) FROM runs), (SELECT count(*) FROM logs)") == [(0, 0)]


def test_a_previous_secret_is_accepted_and_an_unknown_one_is_named(imported):
    events, _ = sent_by("a", request(*run()), service={"secret": "the fleet's earlier secret"})
    assert "a secret that the receiver lacks" in take(imported, *events)
    imported.configure({"service": {"previous_secrets": ["the fleet's earlier secret"]}})
    assert "1 run summaries of other instances" in take(imported, *events)


@pytest.mark.parametrize("transport", ["http", "grpc"])
def test_summaries_wait_while_secrets_differ_and_both_ends_say_so(start_service, transport):
    centre = start_service(exporters={"archive": {}})
    ledger = {f"otlp_{transport}": {"endpoint": centre.url(transport), "signals": ["runs"]}}
    sidecar = start_service(exporters=ledger, service={"secret": "a mistyped secret, long enough"})
    sidecar.send(request(*run()))
    wait_until(lambda: "the receiver has another service.secret" in sidecar.log, "the sidecar's warning")
    assert "secrets differ" in centre.log
    assert centre.metric("collector_log_records_refused_total", reason="secrets_differ") >= 1
    assert sidecar.reload(
        {"service": {"secret": SECRET, "previous_secrets": ["a mistyped secret, long enough"]}}
    )
    centre.wait_for_metric("collector_run_summaries_exported_total", 1)
    assert totals(Commands(centre.config_path)) == (1, 2, 1, ONE_CALL)


def test_an_instance_with_no_use_for_summaries_leaves_them_with_the_sender(start_service, backend):
    service = start_service(exporters=backend.exporter())
    (event,), _ = sent_by("a", request(*run()))
    response = service.post(event)
    assert response.status == 503 and b"add an archive" in response.body
    event.resource_logs.extend(request(log("hello")).resource_logs)
    assert service.send(event).partial_success.rejected_log_records == 1
    service.wait_for_metric("collector_log_records_exported_total", 1)


def test_an_event_is_content_free_even_where_spans_keep_theirs():
    spans = run({"user.id": "customer-1", "session.id": "chat-77"}, question="My cat is called Tibbles")
    (event,), _ = sent_by("a", request(*spans), processors={"redaction": {"content": "retain"}})
    (record,) = logs_in(event)
    assert not any(word in str(event) for word in ("Tibbles", "customer-1", "chat-77"))
    assert (record.event_name, record.trace_id) == ("collector.run.summary", spans[0].trace_id)
    assert json.loads(record.body.string_value)["calls"][0]["cost"] == ONE_CALL


def test_a_run_of_thousands_of_calls_goes_in_several_events(imported):
    root = span()
    events, _ = sent_by("a", request(root, *(chat(parent=root) for _ in range(1000))))
    assert max(len(each.body.string_value) for each in logs_in(*events)) < MAX_LINE_BYTES + 100
    take(imported, *events)
    assert totals(imported) == (1, 1001, 1000, 0.21)


def _across(upper, *lower):
    """A span in one service, and beneath its HTTP request the spans of another."""
    client = span(parent=upper, kind=3)
    server = span(parent=client, kind=2, flags=0x300)
    for each in lower:
        each.trace_id, each.parent_span_id = server.trace_id, each.parent_span_id or server.span_id
    return request(upper, client), request(server, *lower, resource={"service.name": "gateway"})


def _with_a_connection_span():
    upper, lower = _across(chat(tokens=(1000, 101)), chat())
    spans = upper.resource_spans[0].scope_spans[0].spans
    spans.append(span(name="tcp.connect", parent=spans[1]))
    return upper, lower


def _beneath_a_tool():
    step = tool("search")
    return _across(chat(), step, chat(parent=step))


@pytest.mark.parametrize(
    ("parts", "calls"),
    [
        pytest.param(lambda: _across(chat(), chat()), 1, id="a gateway records the call too"),
        pytest.param(lambda: _across(chat(model="alias"), chat()), 1, id="only the gateway knows the model"),
        pytest.param(
            lambda: _across(chat(), chat(model="deployment-7")), 1, id="only the client knows the model"
        ),
        pytest.param(
            lambda: _across(agent({"gen_ai.request.model": "gpt-4o-mini"}, (2000, 200)), chat(), chat()),
            2,
            id="an agent's total above remote calls",
        ),
        pytest.param(lambda: _across(span(), chat(), chat()), 2, id="equal calls side by side"),
        pytest.param(_with_a_connection_span, 1, id="the request has a span beneath it"),
        pytest.param(_beneath_a_tool, 2, id="a remote tool's own call"),
    ],
)
def test_a_call_that_two_sidecars_saw_counts_once_even_after_an_erasure(imported, parts, calls):
    upper, lower = parts()
    upper.resource_spans[0].scope_spans[0].spans[0].attributes.extend(
        span({"user.id": "customer-1"}).attributes
    )
    take(imported, *sent_by("a", upper)[0], *sent_by("b", lower)[0])
    query = "SELECT count(*), round(sum(cost), 9), count(unpriced) FROM calls"
    assert imported.sql(query) == [(calls, round(calls * ONE_CALL, 9), 0)]
    assert imported.json("subject", "erase", "customer-1")["runs"] == 1
    assert imported.sql(query) == [(calls, round(calls * ONE_CALL, 9), 0)]


def test_a_remote_embedding_does_not_stand_for_an_agents_total(imported):
    embedding = chat({"gen_ai.operation.name": "embeddings"}, model="text-embedding-3-small", tokens=(10, 0))
    upper, lower = _across(agent({"gen_ai.request.model": "gpt-4o-mini"}, (1000, 100)), embedding)
    take(imported, *sent_by("a", upper)[0], *sent_by("b", lower)[0])
    assert totals(imported)[3] == 0.0002102


def test_a_key_that_only_the_sidecar_hashes_does_not_outlast_an_erasure(imported):
    cost = {"group_by": ["app.customer"]}
    imported.configure({"processors": {"cost": cost, "redaction": {"fields": {"app.customer": "hash"}}}})
    policy = {"cost": cost, "redaction": {"fields": {"app.customer": "hash"}}}
    take(imported, *sent_by("a", request(*run({"app.customer": "customer-1"})), processors=policy)[0])
    assert imported.json("subject", "erase", "customer-1")["runs"] == 1
    assert b"hash:" not in imported.everything()


def test_a_policy_that_would_lose_the_team_of_every_call_is_refused(imported):
    teams = {"cost": {"group_by": ["app.team"]}, "redaction": {"fields": {"app.team": "retain"}}}
    imported.configure({"processors": teams})
    assert "its policy hides app.team" in imported.ok("validate")
    imported.configure({"processors": {"cost": {"budgets": {"app.team": {"sales": 5}}}}})
    assert "processors.redaction/archive.fields" in imported.fails("validate")
    with pytest.raises(UserError, match=r"processors\.redaction/own\.fields"):
        sent_by(
            "a",
            processors=teams | {"redaction/own": {}},
            exporters={"otlp_http": {"redaction": "redaction/own"}},
        )


def test_two_sidecars_records_of_one_response_count_once_with_no_link_between_them(imported):
    root, same = span(), {"gen_ai.response.id": "chatcmpl-Bx81Qm"}
    far = chat(same, trace=root.trace_id, parent_span_id=b"somewher")
    take(imported, *sent_by("a", request(root, chat(same, parent=root)))[0], *sent_by("b", request(far))[0])
    assert totals(imported) == (1, 3, 1, ONE_CALL)


def test_a_joined_run_has_its_roots_name_and_every_parts_errors_and_scores(imported):
    root = span({"user.id": "customer-1", "session.id": "chat-77"}, name="answer")
    upper, lower = _across(root, chat(error="Error code: 429"), span({"eval_score": 0.2}))
    take(imported, *sent_by("b", lower)[0], *sent_by("a", upper)[0])
    assert imported.sql("SELECT name, service, spans, error_category, failed, review_reasons FROM runs") == [
        ("answer", "shop", 5, "provider_error", True, ["evaluation"])
    ]
    assert imported.sql("SELECT service, actor IS NOT NULL, session IS NOT NULL FROM calls") == [
        ("gateway", True, True)
    ]


def test_a_sidecar_keeps_the_runs_that_the_centre_is_to_review(imported):
    sampling = {"sampling": {"probability": 0, "first_per_deployment": 0}, "redaction": {"content": "retain"}}
    poor = run(call={"eval_score": 0.55}, question="Is it in stock?")
    events, others = sent_by("a", request(*poor, *run()), processors=sampling)
    take(imported, *events, *others)
    (queued,) = imported.json("review", "list")
    assert "Is it in stock?" in imported.ok("review", "show", queued["trace_id"])
    assert imported.sql("SELECT count(*) FROM evaluations") == [(1,)]


def test_an_archive_with_a_rule_takes_no_summary_that_the_rule_cannot_see(imported):
    imported.configure({"exporters": {"archive": {"when": 'run.service == "shop"'}}})
    assert "add an archive that has no `when`" in take(imported, *sent_by("a", request(*run()))[0])


RESPONSE = {"gen_ai.response.id": "chatcmpl-Bx81QmT4kz"}


def spent(centre):
    return sum(row["calls"] for row in centre.json("report", "spend"))


@pytest.mark.parametrize("calls_at_once", [1, 1000])
def test_one_response_counts_once_in_the_earliest_run_of_any_sidecar(imported, monkeypatch, calls_at_once):
    monkeypatch.setattr(merging, "CALLS_AT_ONCE", calls_at_once)
    monkeypatch.setattr(merging, "_CALLS_A_SHARE", 1)
    first, cached = run(call=RESPONSE), run(call=RESPONSE, start=3 * DAY, end=3 * DAY + 1)
    cached.append(chat(parent=cached[0], start=3 * DAY + 0.6, end=3 * DAY + 0.9))
    for sender, spans in (("b", cached), ("a", first)):
        take(imported, *(each for messages in sent_by(sender, request(*spans)) for each in messages))
    assert imported.sql("SELECT model_calls, cost FROM runs") == [(1, ONE_CALL)] * 2
    assert imported.sql("SELECT trace_id FROM calls WHERE response_id IS NOT NULL") == [(trace_of(first),)]
    assert imported.sql("SELECT sum(calls), sum(cost) FROM spend") == [(2, 2 * ONE_CALL)]
    assert imported.sql("SELECT count(*) FILTER (is_call), sum(cost) FROM spans") == [(2, 2 * ONE_CALL)]
    assert [row["calls"] for row in imported.json("report", "spend", "--since", "2026-09-24")] == [1]


@pytest.mark.parametrize(
    ("id_", "outputs", "calls"),
    [
        ("msg_01XFDUDYJgAACzvnptvVoYEL", (100, 100, 100), 1),
        ("b1946ac9-2a41-4f6e-9d53-2f1f1d0c8a11", (100, 100), 1),
        ("mAitaLmkHPPlz7IPvtfUqQ4", (100, 100), 1),
        ("chatcmpl-417", (100, 100), 2),
        ("1234567", (100, 100), 2),
        ("chatcmpl-placeholder", (100, 100), 2),
        ("[REDACTED_UPSTREAM]", (100, 100), 2),
        ("<REDACTED_UPSTREAM>", (100, 100), 2),
        ("00000000-0000-0000-0000-000000000000", (100, 100), 2),
        ("chatcmpl-Bx81QmT4kz", (100, 100, 250), 3),
    ],
)
def test_an_id_that_a_server_may_give_twice_joins_no_calls(imported, id_, outputs, calls):
    for number, output in enumerate(outputs):
        call = chat({"gen_ai.response.id": id_}, tokens=(1000, output))
        take(imported, *sent_by(str(number), request(call))[0])
    assert spent(imported) == calls


@pytest.mark.parametrize("erased", [[0], [1], [0, 1]])
def test_one_response_still_counts_once_after_an_erasure(imported, erased):
    for n in range(2):
        spans = run({"user.id": f"customer-{n}"}, call=RESPONSE, start=n * 100, end=n * 100 + 1)
        take(imported, *sent_by(str(n), request(*spans))[0])
    for n in erased:
        assert imported.json("subject", "erase", f"customer-{n}")["runs"] == 1
    assert spent(imported) == 1
    assert (b"Bx81QmT4kz" in imported.everything()) == (len(erased) == 1)


@pytest.mark.parametrize("days", [(0, 5), (5, 0)])
def test_one_response_still_counts_once_as_its_runs_expire(imported, machine, days):
    for day in days:
        take(imported, *sent_by(str(day), request(chat(RESPONSE, start=day * DAY, end=day * DAY + 1)))[0])
        machine.wait(10 * DAY)
    for runs in (2, 1, 0):
        assert imported.sql("SELECT count(*) FROM runs") == [(runs,)]
        assert [(row["day"], row["calls"]) for row in imported.json("report", "spend", "--by", "day")] == [
            ("2026-09-21", 1)
        ]
        machine.wait(12 * DAY)


@pytest.mark.parametrize(("calls", "first_gets"), [(2, slice(None)), (0, slice(None)), (2, slice(1, 3))])
def test_a_run_that_is_resent_to_a_second_sidecar_counts_once(imported, calls, first_gets):
    root = span()
    spans = [
        root,
        tool("search", parent=root),
        *(chat(parent=root, start=n, end=n + 1) for n in range(calls)),
    ]
    take(imported, *sent_by("a", request(*spans[first_gets]))[0], *sent_by("b", request(*spans))[0])
    assert imported.sql("SELECT spans, tool_calls, model_calls FROM runs") == [(2 + calls, 1, calls)]


def test_an_evaluator_that_another_instance_saw_is_not_the_call_that_it_grades(imported):
    graded = chat({"gen_ai.operation.name": "invoke_agent"}, end=0.5)
    score = {"gen_ai.evaluation.name": "tone", "gen_ai.evaluation.score.value": 1.0}
    top = span(score, name="evaluate", parent=graded, start=1, end=2)
    for sender, spans in (("a", [graded]), ("b", [top, chat(parent=top, model="gpt-4o", start=1, end=2)])):
        take(imported, *sent_by(sender, request(*spans))[0])
    assert imported.sql("SELECT cost FROM calls ORDER BY 1") == [(0.00021,), (0.0035,)]
