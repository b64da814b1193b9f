"""Values of one token lose a person's name, and nothing else."""

import json
import random
import re
import uuid

import pytest
from genai_prices.data import providers

from collector_svc.redaction.wording.by_shape import ByShape
from collector_svc.redaction.wording.outline import outline
from collector_svc.redaction.wording.paths import clean_url
from collector_svc.redaction.wording.words import Words
from tests.support.offline import processed
from tests.support.spans import attributes, log, span


def changed(key, values):
    sent = {(each := span({key: value})).span_id: (each, value) for value in values}
    result = processed(*(each for each, _ in sent.values()))
    return [attributes(each)[key] for each in result.spans if attributes(each)[key] != sent[each.span_id][1]]


def test_every_listed_model_keeps_its_name():
    assert changed("gen_ai.request.model", {each.id for group in providers for each in group.models}) == []


def test_random_ids_are_not_taken_for_names():
    chance = random.Random(1)
    suffixes = ("".join(chance.choices("bcdfghjklmnpqrstvwxz2456789", k=15)) for _ in range(500))
    assert changed("k8s.pod.name", [f"checkout-{each[:10]}-{each[10:]}" for each in suffixes]) == []
    ids = [str(uuid.UUID(int=chance.getrandbits(128))) for _ in range(500)]
    assert changed("service.instance.id", ids) == changed("cloud.region", ["sa-santiago-1"]) == []


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("gen_ai.request.model", "ft:gpt-4o-mini-2024-07-18:acme:marta-kowalczyk:9xK2a1bC"),
        ("gen_ai.request.model", "mkowalczyk/llama-3-8b-lora"),
        ("gen_ai.prompt.version", "v3-marta-kowalczyk"),
        ("service.instance.id", "MartaKowalczyk-laptop"),
    ],
)
def test_a_name_in_a_token_reaches_no_export_and_no_metric(key, value):
    call = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o", "gen_ai.usage.input_tokens": 5}
    result = processed(span(call | {key: value}))
    assert "kowalczyk" not in (repr(result.bytes) + repr(list(result.registry.collect()))).lower()


@pytest.mark.parametrize(
    ("key", "values"),
    [
        ("gen_ai.request.model", ["jina-embeddings-v3", "facebook/bart-large-cnn", "aura-2-thalia-en"]),
        ("gen_ai.request.model", ["roberta-base", "colbert-v2", "cross-encoder/ms-marco-MiniLM-L-6-v2"]),
        ("os.description", ["Darwin Kernel Version 23.2.0"]),
        ("telemetry.sdk.name", ["pino"]),
        ("user_agent.original", ["Shop/3 CFNetwork/1490 Darwin/23.2.0"]),
        ("user_agent.original", ["OpenAI/Python 1.54.0", "grpc-python/1.66.1 grpc-c/43.0.0 (linux; chttp2)"]),
        ("user_agent.original", ["Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"]),
        ("user_agent.original", ["Mozilla/5.0 (iPhone; CPU iPhone OS 17_5_1 like Mac OS X) Mobile/15E148"]),
        (
            "user_agent.original",
            ["AppleWebKit/537.36 (KHTML, like Gecko) Chrome/120.0.6099.109 Safari/537.36"],
        ),
        (
            "user_agent.original",
            ["Go-http-client/1.1", "sdk (Windows-10-10.0.22631-SP0; Build/TQ3A.230805.001)"],
        ),
        ("http.request.header.content-type", ["text/plain; version=0.0.4", "audio/pcm;rate=16000"]),
        ("http.request.header.content-type", ["application/json; charset=utf-8", "text/html; charset=UTF-8"]),
        ("http.route", ["/webhooks/v1/payment-succeeded", "/api/webhooks/auth0/user-created"]),
        ("exception.message", ["Command failed with exit code 137", "No module named 'numpy'"]),
        ("exception.message", ["Max turns (10) exceeded"]),
    ],
)
def test_what_software_is_called_stays(key, values):
    assert changed(key, values) == []


@pytest.mark.parametrize("line", ["at Oncology/Dr.Nowak:10:30", 'File "/srv/uploads/Nowak/hiv.py", line 3'])
def test_one_line_like_a_frame_does_not_make_a_message_a_stack(line):
    assert b"Nowak" not in processed(span({"exception.message": f"Booking failed\n  {line}"})).bytes


@pytest.mark.parametrize(
    ("key", "value", "private"),
    [
        ("user_agent.original", "Shop/2.1 (uid=zuvex)", b"zuvex"),
        ("http.user_agent", "Shop/2 userId/90210771 (by /u/zuvex88)", b"0210771|zuvex"),
        (
            "http.user_agent",
            "Shop/2 deviceId/6f1c2b9e-1d2c-4a5b-8c7d-0a1b2c3d4e5f (IMEI 356938035643809)",
            b"1d2c|5693",
        ),
        ("http.response.header.content-type", "application/pdf; name=notice.pdf", b"notice"),
        ("db.query.summary", "INSERT eviction-notice.pdf", b"notice"),
    ],
)
def test_what_a_client_wrote_loses_its_ids_and_documents(key, value, private):
    assert not re.search(private, processed(span({key: value})).bytes)


def test_a_route_with_no_slash_is_kept_apart_from_its_host():
    item = span({"url.full": "http://shop.example/orders/48213", "http.route": "orders/<id>"})
    assert processed(item).of(item)["url.full"] == "http://shop.example/orders/<id>"


OWN = 'Traceback (most recent call last):\n  File "/srv/zuvex/app.py", line 3, in ask\n    ask()\n'
THEIRS = (
    'Traceback (most recent call last):\n  File "/uploads/48213/chemotherapy plan.py", line 2, in oncology\n'
    '  File "/usr/lib/site-packages/httpx/_client.py", line 914, in send\n'
    "KeyError: 'x'\n\nDuring handling of the above exception, another exception occurred:\n\n"
    '  File "/site-packages/../patient:48213/chemotherapy.py", line 7, in run\n'
)


@pytest.mark.parametrize(
    "item",
    [
        span(error=f"RuntimeError: {THEIRS}"),
        span({"exception.stacktrace": f"{OWN}RuntimeError: {THEIRS}"}),
        span({"exception.stacktrace": f"Error: {THEIRS}    at run (/srv/app.js:1:2)"}),
        log(f"The tool failed\n{THEIRS}", severity_number=17),
        log(
            f"User prompt: why?\n{THEIRS}    at oncology.Billing.run(Chemotherapy.java:7)", severity_number=9
        ),
    ],
)
def test_a_quoted_frame_keeps_only_known_words_and_published_code(item):
    left = processed(item).bytes
    assert not re.search(rb"(?i)chemo|oncology|48213", left)
    assert b'site-packages/httpx/_client.py", line 914, in send' in left and b"line 7, in run" in left


@pytest.mark.parametrize(
    "stack",
    [
        f"{OWN}KeyError: 1\n\nThe above exception was the direct cause of the following exception:\n\n{OWN}",
        f"Exception: KeyError(1){OWN}KeyError: 1",
        f'concurrent.futures.process._RemoteTraceback:\n"""\n{OWN}KeyError: 1',
        "FileNotFoundError: no file\n    at run (/srv/zuvex/app.js:1:2)",
        f"Error: {THEIRS}    at run (/srv/zuvex/app.js:1:2)",
        f"Error: no\n    at run (/srv/zuvex/app.js:1:2)\nCaused by: {THEIRS}",
    ],
)
def test_a_stack_keeps_its_own_frames(stack):
    assert processed(span({"exception.stacktrace": stack})).bytes.count(b"/srv/zuvex/") == stack.count(
        "zuvex"
    )


@pytest.mark.parametrize(
    ("statement", "left"),
    [
        ("Show chemotherapy invoices", "Show ?"),
        *((each, each) for each in ("Select name from users", "Exec dbo.GetOrders @id", "Begin transaction")),
    ],
)
def test_a_sentence_is_no_statement(statement, left):
    item = span({"db.statement": statement})
    assert processed(item).of(item)["db.statement"] == left


def test_an_outline_that_is_reused_for_another_number_is_that_numbers_own():
    chance, words = random.Random(1), Words()
    parts = re.findall(r"\S+", "row failed port line timeout of tokens ms limit code gpt for : = ( ) ' error")
    outlines = ByShape(lambda text, is_routine: outline(text, words, is_routine), " ")
    for _ in range(3000):
        numbers = [str(chance.randrange(10 ** chance.randrange(1, 9))) for _ in range(8)]
        text, is_routine = " ".join(chance.choices(parts + numbers, k=5)), chance.random() < 0.5
        assert outlines.of(text, is_routine) == outline(text, words, is_routine)


def test_a_url_that_is_reused_for_another_number_is_that_numbers_own():
    chance, words = random.Random(1), Words(["1099"])
    parts = [
        "1099",
        "api",
        "users",
        "v2",
        "gpt-4o",
        "page",
        "{id}",
        "2024",
        "1111",
        "http:/",
        "a.example:8080",
        "x@",
    ]
    routes = [(), ("/api/{id}",), ("/2024/{id}",), ("/1111/{id}", "/{a}/{b}/page")]
    urls = ByShape(lambda url, templates: clean_url(url, words, templates), "/=&?", ["1099"])
    for _ in range(20_000):
        numbers = [str(chance.randrange(10 ** chance.randrange(1, 9))) for _ in range(4)]
        pieces = chance.choices(parts + numbers, k=chance.randrange(1, 5))
        url, templates = "".join(chance.choice("////=&?#") + each for each in pieces), chance.choice(routes)
        url = chance.choice([url, url[1:], f"https:/{url}"])
        assert urls.of(url, templates) == clean_url(url, words, templates)


def test_langfuse_can_link_a_call_to_its_prompt_without_the_prompts_text():
    key = "ai.telemetry.metadata.langfusePrompt"
    prompt = {"name": "movie-critic", "version": 3, "isFallback": False, "prompt": "You advise Jane"}
    sent = span({key: json.dumps(prompt)})
    assert json.loads(processed(sent).of(sent)[key]) == prompt | {"prompt": "<REDACTED>"}
    assert "critic" not in processed(sent, redaction={"fields": {key: "redact"}}).of(sent)[key]
