"""The commands that take files apply every exporter's rule, as the service does."""

import pytest

from collector_svc.otlp.json_writer import to_json
from tests.archive.harness import Imported
from tests.support.spans import request, span

ACME = 'run.all_attributes["app.tenant"] == "acme"'


@pytest.fixture
def configured(tmp_path):
    traffic = request(*(span({"app.tenant": tenant}) for tenant in ("acme", "globex")), span(parent=span()))
    (tmp_path / "in.json").write_bytes(to_json(traffic))
    (tmp_path / "t.yaml").write_text(
        "tests: [{input: in.json, exporter: archive, absent: acme, present: globex}]"
    )

    def make(rule):
        exporters = {
            "file/acme": {"path": "acme.jsonl", "when": rule},
            "archive": {"when": "otherwise", "redaction": "redaction"},
        }
        redaction = {"fields": {"app.tenant": "retain"}}
        return Imported(tmp_path, {"exporters": exporters, "processors": {"redaction": redaction}})

    return make


def test_otherwise_gets_no_run_that_another_rule_chose_or_may_yet_choose(configured, tmp_path, capfdbinary):
    commands, traffic = configured(ACME), tmp_path / "in.json"
    printed = commands.process("process", traffic, "--exporter", "archive")
    assert printed.count('"spanId"') == 1 and "globex" in printed
    commands.ok("process", traffic, "--archive")
    assert commands.sql("SELECT attributes->>'app.tenant' FROM spans") == [("globex",)]
    assert "1 passed" in commands.ok("check", tmp_path / "t.yaml")
    assert "not sent to this exporter; it goes to file/acme" in commands.ok(
        "explain", traffic, "--exporter", "archive"
    )


def test_a_mistyped_key_is_shown_before_any_data_leaves(configured, tmp_path):
    commands, traffic = configured(ACME.replace("tenant", "tenent")), tmp_path / "in.json"
    said = "The `when` rule of file/acme has chosen nothing since it was set: no run had app.tenent."
    assert said in commands.call(["process", traffic, "--archive"]).err
    for arguments in (["check", tmp_path / "t.yaml"], ["doctor", traffic]):
        result = commands.call(arguments)
        assert result.code == 1 and said in result.out
    assert "reads app.tenent, and the config also names app.tenant" in commands.ok("doctor")
