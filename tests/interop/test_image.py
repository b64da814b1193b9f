"""The real Dockerfile, built by buildah and run as a container would be, with no engine. Both need root.

No registry is asked: the base is Debian's own files with conda-forge's Python, which tools.mk puts together.
"""

import json
import os
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
import yaml

from tests.deploy.files import ROOT
from tests.interop.cluster import configs_in, rendered
from tests.interop.programs import TOOLS, run
from tests.support.waiting import wait_until

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="building the image needs root")

VOLUME = "/var/lib/collector-svc"
SECRET = {"COLLECTOR_SECRET": "a secret for tests only"}


class Image:
    def __init__(self, directory):
        self.directory = directory
        base = self.buildah("from", "scratch")
        self.buildah("add", "--quiet", base, TOOLS / "base-image", "/")
        path, authorities = (
            "PATH=/usr/local/bin:/usr/sbin:/usr/bin",
            "PIP_CERT=/etc/ssl/certs/ca-certificates.crt",
        )
        self.buildah("config", "--env", path, "--env", authorities, base)
        self.buildah("commit", "--rm", base, "localhost/base")
        options = "--isolation chroot --network host --pull-never --format docker"
        options += " --build-arg PYTHON_IMAGE=localhost/base"
        self.buildah("bud", *options.split(), "--tag", "localhost/service", ROOT)
        self.config = json.loads(self.buildah("inspect", "--type", "image", "localhost/service"))["Docker"][
            "config"
        ]
        self.root = Path(self.buildah("mount", self.buildah("from", "--pull-never", "localhost/service")))
        self.env = dict(each.split("=", 1) for each in self.config["Env"])
        user, group = self.config["User"].split(":")
        self.as_its_user = ["setpriv", "--reuid", user, "--regid", group, "--clear-groups", "--no-new-privs"]
        self.volume = directory / "volume"
        run("cp", "-a", f"{self.root}{VOLUME}", self.volume)

    def buildah(self, *arguments):
        places = "--root", self.directory / "images", "--runroot", self.directory / "run"
        return run("buildah", "--storage-driver", "vfs", *places, *arguments).strip()

    def command(self, *arguments):
        """It has a read-only root, and a network of its own with only loopback."""
        mounts = [
            "--ro-bind",
            self.root,
            "/",
            "--bind",
            self.volume,
            VOLUME,
            "--proc",
            "/proc",
            "--dev",
            "/dev",
        ]
        apart = [
            "--unshare-pid",
            "--unshare-net",
            "--as-pid-1",
            "--cap-add",
            "ALL",
            "--chdir",
            self.config["WorkingDir"],
        ]
        return [
            "bwrap",
            *mounts,
            *apart,
            *self.as_its_user,
            *self.config["Entrypoint"],
            *(arguments or self.config["Cmd"]),
        ]

    def run(self, *arguments, **options):
        return subprocess.run(
            self.command(*arguments), capture_output=True, text=True, timeout=120, **options
        )

    @contextmanager
    def serving(self):
        """Gives a function that runs a command inside, and checks that SIGTERM ends it well."""
        outer = subprocess.Popen(self.command(), env=self.env | SECRET)
        try:
            (inner,) = wait_until(psutil.Process(outer.pid).children, "the container")
            enter = ["nsenter", f"--target={inner.pid}", "--net", "--mount", "--pid", *self.as_its_user]
            yield (
                lambda *command: (
                    subprocess.run([*enter, *command], env=self.env, capture_output=True).returncode
                )
            )
            assert inner.uids().real == 10001
            inner.send_signal(signal.SIGTERM)
            assert outer.wait(60) == 0
        finally:
            for each in psutil.Process(outer.pid).children() if outer.poll() is None else ():
                each.kill()


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    directory = tmp_path_factory.mktemp("image")
    try:
        yield Image(directory)
    finally:
        run("rm", "-rf", directory)


def test_it_will_not_start_without_a_secret(image):
    result = image.run(env=image.env)
    assert result.returncode == 1 and result.stderr.startswith("error: no secret")


def test_it_serves_passes_its_health_check_and_drains(image):
    with image.serving() as inside:
        wait_until(lambda: inside(*image.config["Healthcheck"]["Test"][1:]) == 0, "its health check")
        assert inside("collector-svc", "demo", "--endpoint", "http://127.0.0.1:4318", "--duration", "1s") == 0
    assert "collector.run.cost" in (image.volume / "collector-out.jsonl").read_text()


def test_it_is_compiled_and_has_its_bytecode_but_no_pip(image):
    assert "(compiled)" in image.run("--version", env=image.env).stdout
    assert not [*image.root.glob("*/*/lib/python*/site-packages/pip"), *image.root.glob("usr/bin/*cc")]
    (packages,) = image.root.glob("opt/collector-svc/lib/*/site-packages")
    for source in (*packages.glob("collector_svc/**/*.py"), packages / "genai_prices/data.py"):
        assert list(source.parent.glob(f"__pycache__/{source.stem}.*.pyc"))


def test_it_holds_what_masking_names_needs(image):
    masked = image.run("scan", "--jsonl", input='{"text": "I am Jane Doe"}', env=image.env).stdout
    assert [each["type"] for each in json.loads(masked)["spans"]] == ["PERSON"]


def test_it_has_the_clients_that_the_chart_needs(image):
    config = configs_in(rendered("--values", ROOT / "deploy/helm/values-kafka-postgres.yaml"))[
        "collector-svc-gateway"
    ]
    config["exporters"] = {
        "archive": {"database": "postgres://127.0.0.1:1/l"},
        "kafka": {"brokers": "127.0.0.1:1"},
    }
    (image.volume / "c.yaml").write_text(yaml.safe_dump(config))
    result = image.run("doctor", "-c", f"{VOLUME}/c.yaml", env=image.env | SECRET)
    assert result.stdout.count("no connection") == 2, result.stderr
