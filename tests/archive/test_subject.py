import json
import shlex
import time
from contextlib import closing
from datetime import datetime
from pathlib import Path

import pytest

from collector_svc.archive.parquet import storage
from collector_svc.store.database import Database
from collector_svc.store.dead_letters import DeadLetters
from collector_svc.store.outbox import Outbox
from tests.archive.harness import ARCHIVE, PROCESSORS, Commands, Imported, run, trace_of
from tests.support.service import SECRET, cli
from tests.support.spans import SECOND, START, chat, log, request, span

PERSON = "customer-1001"


def test_export_gives_a_persons_runs_with_their_content(shop):
    exported = shop.whole.process("subject", "export", "-", stdin=PERSON + "\n")
    runs = [json.loads(line) for line in exported.splitlines()]
    assert {each["trace_id"] for each in runs} == {trace_of(shop.runs[name]) for name in ("approved", "poor")}
    assert "Is it in stock?" in exported and "The parcel left." in exported
    assert "Refund my last order" not in exported


def test_no_byte_of_an_erased_person_is_left_and_the_totals_stay(shop, shop_copy):
    spans = shop.runs["approved"] + shop.runs["poor"]
    trace_ids = sorted({span.trace_id.hex() for span in spans})
    shop_copy.ok("review", "correct", trace_of(shop.runs["poor"]), "--answer", "Sold out.")
    traces = [
        shop_copy.ok("hash", PERSON).strip().encode(),
        *(trace_id.encode() for trace_id in trace_ids),
        *(span.span_id.hex().encode() for span in spans),
        *shop_copy.sealed(f"trace_id IN {tuple(trace_ids)}"),
    ]
    reports = [
        ("report", "spend", "--by", "model,service", "--period", "day"),
        ("report", "errors"),
        ("report", "slo"),
    ]
    before = [shop_copy.json(*report) for report in reports]
    planned = shop_copy.json("subject", "erase", PERSON, "--dry-run")
    on_disk = shop_copy.everything()
    assert all(each in on_disk for each in traces[:9]) and any(each in on_disk for each in traces[9:])

    receipt = json.loads(shop_copy.process("subject", "erase", PERSON, "--format", "json"))

    assert receipt == planned | {"dry_run": False, "time": receipt["time"]}
    assert [receipt[key] for key in ("runs", "spans", "log_records", "review_items", "trace_ids")] == [
        2,
        6,
        1,
        1,
        trace_ids,
    ]
    on_disk = shop_copy.everything()
    assert [each for each in [PERSON.encode(), *traces] if each in on_disk] == []
    assert [shop_copy.json(*report) for report in reports] == before
    assert len(shop_copy.json("review", "list", "--all")) == 6 and shop_copy.ok("review", "export") == ""
    assert shop_copy.ok("subject", "export", PERSON) == ""
    assert "Refund my last order" in shop_copy.ok("subject", "export", "customer-2002")


def test_a_run_that_is_still_in_the_service_is_caught(start_service):
    service = start_service(processors=PROCESSORS, exporters=ARCHIVE)
    commands = Commands(service.config_path)
    root, call = run({"user.id": PERSON})
    service.send(request(call))  # it waits in the store for its root
    assert commands.json("subject", "erase", PERSON)["runs"] == 0
    service.send(request(root, *(others := run())))
    service.wait_until_drained()
    assert service.stop() == 0
    assert commands.sql("SELECT DISTINCT trace_id FROM spans") == [(trace_of(others),)]
    assert commands.sql("SELECT count(*), count(actor), sum(cost) FROM runs") == [(2, 0, 0.00042)]
    assert root.trace_id.hex().encode() not in commands.everything()


def test_late_and_repeated_parts_of_an_erased_run_count_once_and_name_nobody(imported):
    root, call = run({"user.id": PERSON, "app.feature": "rare"})
    first, second = (
        imported.passes([call]),
        imported.passes([call], [root], [chat(parent=root, start=2, end=3)]),
    )
    imported.write(first)  # nothing in it says whose it is
    imported.ok("subject", "erase", PERSON)
    imported.write([*second, *first, *second])
    assert imported.sql("SELECT erased, model_calls, cost FROM runs") == [(True, 2, 0.00042)]
    assert imported.sql("SELECT count(*) FROM spans") == [(0,)]
    assert root.trace_id.hex().encode() not in imported.everything() and b"rare" not in imported.everything()


def test_a_person_who_comes_back_is_archived_again(imported):
    imported.add(*run({"user.id": PERSON}))
    imported.ok("subject", "erase", PERSON)
    tomorrow = time.time() + 86400 - START / SECOND
    imported.add(*run({"user.id": PERSON}, start=tomorrow, end=tomorrow + 1))
    assert imported.sql("SELECT count(*) FROM spans") == [(2,)]


def test_a_person_is_found_under_every_secret_field_and_sampling_decision(imported):
    email = "someone@example.com"
    imported.add(*run({"user.id": "u-1", "user.email": email}))
    imported.configure({"service": {"secret": "a new one", "previous_secrets": [SECRET]}})
    imported.add(*run({"metadata": json.dumps({"user_id": email})}))
    imported.add(log("Signed in.", {"enduser.id": email}))
    imported.configure({"processors": {"redaction/archive": {"fields": {"user.id": "retain"}}}})
    imported.add(*run({"user.id": email}))
    imported.configure({"processors": {"sampling": {"probability": 0, "first_per_deployment": 0}}})
    imported.add(*run({"user.id": "Someone@example.com"}))
    assert imported.ok("subject", "export", email).count("Where is my order?") == 3
    receipt = imported.json("subject", "erase", "Someone@Example.com")
    assert (receipt["runs"], receipt["spans"], receipt["log_records"]) == (4, 6, 1)
    assert b"example.com" not in imported.everything() and b"hash:" not in imported.everything()


@pytest.mark.files_only
def test_erase_owns_up_when_a_query_keeps_the_old_files(imported, monkeypatch):
    monkeypatch.setattr(storage, "WAIT_FOR_READERS", 0.1)
    imported.add(*(spans := run({"user.id": PERSON})))
    with imported.archive.storage.read():
        assert "run this again" in imported.fails("subject", "erase", PERSON)
    assert imported.sql("SELECT count(*) FROM spans") == [(0,)]
    assert trace_of(spans).encode() not in imported.everything()


def test_a_wrong_secret_does_not_pass_for_an_empty_result(imported):
    imported.add(*run({"user.id": PERSON}))
    imported.configure({"service": {"secret": "another"}})
    result = imported.call(["subject", "erase", PERSON, "--format", "json"])
    receipt = json.loads(result.out)
    assert receipt["runs"] == 0 and "previous_secrets" in receipt["warning"] and "not complete" in result.code


def test_a_run_leaves_an_archive_whose_policy_dropped_the_id(imported):
    nameless = {"redaction/nameless": {"content": "retain", "fields": {"user.id": "drop"}}}
    imported.configure(
        {"processors": nameless, "exporters": {"archive/b": {"path": "b", "redaction": "redaction/nameless"}}}
    )
    file = imported.config_path.with_name("in.pb")
    file.write_bytes(request(*run({"user.id": PERSON})).SerializeToString())
    for name in ("archive", "archive/b"):
        imported.ok("process", "--archive", "--exporter", name, file)
    assert imported.json("subject", "erase", PERSON)["spans"] == 4
    assert imported.json("query", "SELECT * FROM content", "--exporter", "archive/b") == []


def test_the_receipt_lists_linked_identities_with_a_command_that_erases_them(imported):
    imported.add(*run({"user.id": "u-1", "user.email": "someone@example.com", "session.id": "s-1"}))
    imported.add(*run({"user.email": "someone@example.com"}))
    imported.add(*run({"user.id": "u-2"}))
    planned = imported.json("subject", "erase", "u-1", "--dry-run")
    linked = [(each["fields"], each["other_runs"]) for each in planned["linked_identities"]]
    assert linked == [(["user.email"], 1), (["session.id"], 0)]
    assert abs(datetime.fromisoformat(planned["time"]).timestamp() - time.time()) < 60
    (command,) = (
        line for line in imported.ok("subject", "erase", "u-1").splitlines() if "subject erase" in line
    )
    assert cli(*shlex.split(command)[1:]).returncode == 0
    assert imported.sql("SELECT count(DISTINCT trace_id) FROM spans") == [(1,)]


@pytest.mark.parametrize(
    ("shared", "other"),
    [
        ({"client.address": "203.0.113.7"}, {}),
        ({"enduser.id": "u-2"}, {}),
        ({"session.id": "s-1"}, {"user.id": "u-2"}),
    ],
)
def test_an_id_that_other_peoples_runs_have_is_not_offered(imported, shared, other):
    imported.add(*run(shared | {"user.id": "u-1"}))
    imported.add(*run(shared | other))
    receipt = imported.ok("subject", "erase", "u-1")
    assert "may be other people's" in receipt and "subject erase" not in receipt


def test_a_mistyped_id_is_not_said_to_be_erased(imported):
    imported.add(*run({"user.id": "u-1"}))
    receipt = imported.ok("subject", "erase", "u-l")
    assert "Nobody was found" in receipt and "Erased" not in receipt
    assert "nobody has number 2" in imported.call(["subject", "erase", "u-1", "u-l"]).err


def test_the_receipt_names_every_other_place_that_holds_the_person(imported, tmp_path):
    theirs, others = run({"user.id": PERSON}), run({"user.id": "u-2"})
    imported.add(*theirs, *others)
    exporters = {"file": {"path": "out.jsonl"}, "otlp_http/vendor": {"endpoint": "http://127.0.0.1:9"}}
    imported.configure({"exporters": exporters, "service": {"state_dir": str(tmp_path / "state")}})
    service = imported.archive.config.service
    # The second has only a child span, which names nobody.
    batches = [imported.passes(spans)[0] for spans in (others, theirs[1:], run({"user.id": PERSON}))]
    for name, batch in zip(("out.jsonl", "out.jsonl.1", "out.jsonl.2"), batches, strict=True):
        imported.config_path.with_name(name).write_bytes(batch.json_lines())
    with closing(Database(service.state_dir, service.keys)) as database, database.transaction():
        for batch in batches:
            DeadLetters(database, None).add("otlp_http/vendor", batch, "refused", 0)
        Outbox(database, None, "otlp_http/vendor", 10**9, False).add(batches, 0)
    held = imported.json("subject", "erase", PERSON)["still_held"]
    assert [(each["kind"], Path(each["name"]).name) for each in held] == [
        ("dead_letters", "2, 3"),
        ("outbox", "vendor"),
        ("store", "state"),
        ("file", "out.jsonl.1"),
        ("file", "out.jsonl.2"),
        ("backend", "vendor"),
    ]
    assert held[0]["remedy"].startswith("collector-svc dead-letters delete 2 3 --config")


def test_an_erased_runs_new_id_needs_the_secret_and_outlasts_a_rotation(tmp_path):
    spans, ids = run({"user.id": PERSON}), []
    for secret in (SECRET, "another secret, which is long enough"):
        archive = Imported(tmp_path / str(len(ids)), {"service": {"secret": secret}})
        batches = archive.passes(spans, [chat(parent=spans[0])])
        first = len(archive.passes(spans))
        archive.write(batches[:first])
        archive.ok("subject", "erase", PERSON)
        archive.configure(
            {"service": {"secret": "a third secret, after a rotation", "previous_secrets": [secret]}}
        )
        archive.write(batches[first:])
        ((id_, calls),) = archive.sql("SELECT trace_id, model_calls FROM runs WHERE erased")
        assert calls == 2
        ids.append(id_)
        archive.configure({"service": {"previous_secrets": []}})
        archive.write(batches)
        assert archive.sql("SELECT trace_id, model_calls FROM runs") == [(id_, 2)]
    assert len({*ids, trace_of(spans)}) == 3


def test_a_query_says_when_it_lacks_the_secret_of_the_content(tmp_path):
    archive = Imported(tmp_path)
    archive.add(*run())
    assert not archive.call(["query", "FROM content"]).err
    archive.configure({"service": {"secret": "another secret, which is long enough"}})
    assert archive.call(["query", "FROM content"]).err.count("previous_secrets") == 1


def test_an_erasure_takes_no_other_tenants_score_and_untraced_logs_have_their_tenant(imported):
    response = {"gen_ai.response.id": "chatcmpl-9aB3dE5fG7hI9jK1"}
    score = {
        "gen_ai.evaluation.result": response
        | {"gen_ai.evaluation.name": "tone", "gen_ai.evaluation.score.value": 1}
    }
    imported.add(*run({"user.id": "u-1"}, call=response), resource={"collector.tenant": "acme"})
    for tenant in ("acme", "globex"):
        imported.add(span(events=score), resource={"collector.tenant": tenant})
    imported.add(log("started"), resource={"collector.tenant": "globex"})
    erased = imported.json("subject", "erase", "u-1")["trace_ids"]
    assert [each[32:] for each in erased] == ["@acme", "@acme"]
    assert imported.sql("SELECT tenant FROM logs WHERE trace_id IS NULL") == [("globex",)]


def test_an_id_that_two_tenants_have_is_two_people_unless_told(imported):
    def add(tenant):
        imported.add(
            *run({"user.id": "42"}, question=f"Is {tenant or 'it'} open?"),
            resource={"collector.tenant": tenant} if tenant else {},
        )

    def tenants():
        return {
            row[0]: row[1]
            for row in imported.sql("SELECT tenant, count(*) FROM runs WHERE NOT erased GROUP BY 1")
        }

    for tenant in ("acme", "globex", None):
        add(tenant)
    for command in ("export", "erase"):
        assert '"", acme, globex; give --tenant' in imported.fails("subject", command, "42")
    assert 'are left out: "", acme' in imported.call(["subject", "erase", "42", "--tenant", "Acme"]).err
    exported = imported.call(["subject", "export", "42", "--tenant", "acme"])
    assert "Is acme open?" in exported.out and exported.out.count("\n") == 1 and "globex" in exported.err
    assert imported.ok("subject", "export", "42", "--all-tenants").count("\n") == 3

    for erased in ("acme", ""):
        assert imported.json("subject", "erase", "42", "--tenant", erased)["runs"] == 1
    for tenant in ("acme", "globex", None):  # these were on their way
        add(tenant)
    assert tenants() == {"globex": 2}
    add("initech")
    assert imported.json("subject", "erase", "42", "--all-tenants")["runs"] == 3
    add("hooli")
    assert tenants() == {}


def test_the_receipt_names_the_topics_in_front_of_the_service(imported):
    imported.configure({"receivers": {"kafka": {"brokers": ["127.0.0.1:9"], "signals": ["traces"]}}})
    imported.add(*run({"user.id": PERSON}))
    (place,) = imported.json("subject", "erase", PERSON)["still_held"]
    assert (place["kind"], place["name"]) == ("topic", "otlp_spans at 127.0.0.1:9")


def test_an_id_that_one_tenant_has_is_erased_in_that_tenant_alone(imported):
    def add(tenant, user, session):
        imported.add(*run({"user.id": user, "session.id": session}), resource={"collector.tenant": tenant})

    add("acme", "42", "session-1")
    add("globex", None, "session-1")
    receipt = imported.json("subject", "erase", "42")
    assert [each["other_runs"] for each in receipt["linked_identities"]] == [0]
    assert "give --tenant NAME" in imported.fails("subject", "erase", "42")
    add("acme", "42", "session-2")
    add("globex", "42", "session-3")
    assert imported.sql("SELECT tenant FROM runs WHERE NOT erased") == [("globex",)] * 2


@pytest.mark.parametrize("tenant", ["globex", "org-12345", "10.0.0.7"])
def test_a_tenant_whose_name_looks_personal_keeps_it(imported, tenant):
    user = tenant.removeprefix("org-")
    many = {f"app.key{letter}{other}": "x" for letter in "abcdef" for other in "abcdef"}
    shown = {"fields": {"app.*": "retain"}}
    imported.configure({"processors": {"redaction": shown, "redaction/archive": shown}})
    imported.add(*run({"user.id": user}), resource=many | {"collector.tenant": tenant})
    assert [
        row["collector.tenant"] for row in imported.json("report", "spend", "--by", "collector.tenant")
    ] == [tenant]
    assert imported.json("subject", "erase", user, "--tenant", tenant)["spans"] == 2
