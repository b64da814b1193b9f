"""Each way into and out of the running service, with small and large requests of recorded traffic."""

import statistics
from contextlib import AsyncExitStack
from dataclasses import replace

from bench import workloads
from bench.measure import trial
from bench.subjects import Collector, Job, Ours
from bench.web import metrics

ROUNDS = 3
ITEMS_A_REQUEST = (24, 2000)
_RECORDED = workloads.corpus if (workloads.SHARED / "corpus").is_dir() else workloads.meta

# With whether the Collector is given the same work.
INTERFACES = [
    ("gRPC", _RECORDED, Job(), True),
    ("HTTP, protobuf", _RECORDED, Job(transport="protobuf"), True),
    ("HTTP, gzip", _RECORDED, Job(transport="gzip"), True),
    ("HTTP, JSON", _RECORDED, Job(transport="json"), True),
    ("Metrics, for each data point", metrics, Job(), True),
    ("Routing with 20 rules", _RECORDED, Job(rules=20), False),
    ("File exporter", _RECORDED, Job(to_file=True), False),
]


async def time_interfaces(scale: float) -> None:
    print("\n| Interface | Items a request | µs of CPU an item | In the front | Against the Collector |")
    print("|---|--:|--:|--:|--:|")
    items = int(6000 * scale)
    for label, make, job, has_peer in INTERFACES:
        job, warm_up = replace(job, wait=1), make(items // 2, 0, 500)
        async with AsyncExitStack() as stack:
            kinds = [Ours, Collector] if has_peer else [Ours]
            trials = [await stack.enter_async_context(trial(kind, job, warm_up)) for kind in kinds]
            for size in ITEMS_A_REQUEST:
                loads = [make(items, size * ROUNDS + number, size) for number in range(ROUNDS)]
                rounds = [[await each.take(load) for each in trials] for load in loads]
                whole = statistics.median(1e6 / ours.rate for ours, *_ in rounds)
                front = statistics.median(1e6 * ours.cpu_seconds[0] / ours.spans for ours, *_ in rounds)
                ratio = f"{statistics.median(a.rate / b.rate for a, b in rounds):.2f}" if has_peer else ""
                print(f"| {label} | {size:,} | {whole:.0f} | {front:.0f} | {ratio} |", flush=True)
