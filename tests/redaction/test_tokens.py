"""Values of one token lose a person's name, and nothing else."""

import random
import uuid

import pytest
from genai_prices.data import providers

from tests.support.offline import processed
from tests.support.spans import attributes, span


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
