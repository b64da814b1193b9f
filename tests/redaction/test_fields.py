import json

import pytest
import re2

from collector_svc.cache import Cache
from collector_svc.record.pseudonyms import Hasher
from collector_svc.settings.keys import Key
from tests.support.offline import Processed, processed
from tests.support.spans import attributes, chat, log, pairs, request, span

EMAIL = "ada.nowak@example.org"
CARD = 4012888888881881
R = "<REDACTED>"


def leaving(given, **redaction):
    sent = span(given)
    return {
        key: value
        for key, value in processed(sent, redaction=redaction).of(sent).items()
        if not key.startswith("collector.")
    }


def test_each_tag_does_what_it_says():
    tags = ("retain", "hash", "redact", "mask", "drop")
    left = leaving(dict.fromkeys(tags, f"to {EMAIL}"), fields={tag: tag for tag in tags})
    assert left.pop("hash").startswith("hash:")
    assert left == {"retain": f"to {EMAIL}", "redact": R, "mask": "to <EMAIL_ADDRESS>"}


def test_a_trace_stays_useful_under_the_defaults():
    kept = {
        "prompt.version": "v7",
        "prompt.template": "support/refund",
        "gen_ai.response.id": "chatcmpl-9f2",
        "gen_ai.request.temperature": 0.2,
        "gen_ai.response.finish_reasons": ["stop"],
        "server.address": "10.1.2.3",
        "app.retries": 3,
        "app.cached": True,
    }
    decision = {
        "belief.scope": "refund policy",
        "decision.id": "d-17",
        "fallback.retained": True,
        "rejected.path": "escalate",
    }
    sent = chat(kept, events={"explore": decision}, error="")
    result = processed(sent)
    left = result.span(sent)
    assert attributes(sent).items() <= attributes(left).items()
    assert (left.name, left.status, left.end_time_unix_nano, left.events) == (
        sent.name,
        sent.status,
        sent.end_time_unix_nano,
        sent.events,
    )
    assert attributes(result.requests[0].resource_spans[0].resource) == {
        "service.name": "shop",
        "collector.schema.version": "4",
    }


def test_only_the_credential_goes_of_the_keys_that_say_token():
    given = {"gen_ai.usage.input_tokens": 12, "gen_ai.request.max_tokens": 34, "access_token": "opaque"}
    for policy in (
        {},
        {"unknown": "retain"},
        {"fields": {"*": "retain"}},
        {"unknown": "mask", "entities": ["PERSON"]},
    ):
        assert given.items() - leaving(given, **policy).items() == {("access_token", "opaque")}


@pytest.mark.parametrize("unknown", ["redact", "mask"])
def test_nested_values_lose_their_data_and_keep_their_types(unknown):
    given = {
        "list": [EMAIL, 5],
        "maps": [{"to": EMAIL}],
        "raw": EMAIL.encode(),
        "keyed": {EMAIL: 1},
        "cards": [CARD],
    }
    left = leaving(given, unknown=unknown)
    assert {key: type(value) for key, value in left.items()} == {
        key: type(value) for key, value in given.items()
    }
    assert left["list"][1] == (5 if unknown == "mask" else R) and list(left["maps"][0]) == ["to"]
    assert "nowak" not in repr(left) and str(CARD) not in repr(left)


def test_a_repeated_key_cannot_hide_a_value():
    sent = span()
    sent.attributes.extend([*pairs({"note": EMAIL}), *pairs({"note": "x"})])
    sent.attributes.add(key="map").value.kvlist_value.values.extend(
        [*pairs({"k": EMAIL}), *pairs({"k": "x"})]
    )
    sent.attributes.extend(pairs({"json": f'{{"k": "{EMAIL}", "k": "x"}}'}))
    assert b"nowak" not in processed(sent, redaction={"unknown": "mask"}).bytes


@pytest.mark.parametrize(
    ("key", "given"),
    [
        ("metadata", f'[{{"model": "{EMAIL}", "model": "gpt-4o"}}]'),
        ("exception.message", f'[{{"message": "{EMAIL}", "message": "not found"}}]'),
        ("app.rows", f'[{{"email": "{EMAIL}", "email": null}}]'),
        ("gen_ai.response.finish_reasons", f"[0.10000000000000000000{CARD}]"),
    ],
)
def test_what_parsing_drops_from_a_json_list_does_not_leave(key, given):
    fields = {"app.rows": "retain", "app.rows#email": "redact"}
    left = processed(span({key: given}), redaction={"fields": fields}).bytes.decode("latin-1")
    assert EMAIL not in left and str(CARD) not in left


def test_a_missing_key_or_value_does_not_shift_text_under_a_retained_key():
    sent = span()
    sent.attributes.add(key="gen_ai.request.model")
    sent.attributes.add().value.string_value = "private words"
    assert b"private" not in processed(sent).bytes


def add_unknown_fields(message):
    for field, value in message.ListFields():
        if field.message_type:
            for child in value if field.is_repeated else [value]:
                add_unknown_fields(child)
    message.MergeFromString(b"\xfa\x07\x0dprivate words")


@pytest.mark.parametrize(
    "policy", [{}, {"content": "mask"}, {"content": "retain", "fields": {"*": "retain"}}]
)
def test_unknown_protobuf_fields_are_discarded(policy):
    given = {
        "model": "m" * 200,
        "gen_ai.response.id": "msg_1",
        "gen_ai.usage.input_tokens": 5,
        "app.map": {"k": [1.5]},
    }
    given |= {"gen_ai.request.temperature": 0.5, "gen_ai.input.messages": '[{"role": "user"}]'}
    link = {"trace_id": b"t" * 16, "span_id": b"s" * 8, "attributes": pairs(given)}
    requests = [
        request(span(given), span(given, events={"e": given}, links=[link], status={"code": 1})),
        request(log("text", given)),
    ]
    requests[0].resource_spans[0].resource.entity_refs.add(type="host")
    for each in requests:
        add_unknown_fields(each)
    result = Processed(requests, {"processors": {"redaction": policy}})
    assert [attributes(each)["gen_ai.response.id"] for each in (*result.spans, *result.logs)] == ["msg_1"] * 3
    assert b"private" not in result.bytes


def test_an_allowed_address_stays_and_another_goes():
    left = leaving(
        {"gen_ai.prompt": f"help@example.com or {EMAIL}"}, content="mask", allow_list=["help@example.com"]
    )
    assert left["gen_ai.prompt"] == "help@example.com or <EMAIL_ADDRESS>"


def test_a_retained_field_that_applications_fill_is_still_checked():
    left = leaving(
        {
            "gen_ai.agent.name": f"agent for {EMAIL}",
            "gen_ai.response.id": EMAIL,
            "gen_ai.usage.input_tokens": "private words",
            "prompt.template": "Dear {name}, hello",
        }
    )
    assert (
        left["gen_ai.agent.name"] == "agent for <EMAIL_ADDRESS>"
        and left["gen_ai.response.id"] == "<EMAIL_ADDRESS>"
    )
    assert left["gen_ai.usage.input_tokens"] == left["prompt.template"] == R


def test_the_most_specific_rule_wins():
    fields = {
        "app.*": "retain",
        "app.notes.*": "redact",
        "app.notes.id": "hash",
        "gen_ai.*": "retain",
        "http.*": "drop",
    }
    left = leaving(
        dict.fromkeys(["app.a", "app.notes.a", "app.notes.id", "gen_ai.prompt", "http.route"], "text"),
        fields=fields,
    )
    assert left.pop("app.notes.id").startswith("hash:")
    assert left == {"app.a": "text", "app.notes.a": R, "gen_ai.prompt": R}


def test_paths_reach_inside_json_values():
    arguments = json.dumps(
        {"order": {"id": "A-17", "note": "private"}, "items": [{"sku": "s1", "to": "private"}], "who": EMAIL}
    )
    fields = {
        f"gen_ai.tool.call.arguments#{path}": tag
        for path, tag in {"order.id": "retain", "items.sku": "retain", "who": "hash"}.items()
    }
    left = leaving(
        {
            "gen_ai.tool.call.arguments": arguments,
            "user.id": EMAIL,
            "app.json": arguments,
            "app.cut": arguments[:-9],
        },
        fields=fields | {"app.json": "retain", "app.cut": "retain", "app.*#**.note": "drop"},
    )
    assert json.loads(left["gen_ai.tool.call.arguments"]) == {
        "order": {"id": "A-17", R: R},
        "items": [{"sku": "s1", R: R}],
        "who": left["user.id"],
    }
    assert json.loads(left["app.json"])["order"] == {"id": "A-17"}
    assert left["app.cut"] == R


def test_a_bag_keeps_its_known_keys():
    bag = {
        "model": "gpt-4o",
        "temperature": 0.5,
        "user": EMAIL,
        "api_key": "opaque",
        "topic": "divorce",
        "messages": [{"role": "user", "content": "hi"}],
    }
    left = leaving(
        {"llm.invocation_parameters": json.dumps(bag), "user.id": EMAIL, "metadata.user_id": EMAIL}
    )
    hidden = {"user": left["user.id"], "api_key": R, "topic": R, "messages": [{"role": "user", "content": R}]}
    assert json.loads(left["llm.invocation_parameters"]) == bag | hidden
    assert left["metadata.user_id"] == left["user.id"]


@pytest.mark.parametrize("encode", [json.dumps, lambda value: value], ids=["JSON", "structured"])
def test_redacted_messages_keep_their_shape(encode):
    def messages(text):
        call = {"type": "tool_call", "id": "call_1", "name": "lookup", "arguments": text}
        return [
            {"role": "user", "name": text, "parts": [{"type": "text", "content": text}]},
            {"role": "assistant", "parts": [call], "finish_reason": "stop"},
        ]

    left = leaving({"gen_ai.input.messages": encode(messages("Nowak"))})["gen_ai.input.messages"]
    assert (json.loads(left) if isinstance(left, str) else left) == messages(R)


def test_tool_arguments_that_look_like_a_message_are_not_taken_for_one():
    lookalike = {
        "role": "surgeon",
        "type": "diabetes",
        "name": "Nowak",
        "id": "p-771",
        "index": 99120,
        "content": {"Nowak": 54},
    }
    left = leaving({"input.value": json.dumps(lookalike)})["input.value"]
    assert not any(word in left for word in ("surgeon", "diabetes", "Nowak", "771", "99120", "54"))


def test_masking_leaves_messages_valid_and_replaces_media():
    parts = [
        {"type": "text", "content": f"mail\n{EMAIL}"},
        {"type": "blob", "mime_type": "image/png", "content": "iVBORw0K"},
        {"type": "tool_call", "name": "pay", "arguments": {"card": CARD, "last_name": "xu", "amount": 5}},
    ]
    left = leaving({"gen_ai.input.messages": json.dumps([{"role": "user", "parts": parts}])}, content="mask")
    text, blob, call = json.loads(left["gen_ai.input.messages"])[0]["parts"]
    assert (text["content"], blob["content"], blob["mime_type"]) == ("mail\n<EMAIL_ADDRESS>", R, "image/png")
    assert call == {
        "type": "tool_call",
        "name": "pay",
        "arguments": {"card": "<CREDIT_CARD>", "last_name": "<PERSON>", "amount": 5},
    }


def test_error_text_follows_content_only_in_a_run_with_model_calls():
    stack = 'Traceback (most recent call last):\n  File "/home/ada/app.py", line 3, in ask\n'
    stack += '    ask("my divorce")\nValueError: my divorce\nand more'
    exception = {
        "exception": {
            "exception.type": "ValueError",
            "exception.message": "my divorce",
            "exception.stacktrace": stack,
        }
    }
    plain, agent = span(error=f"no row for {EMAIL}"), span(error="my divorce", events=exception)
    result = processed(plain, agent, chat(parent=agent))
    assert result.span(plain).status.message == "no row for <EMAIL_ADDRESS>"
    assert result.span(agent).status.message == R
    assert attributes(result.span(agent).events[0]) == {
        "exception.type": "ValueError",
        "exception.message": R,
        "exception.stacktrace": "Traceback (most recent call last):\n"
        f'  File "/home/<PERSON>/app.py", line 3, in ask\nValueError: {R}',
    }


@pytest.mark.parametrize(
    ("key", "given", "left"),
    [
        (
            "url.full",
            f"https://me:pw@10.0.0.7:8443/u/{EMAIL}/x?q=divorce&page=#top",
            f"https://{R}@10.0.0.7:8443/u/<EMAIL_ADDRESS>/x?q={R}&page=#{R}",
        ),
        ("url.full", "postgres://me:pw/with@db/x", f"postgres://{R}"),
        ("url.query", "q=divorce&divorce", f"q={R}&{R}"),
        (
            "error.message",
            "404 for http://api/x?q=divorce after 3 s",
            f"404 for http://api/x?q={R} after 3 s",
        ),
        (
            "db.query.text",
            "SELECT a1 FROM t WHERE b = 'it''s' AND c = 4.5 AND d = $1 -- divorce",
            "SELECT a1 FROM t WHERE b = ? AND c = ? AND d = $1",
        ),
        (
            "db.query.text",
            'UPDATE "users" SET "note" = "divorce", b = $x$divorce$x$',
            'UPDATE "users" SET "note" = ?, b = ?',
        ),
        ("db.statement", "INSERT INTO t VALUES ('a\\', 'divorce')", "INSERT INTO t VALUES (?"),
        (
            "db.statement",
            '{"find": "users", "filter": {"topic": "divorce"}}',
            '{"find":"?","filter":{"topic":"?"}}',
        ),
        ("db.statement", "SET note:7 divorce", "SET ?"),
    ],
)
def test_urls_and_queries_keep_their_structure(key, given, left):
    assert leaving({key: given})[key] == left


def test_one_person_has_one_pseudonym_in_every_dialect():
    left = leaving(
        {
            "user.id": EMAIL,
            "enduser.id": f" {EMAIL.upper()}",
            "langfuse.trace.metadata.user_id": json.dumps(EMAIL),
            "actor": 42,
            "llm.user": "42",
        }
    )
    assert (
        left["user.id"]
        == left["enduser.id"]
        == left["langfuse.trace.metadata.user_id"]
        != left["actor"]
        == left["llm.user"]
    )
    assert leaving({"user.id": left["user.id"]})["user.id"] == left["user.id"]
    assert Hasher(Key.from_secret("another secret")).identity(EMAIL) != left["user.id"]


def test_a_value_known_to_be_personal_is_masked_in_the_rest_of_its_run_only():
    root, other = span({"user.id": "zxfan"}), span(name="load_zxfan")
    child = span({"gen_ai.agent.name": "helper of ZXfan"}, name="load_zxfan", parent=root)
    result = processed(root, child, other)
    assert (result.span(child).name, result.of(child)["gen_ai.agent.name"]) == (
        "load_<IDENTITY>",
        "helper of <IDENTITY>",
    )
    assert result.span(other).name == other.name


def test_tool_calls_can_be_compared_without_their_arguments():
    def call(arguments):
        return span(
            {
                "gen_ai.operation.name": "execute_tool",
                "gen_ai.tool.name": "pay",
                "gen_ai.tool.call.arguments": arguments,
            }
        )

    calls = [
        call('{"a": 1, "b": [2]}'),
        call('{"b":[2],"a":1}'),
        call({"b": [2], "a": 1}),
        call('{"a": 2, "b": [2]}'),
    ]
    result = processed(*calls)
    first, reordered, structured, different = (result.of(each)["collector.tool.args_hash"] for each in calls)
    assert first == reordered == structured != different
    rekeyed = Processed([request(calls[0])], {"service": {"secret": "another secret"}})
    assert rekeyed.of(calls[0])["collector.tool.args_hash"][-32:] != first[-32:]


def test_a_standard_key_does_not_bring_back_what_the_user_hid():
    sent = span({"kind": "tool.call", "tool": "secret_project"})
    assert processed(sent).of(sent)["gen_ai.tool.name"] == "secret_project"
    assert b"secret_project" not in processed(sent, redaction={"fields": {"tool": "redact"}}).bytes


def test_a_value_is_redacted_whole_and_counted_when_the_detector_raises_or_is_past_its_limit(monkeypatch):
    match = re2.Set.Match
    monkeypatch.setattr(re2.Set, "Match", lambda self, data: 1 / 0 if b"boom" in data else match(self, data))
    sent = span(
        {"gen_ai.prompt": "boom goes this", "gen_ai.completion": "word " * 1000, "input.value": "fine"}
    )
    result = processed(sent, redaction={"content": "mask", "max_scan_size": "4KiB"})
    assert [result.of(sent)[key] for key in ("gen_ai.prompt", "gen_ai.completion", "input.value")] == [
        R,
        R,
        "fine",
    ]
    assert result.metric("collector_redactions_total", entity="DETECTOR_FAILURE") == 2


def test_an_item_that_breaks_redaction_leaves_bare_and_its_neighbours_whole(monkeypatch):
    compute = Cache.__missing__

    def fail_on_the_attribute(self, key):
        return (
            1 / 0 if isinstance(key, bytes) and b"boom" in key and b"private" in key else compute(self, key)
        )

    monkeypatch.setattr(Cache, "__missing__", fail_on_the_attribute)
    root = chat()
    broken = span({"boom": "private"}, name="private", parent=root, error="private")
    result = Processed([request(root, broken), request(log("private", {"boom": "private"}, of=root))])
    assert b"private" not in result.bytes and len(result.logs) == 1
    assert (result.span(broken).parent_span_id, result.span(broken).status.code) == (root.span_id, 2)
    assert result.of(root)["gen_ai.request.model"] == "gpt-4o-mini"


def test_a_machine_account_or_a_namesake_does_not_erase_the_services_names():
    sent = span({"db.user": "orders", "user.id": "shop"}, name="GET /orders")
    result = processed(sent)
    assert result.span(sent).name == sent.name and result.of(sent)["db.user"].startswith("hash:")
    assert attributes(result.requests[0].resource_spans[0].resource)["service.name"] == "shop"


@pytest.mark.parametrize("tag", ["hash", "redact", "drop"])
def test_an_identity_is_masked_elsewhere_however_it_is_hidden(tag):
    sent = chat(
        {"enduser.id": "zx81fan", "cart.zx81fan.total": 1},
        model="ft:gpt-4o:zx81fan:9x",
        name="GET /u/zx81fan",
    )
    result = processed(sent, redaction={"fields": {"enduser.id": tag}})
    assert "zx81fan" not in repr([result.bytes, *result.registry.collect()])
    assert result.metric("collector_tokens_total") == 1100


def test_numbers_sent_as_text_survive_under_numeric_keys():
    given = {
        "gen_ai.usage.input_tokens": "1000",
        "gen_ai.request.temperature": "0.7",
        "http.status_code": "200",
    }
    assert given.items() <= leaving(given).items()


@pytest.mark.parametrize(
    ("key", "given"),
    [
        ("http.url", "https://hooks.slack.com/services/T0AAAAAAA/B0BBBBBBB/q8Zr77120aaaaaaaaaaaaaaa"),
        ("http.url", "https://api.telegram.org/bot123456789:AAq8Zr77120aaaaaaaaaaaaaaaaaaaaaaaa/send"),
        ("url.path", "/cart;jsessionid=q8Zr77120aa"),
        ("db.statement", '{"find":"visits","filter":{"mrn":77120}}'),
        ("error.message", "404 for /x?$filter=77120 and /y?flag&q=77120"),
        ("code.filepath", "/Users/u77120/app.py"),
        (
            "gen_ai.tool.call.arguments",
            '{"headers": [{"name": "X-Api-Key", "value": "q8Zr77120"}], "env": [["DB_PASSWORD", "q77120"]]}',
        ),
        ("gen_ai.prompt", "run mysql -u app -pq77120x with password=SecretStr('q77120y')"),
    ],
)
def test_secrets_and_values_in_their_many_forms_go(key, given):
    assert "77120" not in leaving({key: given}, content="mask")[key]


@pytest.mark.parametrize(
    ("opening", "closing"), [("[", "]"), ('{"a":', "}"), ('{"type":"object","properties":{"a":', "}}")]
)
@pytest.mark.parametrize(("depth", "is_shown"), [(45, True), (101, False), (5000, False)])
def test_json_that_is_nested_too_deep_is_hidden_whole(opening, closing, depth, is_shown):
    sent = span({"input.value": f'{opening * depth}"hello"{closing * depth}'})
    shown = processed(sent, redaction={"content": "mask"}).of(sent)["input.value"]
    assert "hello" in shown if is_shown else shown == "<REDACTED>"
