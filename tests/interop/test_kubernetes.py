"""The Helm chart and the sidecar's component, on a real API server under the `restricted` level."""

import itertools
import shutil

import pytest
import yaml

from tests.deploy.files import ROOT, documents, rules
from tests.deploy.test_configs import assert_room_for_the_config, load
from tests.interop.cluster import BIN, Namespace, cluster, configs_in, rendered
from tests.interop.programs import TOOLS, run

LEDGER, KAFKA = (
    ["--values", ROOT / f"deploy/helm/values-{name}.yaml"] for name in ("ledger", "kafka-postgres")
)
SHAPES = {
    "gateways": ([], {"gateway", "router"}),
    "ledger": (LEDGER, {"ledger"}),
    "kafka": (KAFKA, {"gateway", "console"}),
    "all in files": (["--set", "ledger.enabled=true,console.enabled=true"], {"gateway", "router", "ledger"}),
    "no routers": (["--set", "router.enabled=false"], {"gateway"}),
}
_numbers = itertools.count()


@pytest.fixture(scope="module")
def kubeconfig(tmp_path_factory):
    with cluster(tmp_path_factory.mktemp("cluster")) as path:
        yield path


@pytest.fixture
def namespace(kubeconfig):
    return Namespace(kubeconfig, f"n{next(_numbers)}")


@pytest.mark.parametrize("shape", SHAPES)
def test_the_charts_pods_are_admitted_and_its_services_find_them(namespace, shape):
    options, parts = SHAPES[shape]
    namespace.install(*options)
    pods = namespace.wait_for_pods(len(parts))
    by_name = {each["metadata"]["labels"]["app.kubernetes.io/name"]: each["spec"] for each in pods}
    assert by_name.keys() == {f"collector-svc-{part}" for part in parts}
    for service in namespace.get("services"):
        pod = by_name[service["spec"]["selector"]["app.kubernetes.io/name"]]
        ports = {port["containerPort"] for each in pod["containers"] for port in each["ports"]}
        assert service["spec"]["ports"][0]["port"] in ports
    maps = {each["metadata"]["name"] for each in namespace.get("configmaps")}
    assert {
        each["configMap"]["name"]
        for pod in by_name.values()
        for each in pod["volumes"]
        if "configMap" in each
    } <= maps


@pytest.mark.parametrize("shape", SHAPES)
def test_the_charts_configs_are_valid_and_their_pods_have_room(shape, tmp_path, monkeypatch):
    resources = rendered(*SHAPES[shape][0])
    workloads = {
        each["metadata"]["name"]: each["spec"] for each in resources if each["kind"] == "StatefulSet"
    }
    for name, data in configs_in(resources).items():
        (tmp_path / "c.yaml").write_text(
            yaml.safe_dump(data).replace("${env:DATABASE_URL}", "postgres://db/l")
        )
        config = load(tmp_path / "c.yaml", monkeypatch)
        if workload := workloads.get(name):
            pod = workload["template"]["spec"]
            assert_room_for_the_config(workload, pod["containers"][0], config.service)
            assert pod["terminationGracePeriodSeconds"] > config.service.drain_timeout
        has_a_ledger = shape not in ("gateways", "no routers")
        assert any("runs" in each.payloads for each in config.exporters.values()) == has_a_ledger


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ("console.enabled=true", "needs an archive"),
        ("ledger.enabled=true,ledger.replicas=2", "belongs to one ledger"),
        ("gateway.config.receivers.otlp.protocols.grpc.auth.tenants.a=b", "pass on no token"),
        ("config.exporters.file.path=x", "under gateway.config"),
        ("ledger.enabled=true,ledger.config.exporters.archive.retention=90d", "must agree on the archive"),
        ("archive.retention=90d", "needs an archive"),
        ("config.service.drain_timeout=60s", "terminationGracePeriodSeconds"),
    ],
)
def test_values_that_cannot_work_are_refused(values, said):
    with pytest.raises(AssertionError, match=said):
        rendered("--set", values)


def test_values_as_a_collector_has_them_keep_the_addresses_and_replace_the_backend(tmp_path):
    otlp, mine = (
        {"otlp": {"protocols": {"grpc": None, "http": None}}},
        {"otlp_http/mine": {"endpoint": "http://b"}},
    )
    values = {
        "gateway": {"config": {"receivers": otlp | {"kafka": {"brokers": ["k:9092"]}}, "exporters": mine}},
        "ledger": {"enabled": True, "config": {"receivers": otlp}},
    }
    (tmp_path / "values.yaml").write_text(yaml.safe_dump(values))
    gateway, ledger = (
        configs_in(rendered("-f", tmp_path / "values.yaml"))[f"collector-svc-{part}"] for part in values
    )
    assert gateway["exporters"].keys() == {"otlp_http/mine", "otlp_grpc/ledger"}
    for config in (gateway, ledger):
        listeners = config["receivers"]["otlp"]["protocols"].values()
        assert [each["endpoint"] for each in listeners] == ["0.0.0.0:4317", "0.0.0.0:4318"]
        assert all(("auth" in each) == (config is ledger) for each in listeners)


def test_gateways_stay_as_they_were_scaled_and_a_new_policy_restarts_none(namespace):
    namespace.install()
    namespace.kubectl("scale", "statefulset", "collector-svc-gateway", "--replicas", "5")
    (before,) = namespace.get("statefulsets")
    namespace.install("--set", "config.processors.sampling.probability=10%")
    (after,) = namespace.get("statefulsets")
    assert after["spec"] == before["spec"] and after["spec"]["replicas"] == 5
    namespace.wait_for_pods(6)
    namespace.install("--set", "gateway.config.service.workers=2")
    assert namespace.get("statefulsets")[0]["spec"]["template"] != before["spec"]["template"]


def test_the_operators_own_schemas_take_the_service_monitor_and_every_rule(namespace):
    for name in ("servicemonitors", "prometheusrules"):
        namespace.kubectl("create", "-f", TOOLS / f"operator/monitoring.coreos.com_{name}.yaml")
        namespace.kubectl("wait", "--for=condition=established", f"crd/{name}.monitoring.coreos.com")
    namespace.install("--set", "monitoring.serviceMonitor=true,monitoring.rules=true,ledger.enabled=true")
    namespace.kubectl("apply", "-k", ROOT / "deploy/kubernetes/ledger")
    (shipped,), (monitor,) = namespace.get("prometheusrules"), namespace.get("servicemonitors")
    assert [rule for group in shipped["spec"]["groups"] for rule in group["rules"]] == rules()
    wanted, port = monitor["spec"]["selector"]["matchLabels"], monitor["spec"]["endpoints"][0]["port"]
    scraped = [
        each["metadata"]["name"].removeprefix("collector-svc-")
        for each in namespace.get("services")
        if wanted.items() <= each["metadata"].get("labels", {}).items()
        and port in [own["name"] for own in each["spec"]["ports"]]
    ]
    assert scraped == ["gateway", "ledger", "sidecars"]


def has_the_sidecar(pod):
    return ("collector-svc", "Always") in [
        (each["name"], each.get("restartPolicy")) for each in pod["initContainers"]
    ]


@pytest.mark.parametrize("name", ["sidecar-example", "ledger"])
def test_the_sidecars_examples_get_their_pods(namespace, name):
    namespace.kubectl("apply", "-k", ROOT / "deploy/kubernetes" / name)
    assert all(has_the_sidecar(each["spec"]) for each in namespace.wait_for_pods(2))


def test_a_stateful_set_and_a_cron_job_get_the_sidecar_and_keep_what_they_had(namespace, tmp_path):
    shutil.copytree(ROOT / "deploy/kubernetes", tmp_path, dirs_exist_ok=True)
    (stateful,), (job,) = (
        documents(f"deploy/kubernetes/sidecar-example/{each}.yaml") for each in ("deployment", "job")
    )
    for pod in (each["spec"]["template"]["spec"] for each in (stateful, job)):
        pod["terminationGracePeriodSeconds"], pod["volumes"] = 600, [{"name": "own", "emptyDir": {}}]
        pod["initContainers"] = [pod["containers"][0] | {"name": "own"}]
    cron = job | {"kind": "CronJob", "spec": {"schedule": "@yearly", "jobTemplate": {"spec": job["spec"]}}}
    (tmp_path / "sidecar-example/deployment.yaml").write_text(
        yaml.safe_dump(stateful | {"kind": "StatefulSet"})
    )
    (tmp_path / "sidecar-example/job.yaml").write_text(yaml.safe_dump(cron))
    namespace.kubectl("apply", "-k", tmp_path / "sidecar-example")
    namespace.kubectl("create", "job", "now", "--from=cronjob/agent-batch")
    for pod in (each["spec"] for each in namespace.wait_for_pods(2)):
        assert has_the_sidecar(pod) and pod["terminationGracePeriodSeconds"] == 600
        assert "own" in {each["name"] for each in pod["initContainers"]} & {
            each["name"] for each in pod["volumes"]
        }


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
        each["kind"]: each for each in yaml.safe_load_all(run(BIN / "kubectl", "kustomize", path.parent))
    }
    assert resources["Deployment"]["spec"]["template"]["metadata"]["annotations"] == own
    service = resources["Service"]
    assert service["metadata"]["annotations"] == own | {"prometheus.io/port": "9464"}
    for kind in ("Deployment", "Job"):
        assert (
            service["spec"]["selector"].items()
            <= resources[kind]["spec"]["template"]["metadata"]["labels"].items()
        )
