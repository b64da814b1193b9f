"""`make profile`: instructions a span in the running service, counted by Valgrind. Unlike times, they are steady.

Each figure is the difference between a longer and a shorter run, so starting and stopping cancel out.
"""

import argparse
import asyncio
import re
import shutil
import signal
import tempfile
from dataclasses import replace
from pathlib import Path

import psutil

from bench.measure import running, send
from bench.paired import PAIRS, Pair
from bench.sink import check_output
from bench.subjects import BUILDS, Ours

SHORTER, LONGER = 0.05, 0.25  # of a round of the benchmark


async def _count(pair: Pair, build: str, share: float) -> tuple[int, int, int]:
    """Spans, and the instructions of the front and of its worker."""
    workload = pair.make(int(pair.spans * share), 1)
    with tempfile.TemporaryDirectory() as counts:
        valgrind = "valgrind", "--tool=cachegrind", "--cache-sim=no", "--trace-children=yes"
        job = replace(pair.job, build=build, under=(*valgrind, f"--cachegrind-out-file={counts}/%p"))
        async with running(Ours, job) as (subject, sink), asyncio.timeout(600):
            await send(subject.port, workload.in_order())
            while sink.spans < workload.spans:
                await asyncio.sleep(0.1)
            # Valgrind writes its count on any signal but SIGKILL, with which the front would end its worker.
            front, worker = subject.processes
            for process in (front, worker):
                process.send_signal(signal.SIGUSR1)
            await asyncio.to_thread(psutil.wait_procs, [front, worker], 30)
            check_output(workload.requests, sink.bodies, 1)
        return workload.spans, _total(Path(counts, str(front.pid))), _total(Path(counts, str(worker.pid)))


def _total(path: Path) -> int:
    return int(re.findall(r"^summary: (\d+)", path.read_text(), re.MULTILINE)[0])


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", choices=BUILDS, default="plain")
    parser.add_argument("--only", default="", metavar="TEXT", help="the workloads whose names have it")
    options = parser.parse_args()
    if not shutil.which("valgrind"):
        raise SystemExit("install valgrind first")
    print(f"| Thousands of instructions a span, {options.build} | Front | Worker |\n|---|--:|--:|")
    for pair in PAIRS:
        if options.only.lower() in pair.label.lower():
            both = await asyncio.gather(*(_count(pair, options.build, share) for share in (SHORTER, LONGER)))
            spans, front, worker = (longer - shorter for shorter, longer in zip(*both, strict=True))
            print(
                f"| {pair.label} | {front / spans / 1000:,.0f} | {worker / spans / 1000:,.0f} |", flush=True
            )


if __name__ == "__main__":
    asyncio.run(main())
