"""The service as a real process, on ports of its own choosing."""

import contextlib
import http.client
import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import grpc
import psutil
import yaml
from prometheus_client.parser import text_string_to_metric_families

from collector_svc.otlp.signals import Signal
from tests.support import forking
from tests.support.metric_names import known
from tests.support.waiting import wait_until

COMMAND = [sys.executable, "-m", "collector_svc"]
SECRET = "a secret for tests only"
PROTOBUF = {"Content-Type": "application/x-protobuf"}


def merged(base, over):
    if not (isinstance(base, dict) and isinstance(over, dict)):
        return over
    return base | {key: merged(base.get(key), value) for key, value in over.items()}


def cli(*arguments, stdin=None, cwd=None, env=None, fresh=False):
    """`fresh` starts a new Python, for a test of what is loaded or of how the process ends."""
    command = [*COMMAND, *map(str, arguments)]
    if fresh or not forking.can_fork(env):
        return subprocess.run(
            command, input=stdin, capture_output=True, text=True, timeout=120, cwd=cwd, env=env
        )
    with tempfile.TemporaryDirectory() as directory:
        given, *written = (Path(directory, name) for name in ("stdin", "stdout", "stderr"))
        given.write_text(stdin or "")
        process = forking.start(arguments, given, *written, cwd, env)
        try:
            return subprocess.CompletedProcess(
                command, process.wait(120), *(path.read_text() for path in written)
            )
        finally:
            process.kill()


class RunningService:
    def __init__(self, directory, config=None, env=None, fresh=False):
        """`fresh` starts new Pythons, for a test of memory or of start-up."""
        self._is_fresh = fresh or not forking.can_fork(env)
        self.directory = Path(directory)
        self.directory.mkdir(exist_ok=True)
        self.config_path = self.directory / "collector.yaml"
        self.state_dir = self.directory / "state"
        self.env = env
        self.process = None
        self._log_path = self.directory / "service.log"
        self.config = {
            "receivers": {
                "otlp": {"protocols": {name: {"endpoint": "127.0.0.1:0"} for name in ("grpc", "http")}}
            },
            "service": {
                "secret": SECRET,
                "metrics": {"endpoint": "127.0.0.1:0"},
                "runs": {"root_grace": "50ms"},
            },
        }
        self.configure(config or {})

    def configure(self, changes):
        self.config = merged(self.config, changes)
        draft = self.directory / "draft.yaml"
        draft.write_text(yaml.safe_dump(self.config, sort_keys=False))
        draft.replace(self.config_path)

    def start(self):
        seen = len(self.log)
        arguments = ["run", "--config", self.config_path]
        if self._is_fresh:
            with self._log_path.open("ab") as log:
                self.process = subprocess.Popen([*COMMAND, *arguments], stdout=log, stderr=log, env=self.env)
        else:
            self.process = forking.start(arguments, os.devnull, self._log_path, self._log_path, env=self.env)
        is_ready = re.compile(r'[ "]ready("}|$)', re.MULTILINE).search
        wait_until(
            lambda: is_ready(self.log[seen:]) or self.process.poll() is not None, "the service to start"
        )
        assert self.process.poll() is None, self.log[seen:]
        self.read_ports()
        return self

    def read_ports(self):
        self.ports = {
            name: int(port) for name, port in re.findall(r"(grpc|http|health) on \S+:(\d+)", self.log)
        }

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(60)

    def kill(self):
        if self.process and self.process.poll() is None:
            self.stop(signal.SIGKILL)

    def reload(self, changes, unasked=False):
        """Waits for the verdict on the changed file, and says whether it was taken. `unasked` takes a second more."""
        before = self.metric("collector_config_reloads_total")
        self.configure(changes)
        if not unasked:
            self.process.send_signal(signal.SIGHUP)
        wait_until(lambda: self.metric("collector_config_reloads_total") > before, "a reload")
        return self.metric("collector_config_last_reload_successful") == 1

    @property
    def log(self):
        return self._log_path.read_text() if self._log_path.exists() else ""

    @property
    def workers(self):
        return psutil.Process(self.process.pid).children()

    def url(self, transport="http"):
        return f"http://127.0.0.1:{self.ports[transport]}"

    def http(self, method, path, body=None, headers=None, port="http"):
        connection = http.client.HTTPConnection("127.0.0.1", self.ports[port], timeout=60)
        try:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            response.body = response.read()
            return response
        finally:
            connection.close()

    def post(self, request, headers=None):
        return self.http(
            "POST", f"/v1/{signal_of(request)}", request.SerializeToString(), PROTOBUF | (headers or {})
        )

    def call(self, body, kind=Signal.TRACES, service=None, **options):
        with grpc.insecure_channel(f"127.0.0.1:{self.ports['grpc']}") as channel:
            export = channel.unary_unary(f"/{service or kind.grpc_service}/Export")
            return kind.response.FromString(export(body, timeout=60, **options))

    def send(self, request, transport="http"):
        if transport == "grpc":
            return self.call(request.SerializeToString(), signal_of(request))
        response = self.post(request)
        assert response.status == 200, response.body
        return signal_of(request).response.FromString(response.body)

    def metrics_text(self):
        return self.http("GET", "/metrics", port="health").body.decode()

    def samples(self):
        return [
            sample
            for family in text_string_to_metric_families(self.metrics_text())
            for sample in family.samples
        ]

    def metric(self, name, /, samples=None, **labels):
        name, samples = known(name), samples or self.samples()
        return sum(
            each.value for each in samples if each.name == name and labels.items() <= each.labels.items()
        )

    def wait_for_metric(self, name, at_least, **labels):
        wait_until(lambda: self.metric(name, **labels) >= at_least, f"{name} {labels} to reach {at_least}")

    def wait_until_drained(self):
        pending = (
            "collector_spans_pending",
            "collector_log_records_pending",
            "collector_data_points_pending",
            "collector_run_summaries_pending",
        )
        wait_until(
            lambda: not any(each.value for each in self.samples() if each.name in pending), "an empty store"
        )

    def imbalance(self, exporter, items="spans"):
        """What came in, less what is accounted for."""
        samples = self.samples()
        came = self.metric(f"collector_{items}_received_total", samples)
        for name, sign in {"recovered_total": 1, "revived_total": 1, "exported_total": -1, "pending": -1,
                           "sampled_out_total": -1, "dropped_total": -1}.items():  # fmt: skip
            came += sign * self.metric(f"collector_{items}_{name}", samples, exporter=exporter)
        return came

    def state_bytes(self):
        return bytes_of(
            each for each in self.state_dir.iterdir() if each.is_file() and each.name != "reserve"
        )


def bytes_of(files):
    found = []
    for path in files:
        with contextlib.suppress(FileNotFoundError):  # a running service may delete it meanwhile
            found.append(path.read_bytes())
    return b"".join(found)


def signal_of(request):
    return next(each for each in Signal if isinstance(request, each.request))
