"""Both builds against the Collector. All three stay up, and take short rounds of the same traffic in turn."""

import statistics
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace

from bench import workloads
from bench.measure import trial
from bench.subjects import BUILDS, Collector, Job, Ours
from bench.web import web

ROUNDS = 5
PEER = "Collector"


@dataclass(frozen=True)
class Pair:
    label: str
    make: Callable[[int, int], workloads.Workload]
    spans: int  # in a round
    target: float
    job: Job


PAIRS = [
    Pair("Chats, default policy", workloads.content, 10_000, 1.2, Job()),
    Pair("No content", workloads.meta, 20_000, 1.2, Job()),
    Pair("Chats, patterns masked", workloads.content, 5000, 3.5, Job("patterns")),
    Pair("Chats, names too", workloads.content, 5000, 2.2, Job("names")),
    Pair("Web traffic, with logs and metrics", web, 12_000, 0.6, Job(sanitizes=True)),
    Pair("One span a request", workloads.single, 2500, 0.45, Job()),
]


async def _rates(pair: Pair, scale: float) -> dict[str, list[float]]:
    spans, job = int(pair.spans * scale), replace(pair.job, wait=1)
    warm_up = pair.make(spans // 2, 0)
    async with AsyncExitStack() as stack:
        trials = {PEER: await stack.enter_async_context(trial(Collector, job, warm_up))}
        for build in BUILDS:
            trials[build] = await stack.enter_async_context(trial(Ours, replace(job, build=build), warm_up))
        rates: dict[str, list[float]] = {name: [] for name in trials}
        for number in range(1, ROUNDS + 1):
            workload = pair.make(spans, number)
            for name in list(trials)[:: (-1) ** number]:  # so that none always goes first
                rates[name].append((await trials[name].take(workload)).rate)
    return rates


async def compare(scale: float) -> list[tuple[str, float, float]]:
    """Prints the table. Returns each label with the median rates of the compiled build and the Collector."""
    print("| Workload | Compiled | Plain | Target |\n|---|--:|--:|--:|")
    medians = []
    for pair in PAIRS:
        rates, cells = await _rates(pair, scale), []
        for build in BUILDS:
            ratios = [ours / peer for ours, peer in zip(rates[build], rates[PEER], strict=True)]
            cells.append(f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})")
        print(f"| {pair.label} | {' | '.join(cells)} | {pair.target} |", flush=True)
        medians.append((pair.label, statistics.median(rates["compiled"]), statistics.median(rates[PEER])))
    return medians
