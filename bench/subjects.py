"""The two programs under test, set up for the same job."""

import os
import socket
import sys
import time
import urllib.request
from dataclasses import dataclass
from pathlib import Path

import psutil
import yaml

from tests.support.service import merged

ROOT = Path(__file__).parents[1]
PEER = ROOT / ".tools" / "otelcol"
BUILDS = {"compiled": ROOT / "build" / "compiled", "plain": ROOT}  # where each has its package
PEER_CONFIG = Path(__file__).parent / "peer" / "collector.yaml"
PATTERN_ENTITIES = [
    "EMAIL_ADDRESS",
    "PHONE_NUMBER",
    "CREDIT_CARD",
    "IBAN_CODE",
    "US_SSN",
    "IP_ADDRESS",
    "CREDENTIAL",
]


@dataclass(frozen=True)
class Job:
    content: str = "redact"  # or "patterns", or "names" for every detector
    probability: float = 1.0
    transport: str = "grpc"  # or over HTTP: "protobuf", "gzip" or "json"
    rules: int = 0  # exporters with a `when`, beside one that takes the rest
    to_file: bool = False
    archive: bool = False  # beside the backend
    workers: int = 1
    wait: int = 2  # seconds before a run is decided
    sanitizes: bool = False  # the Collector cleans URLs and SQL, as we always do
    build: str = "compiled"
    under: tuple[str, ...] = ()  # a command that runs ours
    config: dict | None = None  # more of our own config

    @property
    def protocol(self) -> str:
        return "grpc" if self.transport == "grpc" else "http"


class Subject:
    """A process and its children."""

    def __init__(
        self, directory: Path, command: list[str], config: dict, port: int, env: dict[str, str]
    ) -> None:
        (directory / "config.yaml").write_text(yaml.safe_dump(config))
        self.port = port
        started = time.perf_counter()
        with (directory / "log").open("w") as log:
            self.process = psutil.Popen(
                [*command, "--config", directory / "config.yaml"], stderr=log, env=os.environ | env
            )
        while not self._is_ready():
            if self.process.poll() is not None or time.perf_counter() - started > 300:
                raise SystemExit((directory / "log").read_text())
            time.sleep(0.01)
        self.seconds_to_ready = time.perf_counter() - started
        self.processes = [self.process, *self.process.children()]

    def _is_ready(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def cpu_seconds(self) -> list[float]:
        """The first is the parent's."""
        return [sum(each.cpu_times()[:2]) for each in self.processes]

    def memory(self, field: str) -> int:
        """VmRSS is the present size and VmHWM the peak, added over the processes."""
        lines = [
            line
            for each in self.processes
            for line in Path(f"/proc/{each.pid}/status").read_text().splitlines()
        ]
        return sum(int(line.split()[1]) * 1024 for line in lines if line.startswith(field))

    def memory_counted_once(self) -> int:
        """The present size, with each page that processes share divided among them."""
        return sum(each.memory_full_info().pss for each in self.processes)

    def stop(self) -> None:
        if self.process.poll() is None:
            self.process.kill()
        self.process.wait()


class Ours(Subject):
    def __init__(self, directory: Path, job: Job, backend: str) -> None:
        port, self.status_port = _free_port(), _free_port()
        self.output = directory / "out.jsonl"
        redaction = {
            "redact": {},
            "patterns": {"content": "mask", "entities": PATTERN_ENTITIES},
            "names": {"content": "mask"},
        }
        to_file = {"file": {"path": str(self.output), "max_size": "4GiB"}}
        config = {
            "receivers": {"otlp": {"protocols": {job.protocol: {"endpoint": f"127.0.0.1:{port}"}}}},
            "processors": {
                "sampling": {"probability": job.probability, "first_per_deployment": 0},
                "redaction": redaction[job.content],
            },
            "exporters": to_file
            if job.to_file
            else {"otlp_http": {"endpoint": backend, "compression": "none"}},
            "service": {
                "secret": "a secret for benchmarks",
                "workers": job.workers,
                "runs": {"root_grace": f"{job.wait}s"},
                "metrics": {"endpoint": f"127.0.0.1:{self.status_port}"},
            },
        }
        if job.rules:
            whens = [f'run.all_attributes["service.name"] == "tenant-{n}"' for n in range(job.rules)]
            each = config["exporters"].pop("otlp_http")
            for number, when in enumerate([*whens, "otherwise"]):
                config["exporters"][f"otlp_http/{number}"] = each | {"when": when}
        config["exporters"] |= {"archive": {}} if job.archive else {}
        super().__init__(
            directory,
            [*job.under, sys.executable, "-P", "-m", "collector_svc", "run"],
            merged(config, job.config or {}),
            port,
            environment_of(job.build),
        )

    def get(self, path: str) -> str:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return opener.open(f"http://127.0.0.1:{self.status_port}{path}", timeout=30).read().decode()

    def metric(self, prefix: str) -> float:
        return sum(
            float(line.rpartition(" ")[2])
            for line in self.get("/metrics").splitlines()
            if line.startswith(prefix)
        )

    def check_archive(self, spans: int) -> None:
        if (archived := self.metric('collector_spans_exported_total{exporter="archive"')) != spans:
            raise SystemExit(f"{archived:,.0f} of {spans:,} spans were archived")

    def _is_ready(self) -> bool:
        try:
            return bool(self.get("/readyz"))
        except OSError:
            return False


class Collector(Subject):
    def __init__(self, directory: Path, job: Job, backend: str) -> None:
        port, config = _free_port(), yaml.safe_load(PEER_CONFIG.read_text())
        redaction = config["processors"]["redaction"]
        if job.content == "redact":
            redaction["blocked_key_patterns"].append(r"^gen_ai\.(in|out)put\.messages$")
        if job.protocol == "http":
            config["receivers"]["otlp"]["protocols"] = {"http": {"endpoint": f"127.0.0.1:{port}"}}
        if not job.sanitizes:
            del redaction["url_sanitizer"], redaction["db_sanitizer"]
        env = {
            "PORT": str(port),
            "BACKEND": backend,
            "STATE": str(directory),
            "PERCENTAGE": str(job.probability * 100),
            "DECISION_WAIT": f"{job.wait}s",
            # Collecting garbage less often raises its throughput, at the price of memory.
            "GOGC": "400",
        }
        super().__init__(directory, [str(PEER)], config, port, env)


def environment_of(build: str) -> dict[str, str]:
    if not (BUILDS[build] / "collector_svc").is_dir():
        raise SystemExit(f"there is no {build} build; run `make compiled`")
    return {"PYTHONPATH": str(BUILDS[build]), "PYTHONHASHSEED": "0"}


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]
