"""A processor from another package can annotate a run, and can do nothing else to it."""

import copy
from typing import ClassVar

import pytest

from collector_svc.genai.run import Span
from collector_svc.metrics.meter import Family, Meter
from collector_svc.pipeline import config
from collector_svc.settings.types import Section
from tests.support.offline import Processed
from tests.support.spans import chat, request, span

COUNTER = Family("app_runs_total", "counter", "Runs.", ("tier",))
GAUGE = Family("app_level", "gauge", "A level.")


@pytest.fixture
def with_plugin(monkeypatch):
    def run(action, *spans, pipeline=None, **processors):
        class Plugin:
            Settings = Section
            after: ClassVar = ()

            def __init__(self, settings):
                self.process = action

        monkeypatch.setattr(
            "collector_svc.config.loading.processor_type", lambda name: config.BUILT_IN.get(name, Plugin)
        )
        sections = {"plugin": {}, "redaction": {"fields": {"app.*": "retain"}}} | processors
        result = Processed([request(*spans)], {"processors": sections, "service": {"pipeline": pipeline}})
        result.failures = result.metric("collector_processor_failures_total", processor="plugin")
        return result

    return run


def a_run(**fields):
    root = span({"app.tenant": "acme"}, **fields)
    return root, chat(parent=root)


def test_a_plugin_reads_the_run_and_writes_annotations(with_plugin):
    def annotate(run):
        run.head.added["app.cost"] = run.totals.cost
        run.head.added |= {"app.models": run.totals.models, "app.tenant": None}
        for each in sorted(run.spans, key=lambda each: each.name):
            each.added["app.is_head"] = each is run.head and "app.tenant" in each.attributes
        run.meter.add(COUNTER, ("gold",))

    root, call = a_run()
    result = with_plugin(annotate, root, call)
    left = {key: value for key, value in result.of(root).items() if key.startswith("app.")}
    assert left == {"app.cost": 0.00021, "app.models": ["gpt-4o-mini"], "app.is_head": True}
    assert (result.of(call)["app.is_head"], result.metric("app_runs_total", tier="gold")) == (False, 1)


def test_a_name_that_a_plugin_tries_to_replace_is_still_checked(with_plugin):
    def rename(run):
        run.head.name = "harmless"

    root, call = a_run(name="notify ada@example.org")
    result = with_plugin(rename, root, call)
    assert (result.span(root).name, result.failures) == ("notify <EMAIL_ADDRESS>", 1)


def test_nothing_that_a_plugin_did_before_it_raised_leaves(with_plugin):
    def half_done(run):
        run.head.added["app.half"] = "done"
        run.spans[1].added.clear()
        run.meter.add(COUNTER, ("gold",))
        raise ValueError

    root, call = a_run()
    result = with_plugin(half_done, root, call, sampling={"probability": 0, "first_per_deployment": 0})
    assert b"app.half" not in result.bytes and result.metric("app_runs_total") == 0
    assert result.of(root)["collector.sampling.rule"] == "processor_failure"
    assert result.of(call)["gen_ai.usage.cost"] == result.metric("collector_cost_usd_total") == 0.00021


MISTAKES = {
    "removes a span": lambda run: run.spans.pop(),
    "replaces the spans": lambda run: setattr(run, "spans", []),
    "changes a total": lambda run: setattr(run.totals, "cost", 9),
    "changes a list in the totals": lambda run: run.totals.violations.append("mine"),
    "changes a count": lambda run: setattr(run.spans[1].facts.usage, "input", 0),
    "changes the verdict": lambda run: setattr(run, "verdict", None),
    "changes what spans share": lambda run: run.head.attributes.shape.positions.clear(),
    "sets a gauge": lambda run: [run.meter.add(GAUGE, (), 5) for _ in range(3)],
    "uses an integer label": lambda run: run.meter.add(COUNTER, (5,)),
    "leaves a label out": lambda run: run.meter.add(COUNTER),
    "adds to one of our metrics": lambda run: run.meter.add(
        Family("collector_cost_usd_total", "counter", "")
    ),
    "writes an object": lambda run: run.head.added.update(thing=object()),
    "writes under a number": lambda run: run.head.added.update({5: "five"}),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_is_an_error_for_the_plugin_alone(with_plugin, mistake, caplog):
    spans = a_run()
    result, untouched = with_plugin(MISTAKES[mistake], *spans), with_plugin(lambda run: 1 / 0, *spans)
    assert (result.failures, result.bytes) == (1, untouched.bytes)
    assert result.metric("app_level") == result.metric("app_runs_total") == 0
    assert result.metric("collector_cost_usd_total") == 0.00021
    assert "The plugin processor failed: " in caplog.text


def test_before_cost_the_counts_are_right_and_the_cost_is_an_error(with_plugin, caplog):
    def count(run):
        run.head.added["app.counts"] = [run.totals.spans, run.totals.model_calls, run.totals.input_tokens]

    root, call = a_run()
    assert with_plugin(count, root, call, pipeline=["plugin", "cost"]).of(root)["app.counts"] == [2, 1, 1000]
    assert with_plugin(lambda run: run.totals.cost, root, call, pipeline=["plugin", "cost"]).failures == 1
    assert "list it after cost in service.pipeline" in caplog.text


def test_a_plugin_cannot_reach_another_run_through_what_was_added(with_plugin):
    def extend(run):
        run.head.added["gen_ai.response.finish_reasons"].append("mine")

    calls = [chat({"llm.finish_reason": "stop"}) for _ in range(3)]
    result = with_plugin(extend, *calls)
    assert [result.of(each)["gen_ai.response.finish_reasons"] for each in calls] == [["stop", "mine"]] * 3


def test_a_built_in_processor_that_raises_leaves_nothing_behind(monkeypatch):
    add = Meter.add

    def add_and_then_fail_on_cost(self, family, *rest):
        add(self, family, *rest)
        assert not family.name.startswith("collector_cost_usd")

    monkeypatch.setattr(Meter, "add", add_and_then_fail_on_cost)
    result = Processed([request(*a_run(error="boom"))])
    assert b"gen_ai.usage.cost" not in result.bytes and result.metric("collector_cost_usd_total") == 0
    assert result.metric("collector_errors_total") == result.metric("collector_processor_failures_total") == 1


def test_a_plugin_can_copy_what_it_reads_and_check_its_type(with_plugin):
    def copies(run):
        spans, models = copy.copy(run.spans), copy.deepcopy(run.totals.models)
        models.append(copy.copy(run.totals).name)
        run.head.added["app.read"] = [isinstance(spans.pop(), Span), *models]

    root, call = a_run()
    assert with_plugin(copies, root, call).of(root)["app.read"] == [True, "gpt-4o-mini", "step"]
