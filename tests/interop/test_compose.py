"""The Compose file through its own tool, as far as that goes without an engine."""

import json

import pytest

from tests.deploy.files import ROOT
from tests.interop.programs import TOOLS, run


def test_compose_publishes_on_loopback_and_mounts_files_that_exist():
    text = run(TOOLS / "docker-compose", "config", "--format=json", cwd=ROOT, env={"COLLECTOR_SECRET": "x"})
    services = json.loads(text)["services"].values()
    assert {port["host_ip"] for each in services for port in each.get("ports", [])} == {"127.0.0.1"}
    mounts = [mount for each in services for mount in each.get("volumes", []) if mount["type"] == "bind"]
    assert mounts
    assert all(mount["read_only"] and (ROOT / mount["source"]).is_dir() for mount in mounts)


def test_compose_will_not_start_without_a_secret():
    with pytest.raises(AssertionError, match="COLLECTOR_SECRET"):
        run(TOOLS / "docker-compose", "config", cwd=ROOT, env={"COLLECTOR_SECRET": ""})
