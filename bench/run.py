"""`make bench`: this service beside the OpenTelemetry Collector, in turn, as Markdown tables."""

import argparse
import asyncio
import gc
import platform
import re
from dataclasses import dataclass
from pathlib import Path

import psutil
import uvloop

from bench import workloads
from bench.chart import throughput_chart
from bench.measure import Measurement, bare_rate, measure, running
from bench.overload import MEMORY_LIMIT, overload
from bench.subjects import Collector, Job, Ours, Subject

MIB = 2**20
ROUNDS = 3


@dataclass(frozen=True)
class Case:
    label: str
    job: Job
    kind: type[Subject] = Ours
    pace: float | None = None  # spans a second; by default as fast as they are taken


class Bench:
    def __init__(self, scale: float) -> None:
        self._scale = scale
        self.targets: list[tuple[str, str, str, bool]] = []
        self.pairs: list[tuple[str, float, float]] = []

    def load(self, make, size: int) -> tuple[workloads.Workload, workloads.Workload]:
        size = int(size * self._scale)
        made = make(size // 10, seed=2), make(size, seed=1)
        gc.collect()
        return made

    async def cases(self, load, *cases: Case) -> list[Measurement]:
        """The median of each, taken in turns, so that a slow spell of the machine falls on all alike."""
        taken = [
            [await measure(case.kind, case.job, *load, case.pace) for case in cases] for _ in range(ROUNDS)
        ]
        medians = []
        for case, results in zip(cases, zip(*taken, strict=True), strict=True):
            results = sorted(results, key=lambda result: result.rate)
            median = results[ROUNDS // 2]
            median.latencies = [latency for result in results for latency in result.latencies]
            cells = [
                case.label,
                "collector-svc" if case.kind is Ours else "Collector",
                f"{median.rate:,.0f}",
                f"{results[0].rate:,.0f} to {results[-1].rate:,.0f}",
                f"{median.latency_ms(50):.1f}",
                f"{median.latency_ms(99):.1f}",
                f"{median.peak_memory / MIB:.0f}",
                f"{median.cache_hit_rate:.0%}" if case.kind is Ours and case.job.content != "redact" else "",
            ]
            print(f"| {' | '.join(cells)} |", flush=True)
            medians.append(median)
        return medians

    def target(self, case: str, target: str, measured: str, met: bool) -> None:
        self.targets.append((case, target, measured, met))

    def against_peer(self, label: str, ours: Measurement, peer: Measurement, times: float) -> None:
        self.pairs.append((label, ours.rate, peer.rate))
        ratio = ours.rate / peer.rate
        self.target(label, f"{times} × the Collector's rate", f"{ratio:.2f} ×", ratio >= times)

    def against_bare(self, label: str, ours: Measurement, workload: workloads.Workload, times: float) -> None:
        ratio = bare_rate(workload) / ours.rate
        self.target(
            label, f"At most {times} × the cost of a bare parse and walk", f"{ratio:.1f} ×", ratio <= times
        )

    def against_one_worker(self, label: str, two: Measurement, one: Measurement) -> None:
        # The wait before the first decision is the same for any number of workers.
        gain = (one.busy_seconds - Job.wait) / (two.busy_seconds - Job.wait)
        front = two.cpu_seconds[0] / sum(two.cpu_seconds)
        self.target(
            label, "Faster than one worker", f"{gain:.1f} ×; the front takes {front:.0%} of the CPU", gain > 1
        )

    async def content(self) -> None:
        load = self.load(workloads.content, 24_000)
        peer, patterns, names, sampled, two = await self.cases(
            load,
            Case("content, patterns", Job("patterns"), Collector),
            Case("content, patterns", Job("patterns")),
            Case("content, names too", Job("names")),
            Case("content, names, 10% kept", Job("names", 0.1)),
            Case("content, names, 2 workers", Job("names", workers=2)),
        )
        pace = names.spans / (names.busy_seconds - Job.wait) / 2
        (half,) = await self.cases(load, Case("content, names, half load", Job("names"), pace=pace))
        self.against_peer("content, patterns", patterns, peer, 4)
        self.against_peer("content, names too", names, peer, 1)
        share = names.rate / sampled.rate
        self.target(
            "content, names, 10% kept", "At most 0.33 of the cost at 100%", f"{share:.2f}", share <= 1 / 3
        )
        p99 = half.latency_ms(99)
        self.target("p99 acknowledgement at half load", "Under 50 ms", f"{p99:.0f} ms", p99 < 50)
        self.against_one_worker("content, names, 2 workers", two, names)

    async def meta(self) -> None:
        load = self.load(workloads.meta, 80_000)
        cases = Case("meta", Job(), Collector), Case("meta", Job()), Case("meta, 2 workers", Job(workers=2))
        peer, ours, two = await self.cases(load, *cases)
        self.against_peer("meta", ours, peer, 1)
        self.against_bare("meta", ours, load[1], 4)
        self.against_one_worker("meta, 2 workers", two, ours)

    async def single(self) -> None:
        cases = (Case("one span a request", Job(), kind) for kind in (Collector, Ours))
        peer, ours = await self.cases(self.load(workloads.single, 4000), *cases)
        self.pairs.append(("one span a request", ours.rate, peer.rate))

    async def corpus(self) -> None:
        if (workloads.SHARED / "corpus").is_dir():
            load = self.load(workloads.corpus, 24_000)
            (ours,) = await self.cases(load, Case("corpus, to a file", Job(to_file=True)))
            self.against_bare("corpus, to a file", ours, load[1], 25)

    async def idle(self) -> None:
        async with running(Ours, Job()) as (subject, _):
            await asyncio.sleep(2)
            memory, seconds = subject.memory("VmRSS") / MIB, subject.seconds_to_ready
        self.target(
            "Idle memory; time to ready",
            "250 MiB; 3 s",
            f"{memory:.0f} MiB; {seconds:.1f} s",
            memory <= 250 and seconds <= 3,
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
            measured = f"{ratio:.1f} ×; {peak:.0f} MiB"
            self.target(
                f"10 × {size:,} {label}",
                "At most 12 × the time; within 1,024 MiB",
                measured,
                ratio <= 12 and peak <= 1024,
            )

    async def overload(self) -> None:
        result = await overload(seconds=30)
        times, slowest = result.offered / result.processed, max(result.health_checks) * 1000
        measured = f"{result.offered:,} spans offered and {result.processed:,} processed: "
        measured += f"{result.peak_memory / MIB:.0f} MiB; "
        measured += f"{len(result.health_checks)} checks, slowest {slowest:.0f} ms"
        met = times >= 10 and result.peak_memory <= MEMORY_LIMIT
        self.target(
            "10 × the load that it can process",
            f"Within {MEMORY_LIMIT // MIB} MiB; `/healthz` answers",
            measured,
            met,
        )


CASES = ["idle", "content", "meta", "corpus", "single", "growth", "overload"]


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--scale", type=float, default=1.0, help="of the workloads' sizes")
    parser.add_argument("--chart", type=Path, help="where to write an SVG")
    options = parser.parse_args()
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    name = processor[1] if processor else platform.machine()
    print(f"{psutil.cpu_count()} cores, {name}, Python {platform.python_version()}\n")
    print("| Case | Program | Spans per CPU-second | Range | Ack p50, ms | p99 | Peak MiB | Cache hits |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    bench = Bench(options.scale)
    for name in options.only:
        await getattr(bench, name)()
    print("\n| Case | Target | Measured | Met |\n|---|---|---|---|")
    for case, target, measured, met in bench.targets:
        print(f"| {case} | {target} | {measured} | {'yes' if met else '**no**'} |")
    if options.chart:
        options.chart.write_text(throughput_chart(bench.pairs))


if __name__ == "__main__":
    uvloop.run(main())
