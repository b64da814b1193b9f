"""Fresh personal values, planted in every position and encoding, never leave."""

import json
import random
import re
import string
from urllib.parse import quote, quote_plus

import pytest
from google.protobuf.descriptor import FieldDescriptor

from collector_svc.genai.tags import Tag
from collector_svc.redaction.schema import built_in
from tests.support.offline import Processed
from tests.support.spans import any_value, chat, log, pairs, request, span

POLICIES = {"default": {}, "mask": {"content": "mask", "unknown": "mask"}}
ENCODINGS = [
    lambda value: value,
    lambda value: f"please use {value}, thanks",
    lambda value: json.dumps({"text": f"see\n{value}"}),
    lambda value: json.dumps([{"role": "tool", "content": json.dumps({"result": f"see\t{value}"})}]),
    lambda value: json.dumps({"text": f"see\n{value} and then a good deal more"})[:-12],
    lambda value: repr({"text": f"it's\n{value}"}),
    lambda value: json.dumps(value).replace("@", "\\u0040").replace("1", "\\u0031"),
    lambda value: f"https://example.com/a/{quote(value, safe='')}/b",
    lambda value: f"https://example.com/a?x={quote_plus(value)}&y=1",
]
CONTAINERS = [
    lambda text: text,
    lambda text: text.encode(),
    lambda text: ["x", text],
    lambda text: [{"k": {"content": text}}],
    lambda text: {text: 1},
]


def fresh(rng):
    """A value, and the part of it that must not be found however it was encoded."""
    word = "".join(rng.choices(string.ascii_lowercase, k=9))
    digits = "4" + "".join(rng.choices(string.digits, k=14))
    card = digits + str(-sum(sum(divmod(int(d) * (2 - i % 2), 10)) for i, d in enumerate(digits)) % 10)
    account = "".join(rng.choices(string.digits, k=18))
    key = "".join(rng.choices(string.ascii_letters, k=39)) + "7"
    return rng.choice(
        [
            (f"{word}.q@example.org", word),
            (card, card[4:]),
            (" ".join(re.findall("....", card)), card[4:]),
            (f"DE{98 - int(account + '131400') % 97:02}{account}", account[4:]),
            (f"+44 7911 1{digits[-5:]}", f"79111{digits[-5:]}"),
            (f"sk-proj-{key}", key[5:30]),
        ]
    )


def leaked(planted, output):
    text = re.sub(r"\\+u0031", "1", output.decode("latin-1"))
    squeezed = re.sub(r"%20|[ +]", "", text)
    tokens = " ".join(set(re.findall(r"[A-Za-z0-9]{9,}", squeezed)))  # far less to search for each mark
    return [where for mark, where in planted if mark in tokens]


def fill(message, plant):
    """Every text field of the protocol gets a value, found by walking its descriptors."""
    for field in message.DESCRIPTOR.fields:
        value = getattr(message, field.name)
        if field.name == "attributes":
            value.extend(pairs({plant("key"): 1, "app.note": plant(field.full_name, nested=True)}))
        elif field.name == "body":
            value.CopyFrom(any_value(plant("body", nested=True)))
        elif field.message_type:
            if field.is_repeated and not value:
                value.add()
            for child in value if field.is_repeated else [value]:
                fill(child, plant)
        elif field.type == FieldDescriptor.TYPE_STRING:
            text = ("vendor=" if field.name == "trace_state" else "") + plant(field.full_name)
            value.append(text) if field.is_repeated else setattr(message, field.name, text)


@pytest.fixture(params=range(3))
def plant(request):
    rng = random.Random(request.param)

    def plant(where, nested=False):
        value, mark = fresh(rng)
        text = rng.choice(ENCODINGS)(value)
        planted = rng.choice(CONTAINERS)(text) if nested else text
        plant.all.append((mark, (where, planted)))
        return planted

    plant.all, plant.rng = [], rng
    return plant


@pytest.mark.parametrize("policy", POLICIES.values(), ids=POLICIES)
def test_no_position_lets_a_value_out(plant, policy):
    requests = [request(make()) for make in (span, chat, log) for _ in range(12)]
    for each in requests:
        fill(each, plant)
    assert len(leaked(plant.all, b"".join(each.SerializeToString() for each in requests))) == len(plant.all)
    result = Processed(requests, {"processors": {"redaction": policy}})
    assert (len(result.spans), len(result.logs)) == (24, 12)
    assert leaked(plant.all, result.bytes) == []
    assert leaked(plant.all, repr(list(result.registry.collect())).encode()) == []


@pytest.mark.parametrize("policy", POLICIES.values(), ids=POLICIES)
def test_no_built_in_key_lets_a_value_out(plant, policy):
    keys = [rule.pattern.replace("*", "0") for rule in built_in().rules.rules if ":" not in rule.pattern]
    # No two values are alike, so one that is hidden does not hide another in its span.
    plant.rng.shuffle(keys)
    groups = [keys[at : at + 8] for at in range(0, len(keys), 8)]
    spans = [make({key: plant(key, nested=True) for key in each}) for each in groups for make in (span, chat)]
    result = Processed([request(*spans)], {"processors": {"redaction": policy}})
    assert len(result.spans) == len(spans)
    assert leaked(plant.all, result.bytes + repr(list(result.registry.collect())).encode()) == []


def test_a_prompt_that_no_detector_would_flag_stays_in_by_default():
    prompt = "my landlord is evicting me"
    keys = [
        rule.pattern.replace("*", "0")
        for rule in built_in().rules.rules
        if rule.tag in (Tag.CONTENT, Tag.MESSAGES, Tag.TOOLS, Tag.BAG, Tag.ERROR_TEXT, Tag.STACK)
    ]
    forms = [contain(encode(prompt)) for encode in ENCODINGS for contain in CONTAINERS]
    calls = [chat(dict.fromkeys([*keys, "app.unknown"], form), error=prompt) for form in forms]
    result = Processed([request(*calls), request(*(log(form, of=calls[0]) for form in forms))])
    assert len(result.spans) == len(result.logs) == len(forms)
    assert b"landlord" not in result.bytes
