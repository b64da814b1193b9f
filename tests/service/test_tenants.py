import itertools
import json
import os
import re
import signal
import threading
from collections import Counter
from contextlib import closing

import pytest

from collector_svc.config.description import pipeline_lines
from collector_svc.inspect.live.client import replies
from collector_svc.inspect.live.messages import TailReply
from collector_svc.otlp.tenants import without_tenant
from collector_svc.settings.errors import UserError
from tests.archive.harness import Commands
from tests.support.backend import Answer
from tests.support.offline import config_from
from tests.support.points import counter, metrics_request
from tests.support.service import cli
from tests.support.spans import attributes, chat, log, pairs, request, span
from tests.support.waiting import wait_until
from tests.support.world import World

KEY, HEADER = "collector.tenant", "x-scope-orgid"


def listeners(*names, **others):
    auth = {"auth": {"tenants": {name: f"token-of-{name}" for name in names}}}
    return {"otlp": {"protocols": {"http": auth, "grpc": auth} | others}}


def token(name):
    return {"authorization": f"Bearer token-of-{name}"}


def tenants_in(call):
    return {attributes(each.resource).get(KEY) for each in call.request.ListFields()[0][1]}


@pytest.mark.parametrize("transport", ["http", "grpc"])
def test_the_token_names_the_tenant_of_every_signal_and_a_sender_cannot(start_service, backend, transport):
    service = start_service(
        receivers=listeners("acme", "globex", grpc={}),
        processors={"cost": {"group_by": [KEY]}},
        exporters=backend.exporter(transport, tenant_header=HEADER),
    )
    claim = {KEY: "globex"}
    sent = request(chat(claim, events={"e": claim}), resource=claim), request(log("x", claim), resource=claim)
    sent[0].resource_spans[0].scope_spans[0].scope.attributes.extend(pairs(claim))
    for each in (*sent, metrics_request(counter(claim), resource=claim)):
        assert service.post(each, token("acme")).status == 200
    assert service.post(sent[0], token("nobody")).status == 401
    service.send(request(span(claim), resource=claim), "grpc")
    service.wait_until_drained()
    seen = Counter((call.headers.get(HEADER), *tenants_in(call)) for call in backend.accepted)
    assert seen == {("acme", "acme"): 3, (None, None): 1}
    assert not any(b"globex" in call.request.SerializeToString() for call in backend.accepted)
    assert service.metric("collector_cost_usd_total", collector_tenant="acme") > 0


def test_an_instance_behind_another_keeps_its_tenants_only_if_told(start_service, backend):
    trusting = {"otlp": {"protocols": {"http": {"trust_tenant": True}}}}
    service = start_service(receivers=trusting, exporters=backend.exporter(tenant_header=HEADER))
    for name in ("acme", "no\r\nname"):
        service.send(request(span(), resource={KEY: name}))
    service.wait_until_drained()
    assert {call.headers.get(HEADER) for call in backend.accepted} == {"acme", None}


def test_a_ledger_keeps_the_tenant_of_spans_that_come_with_summaries_and_bills_once(start_service, backend):
    ledger = start_service(exporters={"archive": {}})
    to_ledger = {"otlp_http": {"endpoint": ledger.url(), "signals": ["traces", "runs"]}}
    hiding = backend.exporter(name="hiding", redaction="redaction/hiding")
    gateway = start_service(
        receivers=listeners("acme", "globex"),
        processors={"redaction/hiding": {"fields": {KEY: "drop"}}},
        exporters=to_ledger | backend.exporter() | hiding,
    )
    call = chat()
    for tenant in ("acme", "globex"):
        gateway.post(request(call), token(tenant))
    gateway.wait_until_drained()
    resources = [
        attributes(each.resource) for sent in backend.accepted for each in sent.request.resource_spans
    ]
    marks = {(each.get(KEY), each["collector.summarised"]) for each in resources}
    assert len(marks) == 3  # where the tenant is hidden, the mark does not tell them apart
    ledger.send(request(span(), resource={KEY: "globex", "collector.summarised": dict(marks)["acme"]}))
    ledger.wait_until_drained()
    archive = Commands(ledger.config_path)
    assert archive.sql("SELECT tenant, cost FROM calls ORDER BY 1") == [
        ("acme", 0.00021),
        ("globex", 0.00021),
    ]
    assert archive.sql("SELECT tenant FROM spans ORDER BY 1") == [("acme",), ("globex",), (None,)]


def test_two_tenants_with_one_trace_id_share_no_run_and_no_bill(start_service, backend):
    sampling = {"probability": 0, "first_per_deployment": 0}
    service = start_service(
        receivers=listeners("acme", "globex"),
        processors={"sampling": sampling},
        exporters=backend.exporter(tenant_header=HEADER) | {"archive": {}},
    )
    call = chat({"gen_ai.response.id": "chatcmpl-9aB3dE5fG7hI9jK1"})
    service.post(request(call), token("globex"))
    service.post(request(call, span(parent=call, error="x")), token("acme"))
    service.wait_until_drained()
    assert [(each.headers[HEADER], len(backend.spans)) for each in backend.accepted] == [("acme", 2)]
    assert service.metric("collector_cost_usd_total") == pytest.approx(2 * 0.00021)

    def command(*arguments):
        return cli(*arguments, "-c", service.config_path)

    def rows():
        sql = "SELECT tenant, trace_id, kept, cost FROM runs ORDER BY 1"
        return [list(row.values()) for row in json.loads(command("query", sql, "--format", "json").stdout)]

    id_ = call.trace_id.hex()
    assert rows() == [["acme", id_, True, 0.00021], ["globex", id_, False, 0.00021]]
    assert "globex" in command("report", "spend", "--by", KEY, "--since", "2000-01-01").stdout
    assert f"{id_}@acme" in command("explain", id_).stderr
    assert "sampled out" in command("explain", f"{id_}@globex").stdout

    score = {"response_id": "chatcmpl-9aB3dE5fG7hI9jK1", "name": "user_feedback", "label": "negative"}
    service.http(
        "POST", "/v1/scores", json.dumps(score), token("globex") | {"Content-Type": "application/json"}
    )
    wait_until(lambda: len(backend.spans) == 3, "the run that was scored")
    assert [each.headers[HEADER] for each in backend.accepted[1:]] == ["globex"] * len(backend.accepted[1:])


@pytest.mark.parametrize("own_exporter", [False, True], ids=["one exporter", "an exporter of its own"])
def test_of_200_tenants_one_that_is_down_and_one_that_floods_are_refused_alone(
    start_service, backend, own_exporter
):
    others = [f"t{number}" for number in range(198)]
    backend.answer = lambda call: Answer(503 if "down" in tenants_in(call) else 200)
    exporters = backend.exporter(tenant_header=HEADER)
    if own_exporter:
        exporters = backend.exporter(tenant_header=HEADER, when="otherwise")
        exporters |= backend.exporter(name="down", tenant_header=HEADER, when='run.tenant == "down"')
    service = start_service(
        receivers=listeners("down", "flood", *others),
        processors={"redaction": {"fields": {"padding": "retain"}}},
        exporters=exporters,
        service={"limits": {"disk": "8MiB"}},
    )
    acknowledged, refused, stop = {}, Counter(), threading.Event()

    def send(tenant, *spans):
        status = service.post(request(*spans), token(tenant)).status
        assert status in (200, 503)
        refused[tenant] += status == 503
        acknowledged.update({each.span_id: tenant for each in spans if status == 200})

    def flood():
        while not stop.is_set():  # with runs that never end, and so stay open
            send("flood", *(span({"padding": "x" * 2000}, parent_span_id=b"absent!!") for _ in range(20)))

    flooders = [threading.Thread(target=flood) for _ in range(3)]
    for each in flooders:
        each.start()
    try:
        wait_until(lambda: refused["flood"], "the flood to be refused")

        def is_down_refused():
            send("down", span({"padding": os.urandom(50_000).hex()}))
            return service.metric("collector_requests_refused_total", reason="tenant_backlog_full")

        wait_until(is_down_refused, "the backlog to fill")
        shared = span().trace_id
        for tenant in others * 2:
            send(tenant, root := span(), span(parent=root), span(trace=shared))
        backend.wait_for_spans(len(others) * 6)
    finally:
        stop.set()
        for each in flooders:
            each.join()
    assert set(+refused) == {"down", "flood"}
    assert service.http("GET", "/readyz", port="health").status == 200
    assert "A tenant was refused" in cli("status", "-c", service.config_path).stdout

    service.stop(signal.SIGKILL)
    backend.answer = lambda call: Answer()
    service.configure({"service": {"runs": {"idle_timeout": "100ms"}}})
    service.start().wait_until_drained()
    delivered = {}
    for call in backend.accepted:
        assert tenants_in(call) == {call.headers[HEADER]}
        scopes = (scope for each in call.request.resource_spans for scope in each.scope_spans)
        delivered |= {each.span_id: call.headers[HEADER] for scope in scopes for each in scope.spans}
    assert delivered == acknowledged


def test_a_tenant_whose_backend_hangs_holds_up_no_other(start_service, backend):
    release = threading.Event()
    backend.answer = lambda call: (call.headers[HEADER] == "slow" and release.wait(60), Answer())[1]
    service = start_service(
        receivers=listeners("slow", "acme"), exporters=backend.exporter(tenant_header=HEADER)
    )
    service.post(request(span()), token("slow"))
    service.wait_for_metric("collector_outbox_bytes", 1)
    assert service.reload({"receivers": listeners("globex")})
    service.post(request(span()), token("globex"))
    wait_until(lambda: backend.spans, "the other tenant's span", seconds=20)
    assert [call.headers[HEADER] for call in backend.accepted] == ["globex"]
    release.set()


def test_a_reload_adds_and_removes_tenants_and_exporters(start_service, new_backend):
    old, new = new_backend(), new_backend()
    old.answer = lambda call: Answer(503)
    service = start_service(receivers=listeners("acme"), exporters=old.exporter(name="old"))
    service.post(request(span()), token("acme"))
    wait_until(lambda: old.calls, "a first try")
    del service.config["exporters"], service.config["receivers"]["otlp"]["protocols"]["http"]["auth"]
    assert service.reload({"receivers": listeners("globex"), "exporters": new.exporter(tenant_header=HEADER)})
    assert [service.post(request(span()), token(name)).status for name in ("acme", "globex")] == [401, 200]
    new.wait_for_spans(1)
    service.wait_until_drained()
    assert service.imbalance("otlp_http/backend") == 1  # the span from before its time
    assert service.metric("collector_spans_dropped_total", reason="exporter_removed") == 1
    cli("dead-letters", "retry", "--all", "--to", "otlp_http/backend", "-c", service.config_path)
    new.wait_for_spans(2)
    assert [call.headers[HEADER] for call in new.accepted] == ["globex", "acme"]


def test_a_tenant_does_not_wait_behind_anothers_backlog(tmp_path):
    world = World(tmp_path, config_from({}))
    world.send(*(span() for _ in range(1200)), resource={KEY: "flood"})
    world.send(span(), resource={KEY: "acme"})
    world.decide(7)
    assert world.store.outboxes["file"].pending_in("acme")["traces"] == 1 and len(world.store.assembler)


def test_under_drop_oldest_the_largest_tenant_loses_first(tmp_path):
    world = World(
        tmp_path, config_from({"exporters": {"file": {"on_full": "drop_oldest", "outbox_size": "20KB"}}})
    )
    for tenant in ["acme"] + ["flood"] * 10:
        world.send(*(span() for _ in range(20)), resource={KEY: tenant})
        world.decide(7)
    world.core.clean_up()
    assert world.store.outboxes["file"].pending_in("acme")["traces"] == 20
    assert world.metric("collector_spans_dropped_total", reason="outbox_full") > 0


@pytest.mark.parametrize(
    ("tenants", "said"),
    [
        ({"a": "x", "b": " x"}, "b has the same token as a"),
        ({"a b": "x"}, "a tenant's name"),
        ({"a": None}, "empty"),
    ],
)
def test_a_bad_tenant_is_named(tenants, said):
    with pytest.raises(UserError, match=said):
        config_from({"receivers": {"otlp": {"protocols": {"http": {"auth": {"tenants": tenants}}}}}})


def test_tail_tells_two_tenants_runs_with_one_trace_id_apart(start_service, backend):
    service = start_service(receivers=listeners("acme", "globex"), exporters=backend.exporter())
    names, trace = {"acme": "answer question", "globex": "search documents"}, span().trace_id
    with closing(replies(service.state_dir, "/tail", TailReply)) as stream:
        next(stream)
        for tenant, name in names.items():
            service.post(request(span(trace=trace, name=name)), token(tenant))
        shown = {each.trace_id: each.conclusions.name for each in itertools.islice(stream, 2)}
    assert shown == {f"{trace.hex()}@{tenant}": name for tenant, name in names.items()}


@pytest.mark.parametrize(
    ("rule", "unknown"),
    [
        ('run.tenant == "acme" && run.service == "shop"', []),
        ('run.tenant != ""', []),
        ("run.tenant=='acmee'", ["acmee"]),
        ('"Acme" != run.tenant', ["Acme"]),
        ('run.tenant in ["globx", "acme", "initech"]', ["globx", "initech"]),
    ],
)
def test_a_tenant_that_has_no_token_draws_a_remark(rule, unknown):
    def remarks(receivers):
        cost = {"group_by": [KEY], "budgets": {KEY: {"acme": 1, "globe": 1}}}
        given = {"receivers": receivers, "processors": {"cost": cost}, "exporters": {"file": {"when": rule}}}
        return [line for line in pipeline_lines(config_from(given)) if "names the tenant" in line]

    budget, *of_rule = remarks(listeners("acme", "globex"))
    assert budget.startswith("processors.cost.budgets names the tenant globe,") and "mean globex?" in budget
    assert [re.search(r"rule of file names the tenant (\w+)", line)[1] for line in of_rule] == unknown
    assert remarks({"otlp": {"protocols": {"http": {"trust_tenant": True}}}}) == remarks({}) == []


def test_an_instance_with_no_tenants_believes_no_span_that_names_one(start_service, backend):
    service = start_service(processors={"cost": {"group_by": [KEY]}}, exporters=backend.exporter())
    service.send(request(chat({KEY: "acme"})))
    (left,) = backend.wait_for_spans(1)
    assert KEY not in attributes(left) and "acme" not in service.metrics_text()


def test_a_ledger_with_no_tokens_may_not_hide_the_tenant_from_its_archive():
    with pytest.raises(UserError, match="by which it keeps tenants' runs apart"):
        config_from({"processors": {"redaction": {"fields": {KEY: "hash"}}}, "exporters": {"archive": {}}})


def test_a_glob_does_not_hide_the_tenant():
    config = config_from(
        {"processors": {"redaction": {"fields": {"*.tenant": "hash"}}}, "exporters": {"archive": {}}}
    )
    assert [config.schema().tag_of(key).tag for key in (KEY, "app.tenant")] == ["retain", "hash"]


def test_the_key_goes_from_a_span_however_often_it_is_there():
    item = span({"a": 1, "b": 2})
    item.attributes.extend([*pairs({KEY: "x"})] * 3 + [*pairs({"c": 3})])
    left = type(item).FromString(without_tenant(type(item), item.SerializeToString()))
    assert [(each.key, each.value.int_value) for each in left.attributes] == [("a", 1), ("b", 2), ("c", 3)]
