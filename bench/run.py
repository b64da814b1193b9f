"""`make bench`: this service beside the OpenTelemetry Collector, in turn, as Markdown tables."""

import argparse
import asyncio
import gc
import platform
import re
import statistics
from dataclasses import dataclass
from pathlib import Path

import psutil
import uvloop

from bench import workloads
from bench.chart import throughput_chart
from bench.commands import time_commands
from bench.interfaces import time_interfaces
from bench.measure import Measurement, bare_rate, measure, running
from bench.overload import MEMORY_LIMIT, overload
from bench.paired import compare
from bench.subjects import BUILDS, Job, Ours

MIB = 2**20
ROUNDS = 3


@dataclass(frozen=True)
class Case:
    label: str
    job: Job
    pace: float | None = None  # spans a second; by default as fast as they are taken


class Bench:
    def __init__(self, scale: float) -> None:
        self._scale = scale
        self.notes: list[tuple[str, str]] = []

    def load(self, make, size: int) -> tuple[workloads.Workload, workloads.Workload]:
        size = int(size * self._scale)
        made = make(size // 10, seed=2), make(size, seed=1)
        gc.collect()
        return made

    async def cases(self, load, *cases: Case) -> list[Measurement]:
        """The median of each, taken in turns, so that a slow spell of the machine falls on all alike."""
        taken = [[await measure(Ours, case.job, *load, case.pace) for case in cases] for _ in range(ROUNDS)]
        medians = []
        for case, results in zip(cases, zip(*taken, strict=True), strict=True):
            results = sorted(results, key=lambda result: result.rate)
            median = results[ROUNDS // 2]
            median.latencies = [latency for result in results for latency in result.latencies]
            cells = [
                case.label,
                f"{median.rate:,.0f}",
                f"{results[0].rate:,.0f} to {results[-1].rate:,.0f}",
                f"{median.latency_ms(50):.1f}",
                f"{median.latency_ms(99):.1f}",
                f"{median.peak_memory / MIB:.0f}",
                f"{median.cache_hit_rate:.0%}" if case.job.content != "redact" else "",
            ]
            print(f"| {' | '.join(cells)} |", flush=True)
            medians.append(median)
        return medians

    def note(self, measure: str, figure: str) -> None:
        self.notes.append((measure, figure))

    def against_bare(self, label: str, ours: Measurement, workload: workloads.Workload) -> None:
        bare = statistics.median(bare_rate(workload) for _ in range(ROUNDS))
        self.note(f"{label}, against a bare parse", f"{bare / ours.rate:.1f} × the CPU time")

    def against_one_worker(self, label: str, two: Measurement, one: Measurement) -> None:
        # The wait before the first decision is the same for any number of workers.
        gain = (one.busy_seconds - Job.wait) / (two.busy_seconds - Job.wait)
        front = two.cpu_seconds[0] / sum(two.cpu_seconds)
        self.note(
            f"{label}, two workers against one",
            f"{gain:.1f} × as fast; the front takes {front:.0%} of the CPU",
        )

    async def meta(self) -> None:
        load = self.load(workloads.meta, 80_000)
        ours, two = await self.cases(
            load, Case("No content", Job()), Case("No content, 2 workers", Job(workers=2))
        )
        self.against_bare("No content", ours, load[1])
        self.against_one_worker("No content", two, ours)

    async def masking(self) -> None:
        load = self.load(workloads.content, 24_000)
        names, sampled, two = await self.cases(
            load,
            Case("Chats, names too", Job("names")),
            Case("Chats, names too, 10% kept", Job("names", 0.1)),
            Case("Chats, names too, 2 workers", Job("names", workers=2)),
        )
        pace = names.spans / (names.busy_seconds - Job.wait) / 2
        (half,) = await self.cases(load, Case("Chats, names too, half load", Job("names"), pace=pace))
        self.note("Chats, names too, 10% kept against all", f"{names.rate / sampled.rate:.2f} × the CPU time")
        self.note(
            "Chats, names too, at half load", f"99% of requests acknowledged in {half.latency_ms(99):.0f} ms"
        )
        self.against_one_worker("Chats, names too", two, names)

    async def archive(self) -> None:
        without, one, two = await self.cases(
            self.load(workloads.meta, 80_000),
            Case("No content, beside those with an archive", Job()),
            Case("No content, with an archive", Job(archive=True)),
            Case("No content, with an archive, 2 workers", Job(archive=True, workers=2)),
        )
        self.note("No content, with an archive against none", f"{without.rate / one.rate:.1f} × the CPU time")
        self.against_one_worker("No content, with an archive", two, one)

    async def idle(self) -> None:
        for build in BUILDS:
            async with running(Ours, Job(build=build)) as (subject, _):
                await asyncio.sleep(2)
                self.note(
                    f"Idle, {build}",
                    f"{subject.memory('VmRSS') / MIB:.0f} MiB resident, {subject.memory_counted_once() / MIB:.0f} MiB "
                    f"with shared pages divided; ready in {subject.seconds_to_ready:.1f} s",
                )

    async def growth(self) -> None:
        warm_up = workloads.content(1200, seed=2)
        for label, make, size, job in (
            ("spans per run", workloads.long_runs, 1000, Job(wait=4)),
            ("open runs", workloads.one_span_runs, 8000, Job(wait=10)),
            ("bytes per value", workloads.large_values, 100_000, Job("names")),
        ):
            small, large = [await measure(Ours, job, warm_up, make(n, 1)) for n in (size, 10 * size)]
            ratio, peak = sum(large.cpu_seconds) / sum(small.cpu_seconds), large.peak_memory / MIB
            self.note(f"10 × {size:,} {label}", f"{ratio:.1f} × the CPU time; {peak:.0f} MiB")

    async def overload(self) -> None:
        result = await overload(seconds=30)
        self.note(
            f"Offered {result.offered / result.processed:.0f} × what it can process, within {MEMORY_LIMIT // MIB} MiB",
            f"{result.peak_memory / MIB:.0f} MiB; the slowest of {len(result.health_checks)} health checks took "
            f"{max(result.health_checks) * 1000:.0f} ms",
        )


CASES = ["idle", "meta", "masking", "archive", "growth", "overload"]
PARTS = ["paired", "interfaces", "commands", *CASES]


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--scale", type=float, default=1.0, help="of the workloads' sizes")
    parser.add_argument("--chart", type=Path, help="where to write an SVG")
    options = parser.parse_args()
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    name = processor[1] if processor else platform.machine()
    print(f"{psutil.cpu_count()} cores, {name}, Python {platform.python_version()}\n")
    if "paired" in options.only:
        medians = await compare(options.scale)
        if options.chart:
            options.chart.write_text(throughput_chart(medians))
    if "interfaces" in options.only:
        await time_interfaces(options.scale)
    if "commands" in options.only:
        time_commands(options.scale)
    if cases := [name for name in options.only if name in CASES]:
        await _all_figures(cases, options.scale)


async def _all_figures(cases: list[str], scale: float) -> None:
    print("\n| Case | Spans per CPU-second | Range | Ack p50, ms | p99 | Peak MiB | Cache hits |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    bench = Bench(scale)
    for name in cases:
        await getattr(bench, name)()
    print("\n| Measure | Figure |\n|---|---|")
    for note in bench.notes:
        print(f"| {' | '.join(note)} |")


if __name__ == "__main__":
    uvloop.run(main())
