"""Debian's Prometheus, scraping one service with the shipped rules."""

from contextlib import contextmanager
from urllib.parse import urlencode

import yaml

from tests.deploy.files import PROMETHEUS
from tests.interop.programs import PROMTOOL, fetch, free_port, serving
from tests.support.waiting import wait_until


@contextmanager
def prometheus(service, directory):
    """Yields a function that asks its API."""
    port = free_port()
    config = yaml.safe_load((PROMETHEUS / "prometheus.yaml").read_text())
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["rule_files"] = [str(PROMETHEUS / pattern) for pattern in config["rule_files"]]
    config["scrape_configs"][0]["static_configs"] = [{"targets": [f"127.0.0.1:{service.ports['health']}"]}]
    (directory / "prometheus.yaml").write_text(yaml.safe_dump(config))
    options = [
        "--config.file=prometheus.yaml",
        "--storage.tsdb.path=data",
        f"--web.listen-address=127.0.0.1:{port}",
    ]

    def get(path, **parameters):
        return fetch(f"http://127.0.0.1:{port}/api/v1/{path}?{urlencode(parameters)}")["data"]

    with serving([PROMTOOL.with_name("prometheus"), *options], port, directory):
        wait_until(lambda: "ready to receive" in (directory / f"{port}.log").read_text(), "Prometheus")
        wait_until(lambda: get("query", query="up == 1")["result"], "a scrape")
        yield get


def firing(ask):
    return {
        alert["labels"]["alertname"]: alert for alert in ask("alerts")["alerts"] if alert["state"] == "firing"
    }
