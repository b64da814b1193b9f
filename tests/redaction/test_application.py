"""What leaves of the ordinary application around a model, and what stays readable."""

import json
from pathlib import Path

import pytest
import yaml

from collector_svc.cli.views.output import as_yaml
from collector_svc.otlp.json_writer import to_json
from collector_svc.settings.errors import printable
from tests.support.corpus import CORPUS, canaries_in, parse_line
from tests.support.offline import Processed, processed
from tests.support.spans import attributes, chat, log, plain, request, span, spans_in

R = "<REDACTED>"
RECORDED = Path(__file__).with_name("recorded")
CASES = [json.loads(line) for line in (RECORDED / "cases.jsonl").read_text().splitlines()]
NOTE = "the test came back positive"  # every word of it is in the vocabulary


def leaves(node):
    if isinstance(node, dict | list):
        return [
            leaf for child in (node.values() if isinstance(node, dict) else node) for leaf in leaves(child)
        ]
    return [str(node)]


def read(*paths):
    return [parse_line(line) for path in paths for line in path.read_bytes().splitlines()]


def labels(result):
    return repr([sample.labels for metric in result.registry.collect() for sample in metric.samples])


def leaving(given, **redaction):
    sent = span(given)
    left = processed(sent, redaction=redaction).of(sent)
    return {key: value for key, value in left.items() if not key.startswith("collector.")}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(case):
    result = Processed(
        [parse_line(json.dumps(each)) for each in case["requests"]], {"processors": case["processors"]}
    )
    text = "\n".join(leaves([json.loads(to_json(each)) for each in result.requests]))
    assert result.spans
    assert [each for each in case.get("absent", ()) if each.lower() in (text + labels(result)).lower()] == []
    assert [each for each in case.get("present", ()) if each not in text] == []


def test_a_web_application_leaks_no_canary_and_still_reads_well():
    result = Processed(read(*RECORDED.glob("webapp.*")))
    assert canaries_in(result.bytes + labels(result).encode()) == []
    for text in (
        "(sqlite3.IntegrityError) UNIQUE constraint failed: customers.email",
        "[SQL: INSERT INTO customers (email, name, phone, ssn, card, iban) VALUES (?, ?, ?, ?, ?, ?)]",
        "Input should be a valid integer, unable to parse string as an integer [type=int_parsing",
        "http://127.0.0.1:26901/people/{name}/cards/{card}",
        '/crm/people/<REDACTED>?card=<REDACTED> "HTTP/1.1 200 OK"',
        '[{"type":"missing","loc":["body","phone"],"msg":"Field required"}]',
        "CRM answered 200",
        "in do_execute",
    ):
        assert text.encode() in result.bytes, text


def test_every_static_span_name_of_the_recordings_survives():
    wide = CORPUS.with_name("corpus-wide")
    requests = read(
        *CORPUS.glob("*.traces.jsonl"), *wide.glob("*.traces.jsonl"), RECORDED / "webapp.traces.jsonl"
    )
    left = {each.span_id: each for each in Processed(requests).spans}
    for sent in spans_in(*requests):
        names = [[each.name, *(event.name for event in each.events)] for each in (sent, left[sent.span_id])]
        assert names[1] == names[0] or names[1][0] == f"Crew_{R}.kickoff"


def test_errors_and_names_do_not_depend_on_model_calls():
    def left(*others):
        root = span(name="Check the biopsy", error="no slot for the biopsy: connection refused")
        kept = processed(root, *(make(parent=root) for make in others)).span(root)
        return kept.name, kept.status.message

    assert left() == left(chat) == (f"Check {R}", f"no slot {R}: connection refused")


@pytest.mark.parametrize("holder", ["input.value", "app.question", "gen_ai.tool.call.result"])
def test_what_repeats_the_runs_hidden_content_goes(holder):
    def run(content):
        root = span({holder: json.dumps({"q": f"Hello,\n{content}."})}, name=NOTE)
        tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": NOTE}
        failed = span(tool, parent=root, error=f"ValueError: cannot parse: {NOTE.upper()}")
        requests = [request(root, failed), request(log(f"Got {NOTE}", of=root))]
        return Processed(requests), failed

    hiding, failed = run(NOTE)
    assert "came back" not in (repr(hiding.bytes) + labels(hiding)).lower()
    assert hiding.span(failed).status.message == f"ValueError: cannot parse: {R}"
    control, _ = run("something else")
    assert control.bytes.lower().count(NOTE.encode()) == 2 and NOTE in labels(control)


def test_an_agent_keeps_the_name_that_its_prompt_gives_it():
    sent = chat(
        {"gen_ai.agent.name": "Senior Data Analyst", "gen_ai.prompt": "You are a Senior Data Analyst."}
    )
    assert processed(sent).of(sent)["gen_ai.agent.name"] == "Senior Data Analyst"


SECRET_ERROR = "biopsy of ada@example.org refused key sk-proj-" + "a1B2" * 10


@pytest.mark.parametrize(
    ("policy", "left"),
    [
        ({}, f"{R} of <EMAIL_ADDRESS> refused key <CREDENTIAL>"),
        ({"errors": "redact", "logs": "redact", "content": "retain"}, R),
        ({"errors": "mask", "logs": "mask"}, "biopsy of <EMAIL_ADDRESS> refused key <CREDENTIAL>"),
        ({"content": "mask"}, "biopsy of <EMAIL_ADDRESS> refused key <CREDENTIAL>"),
        ({"content": "retain", "entities": ["PERSON"]}, "biopsy of ada@example.org refused key <CREDENTIAL>"),
        ({"vocabulary": ["Biopsy"]}, "biopsy of <EMAIL_ADDRESS> refused key <CREDENTIAL>"),
    ],
)
def test_errors_and_logs_follow_their_settings(policy, left):
    sent = span(error=SECRET_ERROR)
    result = Processed(
        [request(sent), request(log(SECRET_ERROR, of=sent, severity_number=17))],
        {"processors": {"redaction": policy}},
    )
    assert [result.span(sent).status.message, result.logs[0].body.string_value] == [left, left]


def test_the_body_of_a_genai_event_is_content_and_a_rule_for_log_bodies_covers_both():
    def bodies(**policy):
        records = [
            log(NOTE, severity_number=13),
            log(NOTE, event_name="gen_ai.choice"),
            log(NOTE, {"event.name": "gen_ai.user.message"}),
        ]
        result = Processed([request(each) for each in records], {"processors": {"redaction": policy}})
        return [plain(each.body) for each in sorted(result.logs, key=lambda each: each.time_unix_nano)]

    assert bodies() == [NOTE, R, R]
    assert bodies(fields={"log:body": "redact"}) == [R] * 3
    assert bodies(fields={"log:body": "retain"}) == [NOTE] * 3


def test_a_structured_log_body_keeps_its_message_and_measures():
    body = {
        "msg": "Payment declined for Ada",
        "level": "warn",
        "duration_ms": 12,
        "note": "open",
        "customer": 7,
    }
    expected = body | {"msg": f"Payment declined {R}", "note": R, "customer": R}
    assert plain(Processed([request(log(body))]).logs[0].body) == expected
    assert json.loads(Processed([request(log(json.dumps(body)))]).logs[0].body.string_value) == expected


def test_outline_is_a_field_tag():
    assert leaving({"app.why": "Retry failed for Ada"}, fields={"app.why": "outline"}) == {
        "app.why": f"Retry failed for {R}"
    }


def test_a_sentence_as_a_name_follows_content_but_never_reaches_a_label():
    sent = span({"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "look up my biopsy"})
    for content, left in {"redact": R, "mask": "look up my biopsy", "retain": "look up my biopsy"}.items():
        result = processed(sent, redaction={"content": content})
        assert result.of(sent)["gen_ai.tool.name"] == left
        assert R in labels(result) and "biopsy" not in labels(result)


def test_a_wide_mask_rule_does_not_let_sentences_out_of_names():
    assert (
        leaving({"gen_ai.tool.name": "look up my biopsy"}, fields={"gen_ai.*": "mask"})["gen_ai.tool.name"]
        == R
    )


def test_a_route_names_the_parameters_even_when_their_values_are_plain_words():
    root = span({"http.route": "/zorbs/{name}", "url.path": "/zorbs/admin"}, name="GET /zorbs/admin")
    child = span(
        {"url.full": "https://a.example/zorbs/admin"}, name="GET /zorbs/{name} http send", parent=root
    )
    result = processed(root, child)
    assert (result.span(root).name, result.of(root)["url.path"]) == ("GET /zorbs/{name}", "/zorbs/{name}")
    assert (result.span(child).name, result.of(child)["url.full"]) == (
        child.name,
        f"https://a.example/{R}/admin",
    )


MEASURES = {
    "app.retry_count": 3,
    "acme.queue.depth": 9,
    "zorb_latency_ms": 1.5,
    "cache.hit": True,
    "num_results": 4,
}
PERSONAL = {
    "app.at": 1790000000,
    "children_count": 3,
    "user.age": 41,
    "shoe_size": 9,
    "order.total": 5.5,
    "vip": True,
}
MEASURES |= {
    "messaging.kafka.destination.partition": 3,
    "app.processing_time": 2,
    "db.rows_affected": 1,
    "error": True,
}
PERSONAL |= {
    "app.policy_num": 4812345,
    "app.user_seq": 48213,
    "checkout.total": 9.5,
    "pregnancy.test.success": True,
}
PERSONAL |= {"gen_ai.request.customer_id": 48213977, "risk.score": 0.9, "pregnancy.duration": 12}


def test_untagged_numbers_follow_unknown_unless_they_measure_the_software():
    assert leaving(MEASURES | PERSONAL) == MEASURES | dict.fromkeys(PERSONAL, R)
    assert leaving(MEASURES | PERSONAL, unknown="drop") == MEASURES
    assert leaving(MEASURES | PERSONAL, unknown="retain") == MEASURES | PERSONAL
    assert leaving({"user.age": 41}, unknown="hash")["user.age"].startswith("hash:")
    assert leaving({"app.count": 4012888888881881}) == {"app.count": R}


def test_langfuse_gets_all_of_its_usage():
    usage = {"langfuse.observation.usage_details": '{"input":107,"output":33,"input_cache_creation_5m":2}'}
    assert usage.items() <= leaving(usage).items()


def test_hidden_keys_stay_distinct_and_pass_a_second_instance_unchanged():
    given = {
        f"app.scores.{name}.count": 1
        for name in ("marta_kowalczyk", "zorblax", "a@example.org", "b@example.org")
    }
    given["metadata"] = json.dumps({"zorblax": 1, "quuxly": 2})
    left = leaving(given)
    assert len(left) == 5 and len(json.loads(left["metadata"])) == 2
    assert not any(word in repr(left) for word in ("marta", "zorblax", "quuxly", "example"))
    assert leaving(left).keys() == left.keys()


def test_a_key_that_the_user_retains_keeps_its_own_words():
    given = {"acme.checkout.zorb_tier": "gold"}
    assert leaving(given, fields={"acme.*": "retain"}) == given != leaving(given)


def test_a_masked_schema_stays_the_same_schema():
    properties = {
        "password": {"type": "string", "minLength": 8, "title": "Password", "format": "password"},
        "email": {
            "anyOf": [{"type": "string", "format": "email"}, {"type": "null"}],
            "description": "Where to",
        },
        "address": {"type": "object", "properties": {"street": {"type": ["string", "null"]}}},
        "token": {"type": "string", "contentEncoding": "base64", "dependentRequired": {}},
        "phone": {"type": "integer", "minimum": 1000000},
    }
    schema = {"type": "object", "properties": properties, "required": ["password", "email"]}
    schema["dependentRequired"] = {"password": ["email"]}
    tools = [{"type": "function", "name": "sign_up", "parameters": schema}]
    left = leaving(
        {"gen_ai.tool.definitions": json.dumps(tools), "gen_ai.prompt": "a string"}, content="mask"
    )
    assert (json.loads(left["gen_ai.tool.definitions"]), left["gen_ai.prompt"]) == (tools, "a string")
    properties["password"]["default"] = "tr0ub4dor"
    assert "tr0ub4dor" not in repr(leaving({"gen_ai.tool.definitions": json.dumps(tools)}, content="mask"))


def test_the_services_own_names_stay_but_a_sentence_does_not():
    resource = {"service.name": "Zorblax Billing API", "os.description": "my landlord is evicting me"}
    left = attributes(Processed([request(span(), resource=resource)]).requests[0].resource_spans[0].resource)
    assert (left["service.name"], left["os.description"]) == ("Zorblax Billing API", R)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ('{"password": "not set"}', "The flag is not set"),
        ('{"email": "not provided"}', "The colour was not provided"),
        ("Passwort: mindestens 8 Zeichen", "Die Lieferung dauert mindestens drei Tage"),
        ("La clave es OAuth2 para la integración.", "We use OAuth2 here"),
    ],
)
def test_common_words_never_become_known_values(first, second):
    assert leaving({"input.value": first, "output.value": second}, content="mask")["output.value"] == second


def test_control_characters_in_a_retained_value_stay_text_in_labels_and_packets():
    model = "gpt\x1b[2J\u202e4\u2028\x85o"
    retained = dict.fromkeys(("gen_ai.request.model", "gen_ai.response.model"), "retain")
    metrics = processed(chat(model=model), redaction={"fields": retained}).registry.collect()
    shown = [each for metric in metrics for sample in metric.samples for each in sample.labels.values()]
    assert all(map(str.isprintable, shown)) and printable(model) in shown
    packet = as_yaml({"model": model, "lines": "one\ntwo \u202e", "name": "Zoë"})
    assert packet.replace("\n", "").isprintable() and "Zoë" in packet
    assert yaml.safe_load(packet) == {"model": model, "lines": "one\ntwo \u202e", "name": "Zoë"}


def test_the_data_in_an_untagged_key_is_hidden_in_the_log_as_in_exports(start_service, backend):
    service = start_service(exporters=backend.exporter())
    service.send(request(span({"allergies.penicillin": True})))
    (key,) = [each for each in attributes(backend.wait_for_spans(1)[0]) if each.startswith("allergies.")]
    assert "new key with no tag" in service.log and "penicillin" not in key + service.log
