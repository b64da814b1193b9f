"""The shipped deployment files, read for tests."""

import json
import re
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
PROMETHEUS = ROOT / "deploy/prometheus"


def documents(path):
    return list(yaml.safe_load_all((ROOT / path).read_text()))


def rules():
    files = sorted((PROMETHEUS / "rules").glob("*.yaml"))
    return [rule for path in files for group in documents(path)[0]["groups"] for rule in group["rules"]]


def dashboard_queries():
    dashboard = json.loads((ROOT / "deploy/grafana/dashboards/collector-svc.json").read_text())
    return [target["expr"] for panel in dashboard["panels"] for target in panel.get("targets", [])]


def runbook_queries():
    blocks = re.findall(r"```promql\n(.*?)```", (ROOT / "docs/runbooks.md").read_text(), re.S)
    return [line for block in blocks for line in block.splitlines() if line and not line.startswith("#")]
