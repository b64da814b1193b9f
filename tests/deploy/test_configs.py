"""Every shipped config. Those that name a vendor are loaded, and never contacted."""

import re
import tomllib

import pytest
from pydantic import TypeAdapter

from collector_svc.config.description import check_and_describe
from collector_svc.config.loading import load_config
from collector_svc.otlp.signals import Signal
from collector_svc.settings.types import Size
from tests.deploy.files import ROOT, documents
from tests.support.offline import Processed
from tests.support.spans import attributes, chat, request

CONFIGS = sorted(
    path.relative_to(ROOT)
    for path in [*ROOT.glob("config/*.yaml"), *ROOT.glob("deploy/**/collector.yaml")]
    if "helm" not in path.parts
)


def load(path, monkeypatch):
    """With each variable that has no default set to something, and each other unset."""
    for name, default in re.findall(r"\$\{env:(\w+)(:-)?", (ROOT / path).read_text()):
        monkeypatch.setenv(name, "https://example.com" if name.endswith("_URL") else "credential")
        if default:
            monkeypatch.delenv(name)
    return load_config(ROOT / path)


@pytest.mark.parametrize("path", CONFIGS, ids=str)
def test_it_passes_validate_without_showing_a_credential(path, monkeypatch):
    summary = "\n".join(check_and_describe(load(path, monkeypatch)))
    assert "exporter " in summary
    assert "credential" not in summary


@pytest.mark.parametrize(
    ("name", "url", "header"),
    [
        ("langfuse", "https://example.com/api/public/otel/v1/traces", "authorization"),
        ("langsmith", "https://api.smith.langchain.com/otel/v1/traces", "x-api-key"),
        ("weave", "https://trace.wandb.ai/otel/v1/traces", "wandb-api-key"),
        ("datadog", "https://otlp.datadoghq.com/v1/traces", "dd-api-key"),
    ],
)
def test_a_vendors_example_has_its_documented_url(name, url, header, monkeypatch):
    (exporter,) = load(f"config/{name}.yaml", monkeypatch).exporters.values()
    assert (exporter.url_for(Signal.TRACES), exporter.signals) == (url, ["traces"])
    assert header in exporter.plain_headers()


def test_weave_can_still_read_the_project_after_redaction():
    routing = {"wandb.entity": "team", "wandb.project": "shop"}
    processors = documents("config/weave.yaml")[0]["processors"]
    (sent,) = Processed([request(chat(), resource=routing)], {"processors": processors}).requests
    assert routing.items() <= attributes(sent.resource_spans[0].resource).items()


@pytest.mark.parametrize(("name", "text"), [("apm", "<REDACTED>"), ("phoenix", "Write to <EMAIL_ADDRESS>")])
def test_of_two_backends_only_one_gets_text(name, text):
    config = documents("config/two-backends.yaml")[0]
    config["exporters"] = {
        "otlp_http": config["exporters"][f"otlp_http/{name}"] | {"endpoint": "https://example.com"}
    }
    call = chat({"input.value": "Write to jane.doe@example.com"})
    assert Processed([request(call)], config).of(call)["input.value"] == text


def assert_room_for_the_config(workload, container, service):
    if claims := workload.get("volumeClaimTemplates"):
        disk = claims[0]["spec"]["resources"]["requests"]["storage"]
    else:
        disk = workload["template"]["spec"]["volumes"][1]["emptyDir"]["sizeLimit"]
    size = TypeAdapter(Size).validate_python
    assert size(disk) > service.limits.disk
    assert size(container["resources"]["limits"]["memory"]) > service.limits.memory
    assert service.state_dir.is_relative_to(container["volumeMounts"][1]["mountPath"])
    assert container["startupProbe"]["httpGet"] == {"path": "/healthz", "port": service.metrics.endpoint.port}
    assert not service.metrics.endpoint.is_loopback  # the kubelet comes from outside the pod
    assert "readinessProbe" not in container


@pytest.mark.parametrize("config", ["sidecar", "ledger"])
def test_a_sidecar_has_room_for_what_its_config_allows(config, monkeypatch):
    (patch,) = documents("deploy/kubernetes/sidecar/sidecar.yaml")
    (container,) = patch["spec"]["template"]["spec"]["initContainers"]
    service = load(f"deploy/kubernetes/{config}/collector.yaml", monkeypatch).service
    assert_room_for_the_config(patch["spec"], container, service)


def test_a_cron_job_gets_the_same_sidecar():
    (usual,), (deeper,) = (
        documents(f"deploy/kubernetes/sidecar/sidecar{each}.yaml") for each in ("", "-in-cronjob")
    )
    assert deeper["spec"]["jobTemplate"]["spec"] == usual["spec"]


def test_the_chart_has_the_packages_version():
    (chart,) = documents("deploy/helm/collector-svc/Chart.yaml")
    assert chart["appVersion"] == tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
