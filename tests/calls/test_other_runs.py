"""One response is billed once, in any trace."""

import pytest

from collector_svc.pipeline.pipeline import Pipeline
from tests.support.offline import Processed, config_from
from tests.support.service import RunningService
from tests.support.spans import chat, request, span
from tests.support.world import World

ID = {"gen_ai.response.id": "chatcmpl-A1b2C3d4E5f6G7h8"}
ONE = 0.00021


def spend(world):
    return pytest.approx(world.metric("collector_cost_usd_total"))


@pytest.mark.parametrize(
    ("given", "second", "calls"),
    [
        (ID, (1000, 100), 1),
        ({"gen_ai.response.id": "chatcmpl-17"}, (1000, 100), 2),
        ({}, (1000, 100), 2),
        ({"gen_ai.response.id": "<REDACTED_UPSTREAM>"}, (1000, 100), 2),
        (ID, (1000, 101), 1),
        (ID, (1000, 500), 2),
        ({"gen_ai.response.id": "chatcmpl-1790000000"}, (1000, 100), 2),
        ({"output.value": '{"id": "0b1c2d3e-4f5a-6b7c-8d9e-0f1a2b3c4d5e"}'}, (1000, 100), 1),
        ({"output.value": '{"candidates": [], "responseId": "mH9PaKqXLpbY1dkP"}'}, (1000, 100), 1),
    ],
)
def test_only_a_long_id_with_the_same_output_shows_two_calls_to_be_one(given, second, calls):
    result = Processed([request(chat(given), chat(given, tokens=second))])
    assert result.metric("collector_tokens_total", token_type="input") == 1000 * calls
    assert sum("gen_ai.usage.cost" in result.of(each) for each in result.spans) == calls
    assert Processed(result.sent_on).metric("collector_cost_usd_total") == result.metric(
        "collector_cost_usd_total"
    )


def test_it_is_remembered_over_a_restart_and_forgotten_after_the_window(tmp_path):
    world = World(tmp_path, config_from({}))
    for pause, calls in ((60, 1), (60, 1), (2 * 86400, 1), (60, 2)):
        world.send(chat(ID))
        world.wait(60)
        assert spend(world) == calls * ONE
        world.wait(pause)
        world.restart()


@pytest.mark.parametrize("order", [1, -1])
def test_an_sdks_span_in_a_trace_of_its_own_is_known_to_another_worker(tmp_path, order):
    world, root = World(tmp_path, config_from({})), span()
    for sent in [request(root, chat(parent=root)), request(chat(ID), scope="sdk")][::order]:
        world.core.pipeline = Pipeline(world.config.pipeline_config())
        world.accept(sent)
        world.wait(60)
    assert spend(world) == ONE


def test_a_fuller_record_of_what_another_run_was_billed_for_is_marked():
    first, second = chat(ID), chat(ID, tokens=(1020, 100))
    result = Processed([request(first), request(second)])
    assert (result.of(second)["collector.cost.skipped"], result.of(second)["collector.cost.unpriced"]) == (
        "other_run",
        "counts_differ",
    )


def test_two_workers_bill_each_response_once(tmp_path):
    config = {"exporters": {"file": {"path": str(tmp_path / "out.jsonl")}}, "service": {"workers": 2}}
    service = RunningService(tmp_path, config).start()
    try:
        service.send(request(*(chat({"gen_ai.response.id": f"chatcmpl-x{n % 20:016}"}) for n in range(200))))
        service.wait_until_drained()
        assert service.metric("collector_cost_usd_total") == pytest.approx(20 * ONE)
    finally:
        service.kill()
