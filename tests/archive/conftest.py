import shutil
from types import SimpleNamespace

import pytest

from collector_svc.archive.parquet.catalog import Catalog
from collector_svc.store import clock
from tests.archive.harness import ARCHIVE, DAY, PROCESSORS, Commands, Imported, Machine, run, tool
from tests.support.postgres import execute, tables_in
from tests.support.service import RunningService
from tests.support.spans import log, request, span

HOSTILE = "=1+1</text><img src=x onerror=alert(1)><script>document.title='run'</script>\x1b[31m"


def _shop_traffic():
    runs = {
        "approved": run({"user.id": "customer-1001"}),
        "unapproved": run({"user.id": "customer-2002"}, question="Refund my last order."),
        "approved_too_late": run(),
        "many_refunds": run(),
        "explored": run(events={"explore": {"decision.id": "d1", "fallback.retained": "use the cache"}}),
        "no_fallback": run(events={"explore": {"decision.id": "d2", "fallback.retained": False}}),
        "poor": run(
            {"user.id": "customer-1001"}, question="Is it in stock?", answer="Yes.", call={"eval_score": 0.55}
        ),
        "guarded": run({"guardrail_triggered": True}),
        "disliked": run({"user_feedback": "thumbs_down"}),
        "unfamiliar": run({"app.topic": "astrology"}),
        "faithful_enough": run(call={"eval_score": 0.55, "gen_ai.evaluation.name": "faithfulness"}),
        "unfaithful": run(call={"eval_score": 0.45, "gen_ai.evaluation.name": "faithfulness"}),
        "hostile": run({"app.feature": HOSTILE}, answer=HOSTILE, call={"tokens": (900_000, 0)}),
        "limited": run(call={"error": "Error code: 429 rate limit"}, start=DAY, end=DAY + 1),
    }
    for name, at in (("approved", 0.6), ("approved_too_late", 0.9), ("many_refunds", 0.1)):
        runs[name].append(span({"policy_decision": "approve"}, parent=runs[name][0], start=at))
    for name, times in (("approved", 1), ("unapproved", 1), ("approved_too_late", 1), ("many_refunds", 4)):
        runs[name] += [tool("issue_refund", runs[name][0], 0.7, f'{{"order": {n}}}') for n in range(times)]
    for number in range(200):
        version = ("v1", "v2")[number % 2]
        call = {"model": "gpt-4o" if version == "v2" else "gpt-4o-mini", "tokens": (1000 + 7 * number, 100)}
        call |= {"eval_score": 0.7 + number // 2 % 3 / 10}
        call |= {"error": "Error code: 500"} if version == "v1" and number % 10 == 0 else {}
        attributes = {"prompt.version": version, "app.feature": ("search", "chat", "mail")[number % 3]}
        runs[number] = run(attributes, call=call, start=number % 4 // 2 * DAY, end=number % 4 // 2 * DAY + 1)
    return runs


@pytest.fixture(scope="session")
def shop(tmp_path_factory, store):
    """The same traffic through two running services, one of which samples at 1%."""
    runs = _shop_traffic()
    review = {"rules": [{"name": "unfamiliar topic", "when": 'run.attributes["app.topic"] == "astrology"'}]}
    services = [
        RunningService(
            tmp_path_factory.mktemp("shop"),
            {
                "processors": PROCESSORS | {"sampling": {"probability": share, "first_per_deployment": 0}},
                "exporters": {"archive": ARCHIVE["archive"] | {"review": review} | store()},
            },
        )
        for share in ("100%", "1%")
    ]
    try:
        for service in services:
            service.start().send(request(*(each for spans in runs.values() for each in spans)))
            service.send(
                request(log("The parcel left.", {"user.id": "customer-1001"}, of=runs["approved"][0]))
            )
        for service in services:
            service.wait_until_drained()
        whole, sampled = (Commands(service.config_path) for service in services)
        yield SimpleNamespace(runs=runs, whole=whole, sampled=sampled, hostile=HOSTILE)
    finally:
        for service in services:
            service.kill()


@pytest.fixture
def shop_copy(shop, tmp_path, store):
    """For a test that changes the archive."""
    if original := shop.whole.url:
        copy, url = Commands(tmp_path / "collector.yaml"), store()["database"]
        copy.config_path.write_text(shop.whole.config_path.read_text().replace(original, url))
        copy.archive.storage.migrate(may_create=True)
        for name in set(tables_in(url)) - {"archive_format"}:
            execute(url, f"INSERT INTO {name} TABLE {original.rpartition('%3D')[2]}.{name}")
        return copy
    catalog = Catalog(shop.whole.directory)
    with catalog.writing():
        shutil.copytree(shop.whole.directory, tmp_path / "archive")
    catalog.close()
    return Commands(shutil.copy(shop.whole.config_path, tmp_path / "collector.yaml"))


@pytest.fixture
def imported(tmp_path, store):
    return Imported(tmp_path, {"exporters": {"archive": store()}})


@pytest.fixture
def machine(monkeypatch, imported):
    made = Machine(imported.url, imported.clean_up)
    monkeypatch.setattr(clock, "read_machine", made.read)
    return made
