import tomllib
from pathlib import Path

import yaml

from tests.support.plugins import environment_with
from tests.support.spans import attributes, request, span

EXAMPLE = Path(__file__).parents[2] / "examples" / "tenant_tier"


def test_the_example_processor_is_found_by_its_entry_point(start_service, backend, tmp_path):
    points = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]["entry-points"][
        "collector_svc.processors"
    ]
    config = yaml.safe_load((EXAMPLE / "collector.yaml").read_text())
    service = start_service(
        environment_with(tmp_path / "site", points, EXAMPLE), exporters=backend.exporter(), **config
    )
    service.send(request(span({"app.tenant": "acme"}), span({"app.tenant": "other"})))
    assert [attributes(each)["app.tier"] for each in backend.wait_for_spans(2)] == ["premium", "standard"]
    assert "invariants, tenant_tier, sampling" in service.log


def test_a_span_that_breaks_a_processor_or_a_worker_stops_nothing_and_never_leaves_raw(
    start_service, backend, tmp_path
):
    env = environment_with(tmp_path / "site", {"faulty": "faulty_processor:Faulty"}, Path(__file__).parent)
    service = start_service(env, processors={"faulty": {}}, exporters=backend.exporter())
    names = ["fine", "raises", "kills_worker", "kills_redaction"]
    service.send(request(*(span({"gen_ai.prompt": "private words"}, name=name) for name in names)))
    service.wait_until_drained()
    left = {each.name: attributes(each) for each in backend.spans}
    assert {name: each["collector.sampling.rule"] for name, each in left.items()} == {
        "fine": "first_per_deployment",
        "raises": "processor_failure",
        "kills_worker": "processor_failure",
    }
    assert {each["gen_ai.prompt"] for each in left.values()} == {"<REDACTED>"}
    assert service.metric("collector_spans_dropped_total", reason="crashes_worker") == 1
    assert service.metric("collector_processor_failures_total", processor="faulty") == 1
    assert "ValueError" in service.log and "private" not in service.log
