"""The Dockerfile's own install steps, command and health check, replayed in a directory with no engine."""

import json
import re
import shutil
import subprocess
import sys
from importlib.util import cache_from_source
from pathlib import Path

import pytest

from tests.deploy.files import ROOT
from tests.interop.programs import TOOLS, free_port, run, serving

PORTS = {usual: free_port() for usual in (4317, 4318, 9464)}


class Image:
    def __init__(self, directory):
        self.directory = directory
        text = self.relocated((ROOT / "Dockerfile").read_text()).replace("\\\n", " ")
        self.build, self.final = (
            re.findall(r"^([A-Z]+) (.+)", stage, re.M) for stage in text.split("\nFROM ")[1:]
        )
        settings = [pair.split("=", 1) for word, rest in self.final if word == "ENV" for pair in rest.split()]
        self.env = dict(settings) | {"HOME": str(directory / "no-home")}
        self.volume = directory / "var/lib/collector-svc"
        self.command = self.exec_form("ENTRYPOINT") + self.exec_form("CMD")

    def relocated(self, text):
        text = re.sub(r"/(opt|etc|var/lib)/collector-svc", lambda path: f"{self.directory}{path[0]}", text)
        return re.sub(r"\b(4317|4318|9464)\b", lambda port: str(PORTS[int(port[0])]), text).replace(
            "0.0.0.0", "127.0.0.1"
        )

    def exec_form(self, instruction):
        (rest,) = [rest for word, rest in self.final if word == instruction]
        return json.loads(rest[rest.index("[") :])

    def files_outside_the_volume(self):
        paths = [path for path in self.directory.rglob("*") if not path.is_relative_to(self.volume)]
        return {path: path.lstat().st_mtime_ns for path in paths}

    def is_healthy(self):
        return (
            subprocess.run(self.exec_form("HEALTHCHECK"), env=self.env, capture_output=True).returncode == 0
        )


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    image, context = Image(tmp_path_factory.mktemp("image")), tmp_path_factory.mktemp("context")
    for word, rest in image.build:
        if word == "COPY":
            for source in rest.split()[:-1]:
                (shutil.copytree if (ROOT / source).is_dir() else shutil.copy)(
                    ROOT / source, context / source
                )
        elif word == "RUN":
            run("sh", "-c", re.sub("^python", sys.executable, rest), cwd=context)
    shutil.rmtree(context)
    image.volume.mkdir(parents=True)
    ((source, target),) = [
        rest.split() for word, rest in image.final if word == "COPY" and "--from" not in rest
    ]
    (image.directory / target).parent.mkdir(parents=True)
    (image.directory / target).write_text(image.relocated((ROOT / source).read_text()))
    yield image
    shutil.rmtree(image.directory)


def test_it_will_not_start_without_a_secret(image):
    result = subprocess.run(image.command, env=image.env, capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    assert result.stderr.startswith("error: no secret")


def test_it_serves_and_drains_and_writes_only_to_its_volume(image, tmp_path):
    before = image.files_outside_the_volume()
    assert not image.is_healthy()
    with serving(image.command, PORTS[9464], tmp_path, image.env | {"COLLECTOR_SECRET": "test"}) as process:
        assert image.is_healthy()
        run(TOOLS / "go-client", "grpc", f"127.0.0.1:{PORTS[4317]}")
        drill = ["demo", "--endpoint", f"http://127.0.0.1:{PORTS[4318]}", "--duration", "1s"]
        run(*image.exec_form("ENTRYPOINT"), *drill, env=image.env)
    assert process.returncode == 0
    assert (image.volume / "collector-out.jsonl").read_text().count("collector.run.cost") == 2
    assert image.files_outside_the_volume() == before


def test_it_is_compiled_and_has_its_bytecode_but_no_pip(image):
    assert "(compiled)" in run(*image.exec_form("ENTRYPOINT"), "--version", env=image.env)
    (packages,) = image.directory.glob("opt/collector-svc/lib/*/site-packages")
    assert not (packages / "pip").exists()
    for source in (*packages.glob("collector_svc/**/*.py"), packages / "genai_prices/data.py"):
        assert Path(cache_from_source(source)).exists()


def test_it_holds_what_masking_names_needs(image):
    masked = run(
        *image.exec_form("ENTRYPOINT"), "scan", "--jsonl", stdin='{"text": "I am Jane Doe"}', env=image.env
    )
    assert [each["type"] for each in json.loads(masked)["spans"]] == ["PERSON"]
