"""That rules, runbooks, drills and metrics fit together. `make interop` runs the rules themselves."""

import re

from collector_svc.demo.drills import SCENARIOS
from collector_svc.metrics.meter import Family
from collector_svc.store import accounts
from tests.deploy.files import PROMETHEUS, ROOT, dashboard_queries, documents, rules, runbook_queries

ALERTS = {rule["alert"]: rule for rule in rules() if "alert" in rule}


def declared_families():
    by_payload = [
        each for value in vars(accounts).values() if isinstance(value, dict) for each in value.values()
    ]
    return {each.name: each for each in by_payload if isinstance(each, Family)}


def test_each_alert_has_a_runbook():
    runbooks = (ROOT / "docs/runbooks.md").read_text()
    assert set(re.findall(r"^## (\w+)$", runbooks, re.M)) == set(ALERTS)
    for name, rule in ALERTS.items():
        assert rule["annotations"]["runbook_url"] == f"docs/runbooks.md#{name.lower()}"


def test_each_alert_has_a_case_that_fires_and_one_that_stays_quiet():
    cases = [case["name"] for path in PROMETHEUS.glob("tests/*.yaml") for case in documents(path)[0]["tests"]]
    for outcome in ("fires", "is quiet"):
        assert {case.split()[0] for case in cases if f" {outcome} " in case} == set(ALERTS)


def test_drills_promise_only_alerts_that_exist():
    assert {name for scenario in SCENARIOS.values() for name in scenario.alerts} <= set(ALERTS)


def test_queries_use_only_metrics_and_bucket_edges_that_exist():
    families = declared_families()
    queries = " ".join([*(str(rule["expr"]) for rule in rules()), *dashboard_queries(), *runbook_queries()])
    names = set(re.findall(r"\b(?:collector|gen_ai_client|gen_ai_server)_\w+", queries))
    assert {re.sub("_(bucket|count|sum)$", "", name) for name in names} - set(families) == set()
    assert set(re.findall(r"\b\w+:\w+:\w+", queries)) <= {rule.get("record") for rule in rules()}
    edges = re.findall(r'(\w+)_bucket\{le="([\d.]+)"', queries)
    assert edges
    assert all(float(edge) in families[name].buckets for name, edge in edges)


def test_the_dashboard_shows_the_spend_that_the_rules_are_tested_for():
    tested = documents(PROMETHEUS / "tests/totals.yaml")[0]["tests"][0]["promql_expr_test"][0]["expr"]
    assert tested in [query.replace("$__range", "1h") for query in dashboard_queries()]
    assert not [
        query for query in dashboard_queries() if re.search(r"increase\(|rate\(collector_cost", query)
    ]


def test_the_dashboard_names_the_applications_own_errors():
    by_category = [query for query in dashboard_queries() if "collector_errors_total" in query]
    assert by_category
    assert all('"category", "application_error", "reason", "application"' in each for each in by_category)
