"""The commands, each as a user runs it: on a small and a large archive, and from its start to its help."""

import os
import re
import resource
import subprocess
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from bench import workloads
from bench.subjects import environment_of
from collector_svc.cli.main import application
from collector_svc.otlp.json_writer import request_to_json
from collector_svc.otlp.signals import Signal
from tests.support.spans import SECOND, START

SPANS = (1000, 200_000)
CONFIG = """
processors: {sampling: {probability: 1}, cost: {group_by: [service.name], budgets: {service.name: {shop: 100}}}}
exporters: {file: , archive: {retention: 3650d}}
service: {secret: a secret for benchmarks}
"""
DAY = datetime.fromtimestamp(START // SECOND, UTC).date()
COMMANDS = [
    "process in.jsonl",
    "process in.jsonl --archive",
    *(f"report {name} --since {DAY}" for name in ("spend", "errors", "slo", "changes", "compare v6 v7")),
    f"report budgets --month {DAY:%Y-%m}",
    "report reconcile bill.csv --tolerance 100%",
    "review list",
    "subject export PERSON",
    "subject erase PERSON",
]


def _cpu_seconds(arguments: list[str], directory: str) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command = [sys.executable, "-P", *arguments]
    env = os.environ | environment_of("compiled")
    done = subprocess.run(command, cwd=directory, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    if done.returncode:
        raise SystemExit(f"{' '.join(arguments)} failed: {done.stderr.decode()}")
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def _on_an_archive_of(spans: int) -> list[float]:
    requests = workloads.meta(spans, 1).requests
    first = Signal.TRACES.request.FromString(requests[0]).resource_spans[0].scope_spans[0].spans[0]
    person = next(pair.value.string_value for pair in first.attributes if pair.key == "user.id")
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "c.yaml").write_text(CONFIG)
        Path(directory, "bill.csv").write_text(f"date,model,cost\n{DAY},gpt-4.1,1000000\n")
        Path(directory, "in.jsonl").write_bytes(
            b"\n".join(request_to_json(Signal.TRACES, r) for r in requests)
        )
        lines = (f"-m collector_svc {each.replace('PERSON', person)} -c c.yaml" for each in COMMANDS)
        return [_cpu_seconds(line.split(), directory) for line in lines]


def time_commands(scale: float) -> None:
    sizes = [int(spans * scale) for spans in SPANS]
    print(f"\n| CPU-seconds of a command | {sizes[0]:,} spans | {sizes[1]:,} spans |\n|---|--:|--:|")
    for command, *seconds in zip(COMMANDS, *(_on_an_archive_of(size) for size in sizes), strict=True):
        print(
            f"| `{re.sub(' --(since|month|tolerance) .*', '', command)}` | {seconds[0]:.2f} | {seconds[1]:.2f} |"
        )
    app = application()
    starts = {"Python alone": ["-c", ""], "`--help`": ["-m", "collector_svc", "--help"]}
    for each in (*app.registered_commands, *app.registered_groups):
        starts[f"`{each.name} --help`"] = ["-m", "collector_svc", each.name, "--help"]
    print("\n| Start | CPU-seconds, the least of three |\n|---|--:|")
    for label, arguments in starts.items():
        print(f"| {label} | {min(_cpu_seconds(arguments, '/') for _ in range(3)):.2f} |", flush=True)
