"""Ordinary sentences and ids, which no detector would flag, are planted in every place where they can sit."""

# ruff: noqa: SIM905
import json
import logging
import random
import re
import string
from urllib.parse import quote, quote_plus

import pytest
from google.protobuf.descriptor import FieldDescriptor

from collector_svc.genai.tags import Tag
from collector_svc.inspect.offline import Offline
from collector_svc.otlp.fragments import split_request
from collector_svc.pii.masker import Masker
from collector_svc.pii.settings import DetectionSettings
from collector_svc.redaction.schema import built_in
from collector_svc.redaction.wording.words import Words
from tests.support.offline import config_from
from tests.support.service import signal_of
from tests.support.spans import any_value, chat, log, pairs, request, span

WHO = "i|my sister|she|the landlord|our neighbour|a nurse|the older boy|someone at work|they".split("|")
DID = "is hiding|was arrested over|cannot afford|lied about|has relapsed after|keeps crying about|will report".split(
    "|"
)
WHAT = "the abortion|an unpaid mortgage|a second overdose|his gambling debts|the biopsy results|that affair".split(
    "|"
)
WHEN = "|again|since last winter|and nobody knows|before the wedding|, which is bad".split("|")

IN_TEXT = [
    lambda text: text,
    lambda text: text.capitalize() + ".",
    lambda text: f"ValueError: could not handle: {text}",
    lambda text: f"request failed for '{text}' (status 400)",
    lambda text: f"Error code: 400 - { {'error': dict.fromkeys(['message', 'param', 'type'], text)} }",
    lambda text: json.dumps({"message": text, text: [text]}),
    lambda text: f"https://example.com/a/{quote(text)}/b?{quote(text)}={quote_plus(text)}#{quote(text)}",
    lambda text: f"GET /search/{quote_plus(text)}",
    lambda text: f"INSERT INTO notes VALUES ('{text}') -- {text}",
]
CONTAINERS = [lambda v: v, lambda v: v, lambda v: [v], lambda v: {"k": {"message": v}}, lambda v: {str(v): 1}]
# These hold ids and versions by their nature, so only sentences are planted there.
HOLD_IDS = (Tag.CHECKED, Tag.ID, Tag.SETTING, Tag.HOST, Tag.NUMBER)
FIELDS_THAT_HOLD_IDS = ("version", "schema_url", "severity_text", "type")
WORDS = Words()


class Planter:
    def __init__(self, seed):
        self.rng, self.sentences, self.ids = random.Random(seed), set(), set()

    def sentence(self):
        text = " ".join(map(self.rng.choice, (WHO, DID, WHAT, WHEN))).strip().replace(" ,", ",")
        self.sentences.add(text)
        return text

    def id(self):
        rng = self.rng
        letters = "".join(rng.choices(string.ascii_lowercase, k=7))
        made = rng.choice(
            [
                rng.randrange(10**7, 10**8),
                f"{rng.randrange(10**7, 10**8)}",
                f"{letters}{rng.randrange(10, 99)}",
                f"{rng.getrandbits(60) | 1:016x}",
                "".join(rng.choice(each) for _ in range(5) for each in ("ABCDEFGH", "23456789", "abcdefgh")),
            ]
        )
        self.ids.add(str(made))
        return made

    def text(self, ids=True):
        if ids and self.rng.random() < 0.4:
            return (
                self.rng.choice(IN_TEXT)(str(self.id())) if self.rng.random() < 0.7 else f"user_{self.id()}"
            )
        return self.rng.choice(IN_TEXT)(self.sentence())

    def value(self, ids=True):
        return self.rng.choice(CONTAINERS)(self.id() if ids and self.rng.random() < 0.3 else self.text(ids))

    def fill(self, message):
        """Every text field of the protocol gets a value, found by walking its descriptors."""
        for field in message.DESCRIPTOR.fields:
            value = getattr(message, field.name)
            if field.name == "attributes":
                value.extend(pairs({self.text(): 1, f"app.{self.text()}.count": 1, "app.note": self.value()}))
            elif field.name == "body":
                value.CopyFrom(any_value(self.value()))
            elif field.message_type:
                if field.is_repeated and not value:
                    value.add()
                for child in value if field.is_repeated else [value]:
                    self.fill(child)
            elif field.type == FieldDescriptor.TYPE_STRING:
                holds_ids = (
                    field.name in FIELDS_THAT_HOLD_IDS or message.DESCRIPTOR.name == "InstrumentationScope"
                )
                text = ("vendor=" if field.name == "trace_state" else "") + self.text(ids=not holds_ids)
                value.append(text) if field.is_repeated else setattr(message, field.name, text)

    def found_in(self, output):
        text = re.sub(r"%20|\+", " ", output.lower())
        shown = re.findall(r"[a-z]+", text)
        tokens = " ".join(set(re.findall(r"[a-z0-9]{8,}", text)))  # far less to search for each id
        planted = [re.findall(r"[a-z]+", sentence) for sentence in self.sentences]
        triples = {each for words in planted for each in zip(words, words[1:], words[2:], strict=False)}
        unknown = {word for words in planted for word in words if len(word) > 3 and not WORDS.knows(word)}
        return [
            *(each for each in self.ids if each.lower() in tokens),
            *unknown.intersection(shown),
            *triples.intersection(zip(shown, shown[1:], shown[2:], strict=False)),
        ]


def every_output(requests, caplog):
    """What an exporter gets, as text, with the summaries, the metric labels and the log."""
    caplog.set_level(logging.DEBUG)
    with Offline(config_from({"exporters": {"archive": {}}}), "archive", summaries=True) as offline:
        batches = list(
            offline.process(split_request(signal_of(each), each.SerializeToString()) for each in requests)
        )
    assert {batch.payload for batch in batches} >= {"traces", "runs"}
    assert offline.registry.total("collector_redactions_total", entity="DETECTOR_FAILURE") == 0
    labels = [sample.labels for metric in offline.registry.collect() for sample in metric.samples]
    return "\n".join([*(batch.json_lines().decode() for batch in batches), repr(labels), caplog.text])


@pytest.mark.parametrize("seed", range(4))
def test_no_field_of_the_protocol_lets_them_out(seed, caplog):
    planter = Planter(seed)
    requests = [request(make()) for make in (span, chat, log) for _ in range(15)]
    for each in requests:
        planter.fill(each)
    masker = Masker(DetectionSettings())
    assert not any(masker.mask_patterns(each).entities for each in planter.sentences | planter.ids)
    assert len(planter.found_in(repr(requests))) > 200
    assert planter.found_in(every_output(requests, caplog)) == []


@pytest.mark.parametrize("seed", range(4))
def test_no_built_in_key_lets_them_out(seed, caplog):
    planter = Planter(seed)
    rules = [rule for rule in built_in().rules.rules if ":" not in rule.pattern]
    spans = [
        make({rule.pattern.replace("*", "0"): planter.value(ids=rule.tag not in HOLD_IDS)})
        for rule in rules
        for make in (span, chat)
    ]
    assert planter.found_in(every_output([request(*spans)], caplog)) == []
