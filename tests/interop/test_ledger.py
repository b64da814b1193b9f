"""Run summaries through a real Collector, which batches them and writes them again as JSON."""

from contextlib import contextmanager

import pytest
import yaml

from tests.interop.programs import TOOLS, free_port, serving
from tests.support.fleet import Fleet, close_the_month


@pytest.mark.parametrize("encoding", ["proto", "json"])
def test_summaries_survive_a_collector_in_between(tmp_path, encoding):
    @contextmanager
    def collector(centre_port):
        port = free_port()
        pipeline = {"receivers": ["otlp"], "processors": ["batch"], "exporters": ["otlp_http"]}
        exporter = {"endpoint": f"http://127.0.0.1:{centre_port}", "encoding": encoding}
        config = {
            "receivers": {"otlp": {"protocols": {"http": {"endpoint": f"127.0.0.1:{port}"}}}},
            "processors": {"batch": {}},
            "exporters": {"otlp_http": exporter | {"retry_on_failure": {"initial_interval": "200ms"}}},
            "service": {
                "pipelines": {"traces": pipeline, "logs": pipeline.copy()},
                "telemetry": {"metrics": {"level": "none"}},
            },
        }
        (tmp_path / "between.yaml").write_text(yaml.safe_dump(config))
        with serving([TOOLS / "otelcol", "--config=between.yaml"], port, tmp_path):
            yield port

    with Fleet(tmp_path, collector) as fleet:
        close_the_month(fleet.start())
        total = fleet.provider.write_bill(tmp_path / "bill.csv")
        rows = fleet.commands.json("report", "reconcile", tmp_path / "bill.csv", "--tolerance", "0%")
        assert sum(row["recorded"] for row in rows) == pytest.approx(total, abs=1e-9)
        assert fleet.centre.metric("collector_log_records_refused_total") == 0
