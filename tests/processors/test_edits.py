import json

import pytest

from collector_svc.settings.errors import UserError
from tests.support.offline import Processed, config_from, processed
from tests.support.points import counter, metrics_request, points_in
from tests.support.spans import attributes, chat, log, request, span

SHOWN = {"unknown": "retain"}


def copy(source, key, action="upsert"):
    return {"key": key, "from_attribute": source, "action": action}


def left(given, *actions, **redaction):
    sent = span(given)
    found = processed(sent, attributes={"actions": list(actions)}, redaction=redaction).of(sent)
    return {key: value for key, value in found.items() if not key.startswith("collector.")}


@pytest.mark.parametrize(
    ("action", "expected"),
    [("insert", {"a": "old", "b": 7}), ("update", {"a": 7}), ("UPSERT", {"a": 7, "b": 7})],
)
def test_an_action_sets_a_key_that_is_absent_or_there(action, expected):
    assert (
        left({"a": "old"}, *({"key": key, "value": 7, "action": action} for key in "ab"), **SHOWN) == expected
    )


def test_actions_apply_in_order_and_a_missing_source_sets_nothing():
    actions = copy("a", "b"), copy("none", "b"), {"pattern": "^a", "action": "delete"}
    assert left({"a": [1, 2], "ab": 1, "ba": 1}, *actions, **SHOWN) == {"b": [1, 2], "ba": 1}


def test_all_three_signals_are_edited():
    edits = {
        "resource": {"attributes": [{"key": "cluster", "value": "eu-1", "action": "upsert"}]},
        "attributes": {"actions": [{"key": "team", "value": "search", "action": "insert"}]},
    }
    done = Processed(
        [request(span()), request(log("x")), metrics_request(counter({}))], {"processors": edits}
    )
    items = [*done.spans, *done.logs, *points_in(*done.sent_on)]
    assert [attributes(each)["team"] for each in items] == ["search"] * 3
    assert [attributes(each.ListFields()[0][1][0].resource)["cluster"] for each in done.sent_on] == [
        "eu-1"
    ] * 3


def test_a_senders_value_under_a_key_that_the_config_sets_still_needs_a_tag():
    assert left({"team": "Jane Doe"}, {"key": "team", "value": "search", "action": "insert"}) == {
        "team": "<REDACTED>"
    }


def test_cost_and_rules_see_the_result():
    sent = chat({"app.team": "search"}, model="alias")
    actions = [
        copy("app.team", "team"),
        {"key": "gen_ai.request.model", "value": "gpt-4o-mini", "action": "update"},
    ]
    done = processed(
        sent,
        attributes={"actions": actions},
        cost={"group_by": ["team"]},
        redaction={"fields": {"team": "retain"}},
        sampling={"keep": [{"name": "theirs", "when": 'run.attributes["team"] == "search"'}]},
    )
    assert done.metric("collector_cost_usd_total", team="search") == pytest.approx(0.00021)
    assert done.of(sent)["collector.sampling.rule"] == "theirs"


SECRETS = {
    "user.id": "quokka",
    "gen_ai.prompt": "quokka",
    "app.untagged": "quokka",
    "patient.age": 4711,
    "http.request.header.authorization": "quokka",
    "db.statement": "SELECT 1 FROM t WHERE name = 'quokka'",
    "url.full": "https://shop.example/?q=quokka",
    "metadata": json.dumps({"user_id": "quokka"}),
}
TARGETS = [
    "app.copy",
    "gen_ai.request.model",
    "gen_ai.agent.name",
    "http.route",
    "retry_count",
    "server.port",
]


@pytest.mark.parametrize("source", SECRETS)
@pytest.mark.parametrize(
    "policy", [{}, {"fields": {"app.c*": "retain", "via": "retain"}}, SHOWN, {"content": "retain"}], ids=str
)
def test_a_copy_shows_no_more_than_its_source(source, policy):
    def shows(*actions):
        found = str(left({source: SECRETS[source]}, *actions, **policy))
        return "quokka" in found or "4711" in found.replace("hash:", " ").split()[-1][:5] or "4711," in found

    remove = {"pattern": "^(via|step)$", "key": source, "action": "delete"}
    if not shows(copy("none", "other")):
        assert not shows(copy(source, "step"), *(copy("step", each) for each in TARGETS), remove)


def test_a_copy_of_an_identity_is_the_same_pseudonym_unless_it_is_tagged():
    found = left({"user.id": "u-17"}, copy("user.id", "a"), copy("user.id", "b"), fields={"b": "retain"})
    assert found["a"] == found["user.id"] != found["b"] == "u-17"


@pytest.mark.parametrize(
    ("action", "said"),
    [
        ({"key": "a", "action": "hash"}, "Tag the attribute `hash`"),
        ({"key": "a", "action": "upsert"}, "either value or from_attribute"),
        ({"key": "collector.tenant", "value": "a", "action": "upsert"}, "only a token"),
        ({"key": "collector.summarised", "action": "delete"}, "count twice"),
        ({"pattern": "(", "action": "delete"}, "not a valid regular expression"),
    ],
)
def test_a_bad_action_is_named(action, said):
    with pytest.raises(UserError, match=said):
        config_from({"processors": {"attributes/mine": {"actions": [action]}}})


@pytest.mark.parametrize("key", ["gen_ai.request.model", "app.deployment"])
def test_a_hidden_model_is_in_no_metric_label(key):
    actions = [copy("app.deployment", "gen_ai.request.model")] * (key == "app.deployment") or [copy("a", "b")]
    done = processed(
        chat({key: "bigbank-tuned"}), attributes={"actions": actions}, redaction={"fields": {key: "redact"}}
    )
    assert done.metric("collector_tokens_total") and "bigbank" not in repr(list(done.registry.collect()))
