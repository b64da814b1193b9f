import json
import signal
import socket
import stat
import subprocess
import time
from contextlib import ExitStack, closing, suppress

import pytest
from typer.testing import CliRunner

from collector_svc.cli.main import application
from collector_svc.cli.views.run import tail_line
from collector_svc.inspect.live.client import NoAnswer, ask, replies
from collector_svc.inspect.live.messages import SOCKET_NAME, Missed, Status, TailReply, socket_address
from collector_svc.inspect.live.tail import MAX_FOLLOWERS
from collector_svc.inspect.run_view import RunView
from tests.support.backend import Answer
from tests.support.service import COMMAND, RunningService
from tests.support.spans import chat, log, request, span, spans_in
from tests.support.waiting import wait_until

EMAIL = "canary.person@example.com"
ONLY_ERRORS = {"sampling": {"probability": 0, "first_per_deployment": 0}}


def said(service, *arguments):
    """The command runs in this process, which saves a start of Python for each question."""
    done = CliRunner().invoke(application(), [*arguments, "--config", str(service.config_path)])
    return " ".join(f"{done.output} {done.exception or ''}".split())


def standings(service, of):
    report = ask(service.state_dir, "/run", RunView, id=of.trace_id.hex())
    return [(each.state, each.detail) for each in report.exporters]


def send_others_until(service, condition):
    """A span is given up only while the backend takes others. Returns how many were sent."""
    sent = []

    def is_done():
        if not (done := condition()) and (not sent or time.monotonic() > sent[-1] + 1):
            service.send(request(span(error="boom")))
            sent.append(time.monotonic())
        return done

    wait_until(is_done, "a dead letter")
    return len(sent)


def connect(service):
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(60)
    with socket_address(service.state_dir) as address:
        connection.connect(address)
    return connection


def test_status_and_explain_follow_runs_through_an_outage(start_service, new_backend):
    picky, down = new_backend(), new_backend()
    picky.answer = lambda call: Answer(400 if any(s.name == "bad" for s in spans_in(call.request)) else 200)
    down.answer = lambda _: Answer(401)
    exporters = picky.exporter(name="picky") | down.exporter(name="down")
    service = start_service(exporters=exporters, processors=ONLY_ERRORS)
    dropped, unfinished = chat(name=EMAIL, model="our-own"), span(parent=span())
    bad = span(name="bad", error="boom")
    failed = chat({"shop.aisle": "7", EMAIL: "x"}, error="boom", links=[{"trace_id": dropped.trace_id}])
    service.send(request(failed, dropped, unfinished, bad))
    more = send_others_until(service, lambda: service.metric("collector_dead_letters"))
    service.wait_for_metric("collector_spans_exported_total", 1 + more)

    shown = said(service, "status")
    for part in (
        f"{4 + more} spans",
        "1 open",
        f"{2 + more} kept",
        "1 dropped",
        "1 unpriced call (our-own)",
        "shop.aisle",
        "401",
    ):
        assert part in shown
    assert "Correct its credential" in shown and "picky has 1 dead letter" in shown and EMAIL not in shown
    status = json.loads(said(service, "status", "--format", "json"))
    assert status["prices"].startswith("genai-prices:") and status["prices"].endswith("days ago)")
    assert status["spend_usd"]["total"] == service.metric("collector_cost_usd_total") > 0
    assert [each["waiting"]["traces"] for each in status["exporters"]] == [0, 2 + more]

    shown = said(service, "explain", failed.trace_id.hex().upper())
    assert (
        "kept, by the rule errors" in shown and "picky delivered" in shown and "down waiting 1 span" in shown
    )
    shown = said(service, "explain", dropped.trace_id.hex())
    assert "dropped, by the rule probability" in shown and shown.count("not sent") == 2
    assert EMAIL not in shown and "our-own" not in shown
    assert "open, so no exporter has it yet" in said(service, "explain", unfinished.trace_id.hex())
    assert "knows no run" in said(service, "explain", "ab" * 16)
    with pytest.raises(NoAnswer, match="32 hex digits"):
        ask(service.state_dir, "/run", RunView, id="abcdef")
    assert [state for state, _ in standings(service, bad)] == ["dead letter", "waiting"]

    assert "Deleted 1" in said(service, "dead-letters", "delete", "--all")
    assert "unless it was among the 1 item" in standings(service, bad)[0][1]

    service.kill()
    down.answer = lambda _: Answer()
    service.configure({"exporters": picky.exporter(name="new")})
    service.start().wait_for_metric("collector_spans_exported_total", 2 + more)
    assert standings(service, failed)[1:] == [
        ("delivered", ""),
        ("not sent", "it was configured after the run was decided"),
    ]
    service.send(request(span(parent=failed)))
    service.wait_for_metric("collector_spans_exported_total", 5 + more)
    assert standings(service, failed)[1:] == [
        ("delivered", ""),
        ("delivered", "but only what came after it was configured"),
    ]


def test_tail_shows_only_what_the_exporter_gets(start_service, backend):
    service = start_service(
        exporters=backend.exporter() | backend.exporter(name="raw", redaction="redaction/raw"),
        processors=ONLY_ERRORS | {"redaction/raw": {"fields": {"span:name": "retain"}}},
    )
    command = [*COMMAND, "tail", "--config", service.config_path]
    with ExitStack() as stack:
        tails = []
        # A background shell ignores SIGINT, and its children inherit that unless it has a handler.
        stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))
        for options in ([], ["--exporter", "otlp_http/raw"]):
            tail = subprocess.Popen(
                [*command, *options], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
            )
            tails.append(stack.enter_context(tail))
            stack.callback(tail.kill)
        for tail in tails:
            assert "redacted as for" in tail.stderr.readline()
        failed, dropped = span(name=f"ask {EMAIL} \x1b[2J\n", error="boom"), chat(name="routine")
        service.send(request(failed, dropped))
        first, raw = (
            sorted((tail.stdout.readline() for _ in "12"), key=lambda line: "dropped" in line)
            for tail in tails
        )
        assert failed.trace_id.hex() in first[0] and "shop: ask" in first[0] and EMAIL not in first[0]
        assert f"ask {EMAIL} \\x1b[2J\\n" in raw[0]
        assert dropped.trace_id.hex() in raw[1] and "1000/100 tokens" in raw[1]
        assert not any(name in raw[1] for name in ("routine", "shop", "gpt"))
        service.send(request(span(parent=dropped, error="late")))
        assert "revived errors" in tails[0].stdout.readline()
        with pytest.raises(NoAnswer, match="--exporter"):
            next(replies(service.state_dir, "/tail", TailReply, exporter="nowhere"))

        tails[1].send_signal(signal.SIGINT)
        assert tails[1].wait(60) == 0
        assert service.stop() == 0
        assert tails[0].wait(60) == 1 and "the service has stopped" in tails[0].stderr.read()
    assert not (service.state_dir / SOCKET_NAME).exists() and "Traceback" not in service.log


def test_a_reader_that_stalls_holds_nothing_up_and_is_told_what_it_missed(start_service, backend):
    service, runs = start_service(exporters=backend.exporter()), 4000
    with closing(replies(service.state_dir, "/tail", TailReply)) as stream:
        next(stream)
        service.send(request(*(span() for _ in range(runs))))
        assert len(backend.wait_for_spans(runs)) == runs
        shown = missed = 0
        while shown + missed < runs:
            reply = next(stream)
            shown, missed = (shown, missed + reply.runs) if isinstance(reply, Missed) else (shown + 1, missed)
        assert shown and missed and shown + missed == runs
        later = span()
        service.send(request(later))
        assert next(stream).trace_id == later.trace_id.hex()


def test_the_socket_is_private_and_bounded_on_a_long_path(tmp_path):
    service = RunningService(tmp_path / ("long" * 30))
    assert "no service is running" in said(service, "tail")
    try:
        service.start()
        assert stat.S_IMODE((service.state_dir / SOCKET_NAME).stat().st_mode) == 0o600
        for wrong in (b'{"type":"AskStatus"}\n', EMAIL.encode() * 1000):
            with connect(service) as connection:
                connection.sendall(wrong)
                assert b"400 Bad Request" in connection.recv(1000)

        def follow(stack):
            return next(stack.enter_context(closing(replies(service.state_dir, "/tail", TailReply))))

        def has_room():
            with ExitStack() as stack, suppress(NoAnswer):
                return follow(stack)

        with ExitStack() as stack:
            for _ in range(MAX_FOLLOWERS):
                follow(stack)
            with pytest.raises(NoAnswer, match="close one"):
                follow(stack)
            assert "Nothing has been received" in said(service, "status")
        wait_until(has_room, "the closed tails to be noticed")
    finally:
        service.kill()
    assert EMAIL not in service.log
    assert "no service is running" in said(service, "status")


def test_explain_says_which_exporters_rule_turned_a_run_down(start_service, backend):
    rules = {"yes": 'run.service == "shop"', "no": 'run.service == "other"'}
    exporters = {
        key: each
        for name, when in rules.items()
        for key, each in backend.exporter(name=name, when=when).items()
    }
    service, sent = start_service(exporters=exporters), span()
    service.send(request(sent))
    service.wait_until_drained()
    before, _, after = said(service, "explain", sent.trace_id.hex()).partition("otlp_http/no")
    assert "delivered" in before and "not sent" in after and "when" in after
    assert service.imbalance("otlp_http/no") == 0 and "not delivered" not in service.log


def test_explain_does_not_call_a_plain_run_delivered_to_a_genai_exporter(start_service, backend):
    service = start_service(exporters=backend.exporter(spans="genai"))
    plain, model_call = span(), chat()
    service.send(request(plain, model_call))
    service.wait_until_drained()
    assert [each.span_id for each in backend.spans] == [model_call.span_id]
    assert standings(service, plain) == [("not sent", "it takes only GenAI spans, and the run has none")]
    assert standings(service, model_call) == [("delivered", "")]


def test_a_tenant_that_is_routed_wrongly_can_be_traced_to_the_rule(start_service, backend):
    service = start_service(
        exporters=backend.exporter(name="acme", when='run.attributes["tenant_id"] == "acme"')
        | backend.exporter(name="rest", when="otherwise")
    )
    sent = span({"tenant.id": "acme"}, name="checkout")
    with closing(replies(service.state_dir, "/tail", TailReply)) as stream:
        next(stream)
        service.send(request(sent))
        line = tail_line(next(stream))
    assert "(to otlp_http/rest)" in line and "shop: checkout" in line
    service.wait_until_drained()
    assert "it found no tenant_id" in standings(service, sent)[0][1]
    shown = said(service, "status")
    assert "rule of otlp_http/acme has chosen nothing" in shown and "rule of otlp_http/rest" not in shown
    service.send(request(sent := span({"tenant_id": "acme"})))
    service.wait_until_drained()
    assert standings(service, sent)[1] == ("not sent", "the `when` rule of otlp_http/acme chose the run")
    assert "chosen nothing" not in said(service, "status")
    assert service.reload(
        {"exporters": {"otlp_http/acme": {"when": 'run.all_attributes["tennant"] == "acme"'}}}
    )
    assert "chosen nothing" not in said(service, "status")
    service.send(request(span({"tenant_id": "acme"})))
    service.wait_until_drained()
    assert "chosen nothing" in said(service, "status")


def test_status_says_what_to_run_when_most_log_bodies_are_cut_short(start_service, backend):
    service = start_service(exporters=backend.exporter())
    service.send(request(log("Application startup complete.")))
    service.wait_until_drained()
    assert "phrases" not in said(service, "status")
    service.send(request(*(log("Cache entry was removed from the shared index") for _ in range(3))))
    service.wait_until_drained()
    assert "collector-svc phrases DIRECTORY" in said(service, "status")


def test_status_follows_edits_and_answers_over_a_broken_one(start_service, backend):
    service = start_service(exporters=backend.exporter(when='run.service == "other"'))
    service.send(request(span({"app.plan": "pro"}, error="a bug")))
    service.wait_until_drained()
    assert "Data went to no exporter" in said(service, "status")
    service.send(
        request(sent := span({"app.plan": "pro", "app.aisle": "b"}), resource={"service.name": "other"})
    )
    service.wait_until_drained()
    shown = said(service, "status")
    assert "app.plan" in shown.partition("exporter")[0] and "1 in your own code" in shown
    service.reload({"processors": {"redaction": {"fields": {"app.plan": "retain"}}}})
    status = ask(service.state_dir, "/status", Status)
    assert (status.untagged_keys, status.untagged_key_count) == (["app.aisle"], 1)

    good = service.config_path.read_text()
    for broken in (f"{good}colour: red\n", f"{good}dialect: ${{env:NOT_SET_HERE}}\n", f"{good}\t: ["):
        service.config_path.write_text(broken)
        assert "delivered" in said(service, "explain", sent.trace_id.hex())
        assert "2 spans" in said(service, "status")
    assert service.stop() == 0
    shown = said(service, "status")
    assert "no service is running" in shown and "not valid YAML" in shown
