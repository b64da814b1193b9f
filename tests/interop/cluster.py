"""A real Kubernetes API server and controller manager on loopback. There is no kubelet, so no pod runs."""

import json
import subprocess
from contextlib import ExitStack, contextmanager

import yaml

from tests.deploy.files import ROOT
from tests.interop.programs import TOOLS, free_port, run, serving
from tests.support.certificates import Certificates
from tests.support.waiting import wait_until

BIN = TOOLS / "kubernetes/bin"
CHART = [
    "collector-svc",
    ROOT / "deploy/helm/collector-svc",
    "--set",
    "image.repository=example.com/collector-svc",
]


def rendered(*options):
    return list(filter(None, yaml.safe_load_all(run(BIN / "helm", "template", *CHART, *options))))


def configs_in(resources):
    """By the name of their ConfigMap."""
    maps = (each for each in resources if "collector.yaml" in each.get("data", ()))
    return {each["metadata"]["name"]: yaml.safe_load(each["data"]["collector.yaml"]) for each in maps}


class Namespace:
    """It enforces the `restricted` level, which refuses pods and only warns of the workloads that make them."""

    def __init__(self, kubeconfig, name):
        self._options = ["--kubeconfig", kubeconfig, "--namespace", name]
        self._env = {"HOME": str(kubeconfig.parent)}
        self.kubectl("create", "namespace", name)
        self.kubectl("label", "namespace", name, "pod-security.kubernetes.io/enforce=restricted")

    def kubectl(self, *arguments, stdin=None):
        return run(BIN / "kubectl", *arguments, *self._options, stdin=stdin, env=self._env)

    def install(self, *options):
        run(BIN / "helm", "upgrade", "--install", *CHART, *options, *self._options, env=self._env)

    def get(self, kind):
        return json.loads(self.kubectl("get", kind, "-o", "json"))["items"]

    def wait_for_pods(self, count):
        return wait_until(lambda: len(pods := self.get("pods")) == count and pods, f"{count} pods")


@contextmanager
def cluster(directory):
    """Gives its kubeconfig."""
    etcd, peers, api, manager = (free_port() for _ in range(4))
    tls, kubeconfig = Certificates(directory), directory / "kubeconfig"
    (directory / "tokens").write_text("token-of-the-tests,admin,admin,system:masters\n")
    access = {
        "clusters": [
            {
                "name": "own",
                "cluster": {"server": f"https://127.0.0.1:{api}", "insecure-skip-tls-verify": True},
            }
        ],
        "users": [{"name": "own", "user": {"token": "token-of-the-tests"}}],
        "contexts": [{"name": "own", "context": {"cluster": "own", "user": "own"}}],
        "current-context": "own",
    }
    kubeconfig.write_text(yaml.safe_dump(access))
    kubeconfig.chmod(0o600)
    commands = {
        etcd: f"""etcd --data-dir etcd --unsafe-no-fsync --listen-peer-urls http://127.0.0.1:{peers}
            --initial-advertise-peer-urls http://127.0.0.1:{peers} --initial-cluster default=http://127.0.0.1:{peers}
            --listen-client-urls http://127.0.0.1:{etcd} --advertise-client-urls http://127.0.0.1:{etcd}""",
        api: f"""kube-apiserver --etcd-servers http://127.0.0.1:{etcd} --bind-address 127.0.0.1 --secure-port {api}
            --advertise-address 127.0.0.1 --endpoint-reconciler-type none --cert-dir . --token-auth-file tokens
            --service-cluster-ip-range 10.96.0.0/16 --service-account-issuer own --authorization-mode RBAC
            --service-account-key-file {tls.cert} --service-account-signing-key-file {tls.key}""",
        manager: f"""kube-controller-manager --kubeconfig kubeconfig --leader-elect=false
            --bind-address 127.0.0.1 --secure-port {manager}""",
    }
    with ExitStack() as stack:
        for port, command in commands.items():
            program, *arguments = command.split()
            process = stack.enter_context(serving([BIN / program, *arguments], port, directory))
            stack.callback(process.kill)  # each would wait for the others
            if port == api:
                ready = [BIN / "kubectl", "--kubeconfig", kubeconfig, "get", "--raw", "/readyz"]
                wait_until(
                    lambda ready=ready: not subprocess.run(ready, capture_output=True).returncode, "the API"
                )
        yield kubeconfig
