import pytest
import yaml

from tests.support.offline import processed
from tests.support.spans import chat

OSS = "openai/gpt-oss-120b"


def priced(provider, model, address=None, **processors):
    given = {"gen_ai.provider.name": provider} | ({"server.address": address} if address else {})
    call = chat(given, model=model, tokens=(1_000, 1_000))
    result = processed(call, **processors)
    return result.of(call), result


@pytest.mark.parametrize(
    ("provider", "model", "address", "served_by", "same_as"),
    [
        ("openai", OSS, "api.groq.com", "groq", ("groq", OSS)),
        ("openai", OSS, "https://api.groq.com/openai/v1", "groq", ("groq", OSS)),
        ("openai", f"groq/{OSS}", "localhost:4000", "groq", ("groq", OSS)),
        ("groq", OSS, "gateway.corp.example", "groq", ("groq", OSS)),
        ("openai", "gpt-4o", "localhost", "openai", ("openai", "gpt-4o")),
        ("openai", "gpt-4o", "shop.openai.azure.com", "azure.ai.openai", ("azure", "gpt-4o")),
        ("openai", "claude-sonnet-4-5", "gateway.corp.example", "openai", ("anthropic", "claude-sonnet-4-5")),
        ("anthropic", "deepseek-chat", "api.deepseek.com", "deepseek", ("deepseek", "deepseek-chat")),
        (
            "openai",
            "gemini-2.5-flash",
            "generativelanguage.googleapis.com",
            "gcp.gen_ai",
            ("gemini", "gemini-2.5-flash"),
        ),
    ],
)
def test_a_call_has_the_price_of_whoever_served_it(provider, model, address, served_by, same_as):
    left, result = priced(provider, model, address)
    assert left["gen_ai.usage.cost"] == priced(*same_as)[0]["gen_ai.usage.cost"] > 0
    assert result.metric("collector_cost_usd_total", provider=served_by) == left["gen_ai.usage.cost"]
    assert "collector.cost.estimated" not in left


@pytest.mark.parametrize(
    ("provider", "model", "address"),
    [
        ("openai", OSS, "10.1.2.3"),
        ("openai", "gpt-oss-20b", "vllm.models.svc"),
        ("openai", "deepseek-r1", "inference.example.com"),
        ("openai", "mistralai/mistral-7b", "localhost"),
        ("openai", "gpt-4o", "http://localhost:11434/v1"),
        ("vllm", OSS, None),
        ("some_host", OSS, None),
    ],
)
def test_an_open_model_on_another_host_has_no_price(provider, model, address):
    assert priced(provider, model, address)[0]["collector.cost.unpriced"] == "unknown_model"


def test_an_open_model_from_nobody_knows_where_has_its_makers_price_as_a_guess():
    assert priced("openai", "deepseek-r1")[0]["collector.cost.estimated"] == "provider_unknown"
    assert "collector.cost.estimated" not in priced("deepseek", "deepseek-r1")[0]


def test_a_price_file_can_name_who_served_or_whom_the_library_names(tmp_path):
    entries = [
        {"match": "llama", "provider": name, "input": rate, "output": 0}
        for name, rate in (("openai", 1), ("self_hosted", 2))
    ]
    (tmp_path / "prices.yaml").write_text(yaml.safe_dump({"models": entries}))
    cost = {"prices": str(tmp_path / "prices.yaml")}
    assert priced("openai", "llama", "localhost", cost=cost)[0]["gen_ai.usage.cost"] == 0.002
    assert priced("openai", "llama", "api.groq.com", cost=cost)[0]["gen_ai.usage.cost"] == 0.001


SONNET = "claude-sonnet-4-5-20250929-v1:0"


@pytest.mark.parametrize(
    ("cut", "whole", "mark"),
    [
        ("nova-pro-v1:0", "us.amazon.nova-pro-v1:0", None),
        ("llama3-3-70b-instruct-v1:0", "us.meta.llama3-3-70b-instruct-v1:0", None),
        ("nova-2-lite-v1:0", "us.amazon.nova-2-lite-v1:0", "region_unpriced"),
        ("amazon.nova-2-lite-v1:0", "us.amazon.nova-2-lite-v1:0", "region_unpriced"),
        ("anthropic.claude-3-haiku-20240307-v1:0", "us.anthropic.claude-3-haiku-20240307-v1:0", None),
        (SONNET, f"eu.anthropic.{SONNET}", "region_unpriced"),
        (f"anthropic.{SONNET}", f"us.anthropic.{SONNET}", "region_unpriced"),
    ],
)
def test_a_bedrock_id_that_was_cut_is_priced_and_marked_if_its_region_matters(cut, whole, mark):
    left, expected = (priced("aws.bedrock", each)[0] for each in (cut, whole))
    assert left["gen_ai.usage.cost"] == expected["gen_ai.usage.cost"] > 0
    assert (left.get("collector.cost.estimated"), expected.get("collector.cost.estimated")) == (mark, None)


@pytest.mark.parametrize("model", ["nova-pro-finetuned", "imported-model/qwen3-32b-v1:0"])
def test_a_model_of_ones_own_on_bedrock_lacks_the_price_of_its_base(model):
    assert priced("aws.bedrock", model)[0]["collector.cost.unpriced"] == "unknown_model"
