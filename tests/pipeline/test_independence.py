"""What leaves of a run depends on that run and the policy, and on nothing else that a worker has seen."""

import json
import random
from collections import Counter, defaultdict

import msgspec
import pytest

from collector_svc import cache
from collector_svc.otlp.envelope import read_groups
from collector_svc.otlp.fragments import split_request
from collector_svc.pipeline.pipeline import Pipeline
from collector_svc.pipeline.work import Job, Task
from collector_svc.record.summary import decode_lines
from tests.support.offline import Processed, config_from, processed
from tests.support.service import signal_of
from tests.support.spans import chat, log, request, span, trace_id

NAME = "Maria Brandlhuber"
PROMPT = json.dumps([{"role": "user", "content": f"Hello, my name is {NAME} and my parcel is late."}])
POLICIES = {"redaction": {}, "redaction/mask": {"content": "mask", "fields": {"app.note": "mask"}}}
EXPORTERS = {
    "file/plain": {"path": "plain"},
    "file/masked": {"path": "masked", "redaction": "redaction/mask"},
    "archive": {"redaction": "redaction/mask"},
}
# Few values in many places, so that what is personal in one run is an ordinary word in the next.
VALUES = [
    NAME,
    "Brandlhuber",
    "zx81fan",
    "support",
    "ada@example.org",
    "call_77120a",
    771203,
    PROMPT,
    "no row for zx81fan",
]
KEYS = """user.id session.id gen_ai.agent.name gen_ai.agent.id gen_ai.request.model gen_ai.response.id app.note
    gen_ai.input.messages gen_ai.prompt error.message cart.zx81fan.total gen_ai.usage.zx81fan prompt.version"""


def pipeline_for(exporters=EXPORTERS):
    sampling = {"probability": 0.5, "first_per_deployment": 0}
    config = config_from({"processors": POLICIES | {"sampling": sampling}, "exporters": exporters})
    return Pipeline(config.pipeline_config())


def fragments_of(*requests):
    received = (split_request(signal_of(each), each.SerializeToString()) for each in requests)
    return [msgspec.msgpack.encode(fragment) for each in received for fragment in each.fragments]


def any_run(rng):
    """Its fragments, for a first pass and a late one."""

    def attributes():
        return {key: rng.choice(VALUES) for key in rng.sample(KEYS.split(), rng.randrange(4))}

    def any_span(**fields):
        error = rng.choice([None] * 9 + [str(rng.choice(VALUES))])
        return rng.choice([span, chat])(attributes(), name=str(rng.choice(VALUES)), error=error, **fields)

    root = any_span(trace=rng.randbytes(16))
    first = request(root, any_span(parent=root), resource=attributes())
    record = request(log(rng.choice(VALUES), attributes(), of=root))
    return fragments_of(first, record), fragments_of(request(any_span(parent=root)))


def output_of(pipeline, jobs):
    """By policy, everything that leaves of these jobs' runs, over both passes; and the metrics."""
    left, metrics = defaultdict(Counter), Counter()
    for runs in jobs:
        first = pipeline.process(Job([Task(early) for early, _ in runs], 0.0))
        tasks = [
            Task(late, each.decision, each.history)
            for (_, late), each in zip(runs, first.outcomes, strict=True)
        ]
        for result in (first, pipeline.process(Job(tasks, 0.0))):
            for policy, batch in [(name, each) for name, listed in result.batches.items() for each in listed]:
                if batch.payload == "runs":
                    left[policy].update(batch.data.splitlines())
                else:
                    left[policy].update(
                        (g.resource, g.scope, i) for g in read_groups(batch.data) for i in g.items
                    )
            for reading in result.readings:
                if reading.name in ("collector_tokens_total", "collector_redactions_total"):
                    for labels, (amount,) in reading.series:
                        metrics[reading.name, labels] += amount
    return left, metrics


@pytest.mark.parametrize("seed", range(3))
def test_a_runs_output_is_the_same_on_a_cold_and_a_warm_worker_in_any_order(seed, monkeypatch):
    rng = random.Random(seed)
    runs = [any_run(rng) for _ in range(60)]
    with monkeypatch.context() as patch:
        patch.setattr(cache.Cache, "__missing__", lambda self, key: self._compute(key))
        cold = output_of(pipeline_for(), [[run] for run in runs])
    assert all(b"<IDENTITY>" in repr(items).encode() for items in cold[0].values())
    warm = pipeline_for(dict(rng.sample(list(EXPORTERS.items()), len(EXPORTERS))))
    for size in (60, 7):
        rng.shuffle(runs)
        assert output_of(warm, [runs[start : start + size] for start in range(0, 60, size)]) == cold


@pytest.mark.parametrize("seed", range(3))
def test_a_policys_output_is_the_same_whatever_other_exporters_there_are(seed):
    rng = random.Random(seed)
    runs = [any_run(rng) for _ in range(60)]
    alone, _ = output_of(pipeline_for({"file/plain": {}}), [runs])
    for exporters in (EXPORTERS, dict(reversed(EXPORTERS.items()))):
        assert output_of(pipeline_for(exporters), [runs])[0]["redaction"] == alone["redaction"]


@pytest.mark.parametrize("order", [1, -1])
def test_a_name_that_one_policy_finds_is_masked_under_that_policy_alone(order):
    sent = chat({"gen_ai.input.messages": PROMPT, "gen_ai.agent.id": "Brandlhuber"}, trace=trace_id(1))
    pipeline = pipeline_for(dict(list(EXPORTERS.items())[:2][::order]))
    batches = pipeline.process(Job([Task(fragments_of(request(sent)))], 0.0)).batches
    assert {policy: b"Brandlhuber" in batch.data for policy, (batch,) in batches.items()} == {
        "redaction": True,
        "redaction/mask": False,
    }


def test_a_dropped_runs_summary_hides_a_name_that_an_earlier_run_showed():
    pipeline = pipeline_for({"archive": EXPORTERS["archive"]})

    def version_in_summary(prompt):
        sent = chat(
            {"gen_ai.prompt.version": "Brandlhuber", "gen_ai.input.messages": prompt}, trace=trace_id(0)
        )
        ((batch,),) = pipeline.process(Job([Task(fragments_of(request(sent)))], 0.0)).batches.values()
        (summary,) = decode_lines(batch.data)
        assert not summary.kept
        return summary.calls[0].prompt_version

    assert [version_in_summary(each) for each in (PROMPT, "hello", PROMPT)] == [
        "<PERSON>",
        "Brandlhuber",
        "<PERSON>",
    ]


def test_a_users_id_is_masked_in_the_labels_of_their_own_runs_only():
    result = Processed([request(chat({"user.id": "zxfan"}, model="gpt-zxfan"), chat(model="gpt-zxfan"))])
    tokens = [result.metric("collector_tokens_total", model=each) for each in ("gpt-<IDENTITY>", "gpt-zxfan")]
    assert tokens == [1100, 1100]


def test_a_count_that_equals_a_hidden_value_is_still_written():
    given = {"openinference.span.kind": "LLM", "llm.token_count.prompt": 7, "llm.token_count.completion": 42}
    sent = span(given | {"customer.id": 42})
    assert (
        processed(sent, redaction={"fields": {"customer.id": "hash"}}).of(sent)["gen_ai.usage.output_tokens"]
        == 42
    )


@pytest.mark.parametrize(
    ("hidden", "given", "absent"),
    [
        ("tool", {"kind": "tool.call", "tool": '"secret_project"'}, "gen_ai.tool.name"),
        ("llm.provider", {"llm.provider": "Azure", "llm.model_name": "gpt-4.1"}, "gen_ai.provider.name"),
        ("span:name", {"kind": "tool.call"}, "gen_ai.tool.name"),
        (
            "llm.invocation_parameters",
            {"kind": "llm", "llm.invocation_parameters": '{"model": "m"}'},
            "gen_ai.request.model",
        ),
        ("cost_units", {"kind": "model.invoke", "cost_units": 0.5}, "gen_ai.usage.cost"),
    ],
)
def test_a_standard_key_is_not_filled_from_a_hidden_one_in_any_spelling(hidden, given, absent):
    sent = span(given)
    assert absent in processed(sent).of(sent)
    assert absent not in processed(sent, redaction={"fields": {hidden: "redact"}}).of(sent)


def test_a_known_value_is_masked_even_where_it_looks_like_a_providers_id():
    session = "6f1c2d3e-0a1b-4c2d-8e3f-5a6b7c8d9e0f"
    assert (
        session.encode() not in processed(chat({"session.id": session, "gen_ai.response.id": session})).bytes
    )
