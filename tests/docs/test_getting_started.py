"""Follows the getting-started page, with its own configs and the sample application."""

import os
import subprocess
import sys

import yaml

from tests.docs.test_manual import ROOT, blocks
from tests.support.service import cli
from tests.support.waiting import wait_until

TAG, ROUTE, SAMPLE = map(yaml.safe_load, blocks(ROOT / "docs/getting-started.md", "yaml"))


def test_a_newcomer_tags_routes_and_finds_a_dropped_trace(start_service):
    service = start_service(**TAG, **ROUTE)
    environment = os.environ | {"OTEL_EXPORTER_OTLP_ENDPOINT": service.url()}

    def send(tenant):
        command = [sys.executable, ROOT / "examples/shop.py", tenant]
        return subprocess.check_output(command, env=environment, text=True).strip()

    def written(name):
        return (service.config_path.parent / name).read_text()

    acme, globex = send("acme"), send("globex")
    service.wait_until_drained()
    assert acme in written("acme.jsonl") and acme not in written("others.jsonl")
    assert globex in written("others.jsonl") and globex not in written("acme.jsonl")
    assert '"pro"' in written("acme.jsonl")
    assert not any(hidden in written("acme.jsonl") for hidden in ("acme", "Jane", "jane@"))

    SAMPLE["processors"]["sampling"]["probability"] = 0  # the page's 1% could keep the run
    assert service.reload(SAMPLE)
    dropped = send("acme")
    wait_until(
        lambda: (
            "dropped, by the rule probability" in cli("explain", dropped, "-c", service.config_path).stdout
        ),
        "the run to be dropped",
    )
