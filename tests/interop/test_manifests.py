"""Compose and Kubernetes files through their own tools, as far as these go without an engine or a cluster."""

import json
import shutil

import pytest
import yaml

from tests.deploy.files import ROOT
from tests.interop.programs import TOOLS, run


def built(name):
    return run(TOOLS / "kustomize", "build", ROOT / "deploy/kubernetes" / name)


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


@pytest.mark.parametrize("name", ["sidecar-example", "gateway", "ledger"])
def test_manifests_fit_the_kubernetes_schemas(name, tmp_path):
    text = built(name)
    (tmp_path / "all.yaml").write_text(text)
    report = run(TOOLS / "schemas/bin/kubernetes-validate", "--strict", tmp_path / "all.yaml")
    assert report.count("passed for resource") == len(list(yaml.safe_load_all(text))), report


def test_the_component_gives_a_deployment_and_a_job_the_sidecar():
    resources = {each["kind"]: each for each in yaml.safe_load_all(built("sidecar-example"))}
    for kind in ("Deployment", "Job"):
        pod = resources[kind]["spec"]["template"]["spec"]
        assert [each["name"] for each in pod["containers"]] == ["agent"]
        assert [(each["name"], each["restartPolicy"]) for each in pod["initContainers"]] == [
            ("collector-svc", "Always")
        ]
        assert pod["volumes"][0]["configMap"]["name"] == resources["ConfigMap"]["metadata"]["name"]


def test_an_application_with_its_own_metrics_port_and_its_sidecar_are_both_scraped(tmp_path):
    shutil.copytree(ROOT / "deploy/kubernetes", tmp_path, dirs_exist_ok=True)
    path = tmp_path / "sidecar-example/deployment.yaml"
    deployment, own = (
        yaml.safe_load(path.read_text()),
        {"prometheus.io/scrape": "true", "prometheus.io/port": "8080"},
    )
    deployment["spec"]["template"]["metadata"]["annotations"] = own
    path.write_text(yaml.safe_dump(deployment))
    resources = {
        each["kind"]: each for each in yaml.safe_load_all(run(TOOLS / "kustomize", "build", path.parent))
    }
    assert resources["Deployment"]["spec"]["template"]["metadata"]["annotations"] == own
    service = resources["Service"]
    assert service["metadata"]["annotations"] == own | {"prometheus.io/port": "9464"}
    for kind in ("Deployment", "Job"):
        assert (
            service["spec"]["selector"].items()
            <= resources[kind]["spec"]["template"]["metadata"]["labels"].items()
        )
