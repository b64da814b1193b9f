"""A policy that extends another."""

import pytest

from collector_svc.settings.errors import UserError
from tests.support.offline import Processed, config_from
from tests.support.spans import request, span


def test_a_policy_adds_to_the_tags_and_lists_of_the_one_that_it_extends():
    processors = {
        "redaction": {"deny_list": "Bluebird", "fields": {"app.plan": "retain", "app.tier": "retain"}},
        "redaction/debug": {"extends": "redaction", "content": "mask", "deny_list": ["Redwing"]},
        "redaction/vendor": {"extends": "redaction/debug", "fields": {"app.tier": "drop"}},
    }
    sent = span({"app.plan": "pro", "app.tier": "gold", "input.value": "ship bluebird and redwing today"})
    config = {"processors": processors, "exporters": {"file": {"redaction": "redaction/vendor"}}}
    left = Processed([request(sent)], config).of(sent)
    assert (left["app.plan"], left.get("app.tier")) == ("pro", None)
    assert left["input.value"] == "ship <DENY_LIST> and <DENY_LIST> today"


@pytest.mark.parametrize(
    ("base", "message"),
    [("redaction/a", "in a circle"), ("redactoin", "did you mean redaction"), (None, "empty")],
)
def test_a_base_that_cannot_be_one_is_refused(base, message):
    with pytest.raises(UserError, match=message):
        config_from(
            {"processors": {"redaction/a": {"extends": "redaction/b"}, "redaction/b": {"extends": base}}}
        )


def test_both_schema_files_count_and_the_heirs_wins(tmp_path):
    (tmp_path / "base.yaml").write_text("{version: '1', fields: {app.note: drop}}")
    (tmp_path / "heir.yaml").write_text("{version: '2', fields: {app.plan: drop}}")
    base = {"schema": str(tmp_path / "base.yaml"), "unknown": "retain", "fields": {"app.plan": "retain"}}
    heir = {"extends": "redaction", "schema": str(tmp_path / "heir.yaml")}
    config = {
        "processors": {"redaction": base, "redaction/b": heir},
        "exporters": {"file": {"redaction": "redaction/b"}},
    }
    sent = span({"app.note": "a", "app.plan": "b", "app.other": "c"})
    assert [key for key in Processed([request(sent)], config).of(sent) if key.startswith("app.")] == [
        "app.other"
    ]
