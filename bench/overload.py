"""Offers far more than the service can process, and watches its memory and its health endpoint."""

import asyncio
import itertools
import time
from dataclasses import dataclass

from bench import workloads
from bench.measure import running, send
from bench.subjects import Job, Ours
from collector_svc.otlp.signals import Signal

MEMORY_LIMIT = 512 * 2**20


@dataclass
class Overload:
    offered: int  # spans
    acknowledged: int
    processed: int
    peak_memory: int
    health_checks: list[float]  # how long each took; one that fails raises


async def overload(seconds: float) -> Overload:
    workload = workloads.content(3000, seed=1)
    limits = {"memory": MEMORY_LIMIT, "disk": "256MiB"}
    # With no cache to speak of, the same text costs the same each time round.
    config = {"service": {"limits": limits}, "processors": {"redaction": {"cache_size": "64KiB"}}}
    async with running(Ours, Job("names", wait=1, config=config)) as (subject, sink):
        deadline, offered, checks = time.monotonic() + seconds, 0, []

        def requests():
            nonlocal offered
            for number, request in enumerate(itertools.cycle(workload.requests)):
                if time.monotonic() > deadline:
                    return
                offered += workload.spans / len(workload.requests)
                renewed = (1 + number // len(workload.requests)).to_bytes(6)
                yield Signal.TRACES, request.replace(workloads.ID_PREFIX, renewed)

        load = asyncio.ensure_future(send(subject.port, requests(), retry=False))
        while not load.done():
            start = time.perf_counter()
            await asyncio.to_thread(subject.get, "/healthz")
            checks.append(time.perf_counter() - start)
            await asyncio.sleep(0.1)
        await load
        acknowledged = int(subject.metric("collector_spans_received_total"))
        return Overload(int(offered), acknowledged, sink.spans, subject.memory("VmHWM"), checks)
