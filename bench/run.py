"""`make bench`: this service beside the OpenTelemetry Collector, in turn, as Markdown tables."""

import argparse
import asyncio
import gc
import platform
import re
from pathlib import Path

import psutil
import uvloop

from bench import workloads
from bench.chart import throughput_chart
from bench.measure import Measurement, bare_rate, measure, running
from bench.overload import MEMORY_LIMIT, overload
from bench.subjects import Collector, Job, Ours, Subject

MIB = 2**20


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

    async def case(
        self, label: str, kind: type[Subject], job: Job, load, pace: float | None = None
    ) -> Measurement:
        result = await measure(kind, job, *load, pace)
        hits = "" if result.cache_hit_rate is None else f"{result.cache_hit_rate:.0%}"
        name = "collector-svc" if kind is Ours else "Collector"
        latency = f"{result.latency_ms(50):.1f} | {result.latency_ms(99):.1f}"
        print(
            f"| {label} | {name} | {result.rate:,.0f} | {latency} | {result.peak_memory / MIB:.0f} | {hits} |",
            flush=True,
        )
        return result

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

    async def content(self) -> None:
        load = self.load(workloads.content, 36_000)
        peer = await self.case("content, patterns", Collector, Job("patterns"), load)
        patterns = await self.case("content, patterns", Ours, Job("patterns"), load)
        names = await self.case("content, names too", Ours, Job("names"), load)
        sampled = await self.case("content, names, 10% kept", Ours, Job("names", 0.1), load)
        half = await self.case(
            "content, names, half load", Ours, Job("names"), load, names.spans / names.busy_seconds / 2
        )
        two = await self.case("content, names, 2 workers", Ours, Job("names", workers=2), load)
        self.against_peer("content, patterns", patterns, peer, 4)
        self.against_peer("content, names too", names, peer, 1)
        share = names.rate / sampled.rate
        self.target(
            "content, names, 10% kept", "At most 0.33 of the cost at 100%", f"{share:.2f}", share <= 1 / 3
        )
        p99 = half.latency_ms(99)
        self.target("p99 acknowledgement at half load", "Under 50 ms", f"{p99:.0f} ms", p99 < 50)
        # The wait before the first decision is the same for any number of workers.
        gain = (names.busy_seconds - Job.wait) / (two.busy_seconds - Job.wait)
        self.target(
            "content, names, 2 workers",
            "Faster than 1",
            f"{gain:.2f} ×; the front takes {_front_share(two)}",
            gain > 1,
        )

    async def meta(self) -> None:
        load = self.load(workloads.meta, 120_000)
        peer, ours = [await self.case("meta", kind, Job(), load) for kind in (Collector, Ours)]
        two = await self.case("meta, 2 workers", Ours, Job(workers=2), load)
        self.against_peer("meta", ours, peer, 1)
        self.against_bare("meta", ours, load[1], 4)
        gain = (ours.busy_seconds - Job.wait) / (two.busy_seconds - Job.wait)
        self.target(
            "meta, 2 workers", "Faster than 1", f"{gain:.2f} ×; the front takes {_front_share(two)}", gain > 1
        )

    async def single(self) -> None:
        load = self.load(workloads.single, 8000)
        peer, ours = [await self.case("one span a request", kind, Job(), load) for kind in (Collector, Ours)]
        self.pairs.append(("one span a request", ours.rate, peer.rate))

    async def corpus(self) -> None:
        if (workloads.SHARED / "corpus").is_dir():
            load = self.load(workloads.corpus, 36_000)
            self.against_bare(
                "corpus, to a file",
                await self.case("corpus, to a file", Ours, Job(to_file=True), load),
                load[1],
                25,
            )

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
            small, large = [
                await self.case(f"{n:,} {label}", Ours, job, (warm_up, make(n, 1))) for n in (size, 10 * size)
            ]
            ratio, peak = sum(large.cpu_seconds) / sum(small.cpu_seconds), large.peak_memory / MIB
            measured = f"{ratio:.1f} ×; {peak:.0f} MiB"
            self.target(
                f"10 × the {label}",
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


def _front_share(measurement: Measurement) -> str:
    return f"{measurement.cpu_seconds[0] / sum(measurement.cpu_seconds):.0%} of the CPU"


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--scale", type=float, default=1.0, help="of the workloads' sizes")
    parser.add_argument("--chart", type=Path, help="where to write an SVG")
    options = parser.parse_args()
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    name = processor[1] if processor else platform.machine()
    print(f"{psutil.cpu_count()} cores, {name}, Python {platform.python_version()}\n")
    print(
        "| Case | Program | Spans per CPU-second | Ack p50, ms | Ack p99, ms | Peak MiB | Scan cache hits |"
    )
    print("|---|---|--:|--:|--:|--:|--:|")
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
