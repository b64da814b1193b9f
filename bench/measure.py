"""Drives one subject with one workload, from this process, and measures it from outside."""

import asyncio
import contextlib
import gzip
import io
import statistics
import tempfile
import time
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import grpc

from bench.sink import Sink, check_other_signals, check_output
from bench.subjects import Job, Ours, Subject
from bench.workloads import Workload
from collector_svc.otlp.envelope import write_groups
from collector_svc.otlp.files import read_requests
from collector_svc.otlp.json_writer import request_to_json
from collector_svc.otlp.signals import Signal

CONNECTIONS = 4
GIVE_UP_SECONDS = 600


@dataclass
class Measurement:
    spans: int
    cpu_seconds: list[float]
    busy_seconds: float  # from the first request to the last span at the backend
    latencies: list[float]
    peak_memory: int
    refusals: int
    cache_hit_rate: float | None

    @property
    def rate(self) -> float:
        """Spans per CPU-second, over all processes."""
        return self.spans / sum(self.cpu_seconds)

    def latency_ms(self, percentile: int) -> float:
        return statistics.quantiles(self.latencies, n=100, method="inclusive")[percentile - 1] * 1000


@contextlib.asynccontextmanager
async def running(kind: type[Subject], job: Job) -> AsyncIterator[tuple[Subject, Sink]]:
    sink = Sink()
    backend = await sink.start()
    with tempfile.TemporaryDirectory() as directory:
        subject = await asyncio.to_thread(kind, Path(directory), job, backend)
        try:
            yield subject, sink
        finally:
            subject.stop()
            await sink.stop()


async def send(
    port: int, requests: Iterable[tuple[Signal, bytes]], per_second: float | None = None, retry: bool = True
) -> tuple[list[float], int]:
    """Latencies and refusals. At a set pace, a latency counts from when the request was due to go."""
    latencies, refusals = [], 0
    async with grpc.aio.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)]) as channel:
        exports = {signal: channel.unary_unary(f"/{signal.grpc_service}/Export") for signal in Signal}
        await channel.channel_ready()
        start, waiting = time.perf_counter(), iter(enumerate(requests))

        async def connection() -> None:
            nonlocal refusals
            for number, (signal, request) in waiting:
                due = start + number / per_second if per_second else time.perf_counter()
                await asyncio.sleep(max(due - time.perf_counter(), 0))
                while time.perf_counter() - start < GIVE_UP_SECONDS:
                    try:
                        await exports[signal](request)
                        latencies.append(time.perf_counter() - due)
                        break
                    except grpc.aio.AioRpcError as error:
                        if error.code() is not grpc.StatusCode.UNAVAILABLE:
                            raise
                        refusals += 1
                        if not retry:
                            break
                        await asyncio.sleep(0.2)

        await asyncio.gather(*(connection() for _ in range(CONNECTIONS if retry else 8 * CONNECTIONS)))
    return latencies, refusals


async def post(
    port: int, requests: Iterable[tuple[Signal, bytes]], transport: str
) -> tuple[list[float], int]:
    """As `send`, over HTTP."""
    latencies, refusals, waiting = [], 0, iter(requests)
    headers = {"Content-Type": "application/json" if transport == "json" else "application/x-protobuf"}
    headers |= {"Content-Encoding": "gzip"} if transport == "gzip" else {}

    async def connection() -> None:
        nonlocal refusals
        for signal, request in waiting:
            body = request_to_json(signal, request) if transport == "json" else request
            body, start = gzip.compress(body, 6) if transport == "gzip" else body, time.perf_counter()
            while (reply := await client.post(f"/v1/{signal}", data=io.BytesIO(body))).status == 503:
                refusals += 1
                await asyncio.sleep(0.2)
            reply.raise_for_status()
            await reply.read()
            latencies.append(time.perf_counter() - start)

    async with aiohttp.ClientSession(f"http://127.0.0.1:{port}", headers=headers) as client:
        await asyncio.gather(*(connection() for _ in range(CONNECTIONS)))
    return latencies, refusals


async def settle(subject: Subject, sink: Sink, wait: int) -> float:
    """Waits until it has been idle for longer than a decision takes, and says when it last worked."""
    start = active = time.perf_counter()
    cpu, spans = sum(subject.cpu_seconds()), sink.spans
    while time.perf_counter() - active < wait + 1.2 and active - start < GIVE_UP_SECONDS:
        await asyncio.sleep(0.1)
        before, cpu, spans = (cpu, spans), sum(subject.cpu_seconds()), sink.spans
        if cpu - before[0] > 0.035 or spans != before[1]:
            active = time.perf_counter()
    return active


class Trial:
    """A program that is running, and what it has been sent."""

    def __init__(self, subject: Subject, sink: Sink, job: Job) -> None:
        self._subject, self._sink, self._job = subject, sink, job
        self._sent: list[Workload] = []

    async def take(self, workload: Workload, spans_per_second: float | None = None) -> Measurement:
        subject = self._subject
        pace = spans_per_second and spans_per_second * len(workload.requests) / workload.spans
        self._sent.append(workload)
        before, start = subject.cpu_seconds(), time.perf_counter()
        if self._job.transport == "grpc":
            latencies, refusals = await send(subject.port, workload.in_order(), pace)
        else:
            latencies, refusals = await post(subject.port, workload.in_order(), self._job.transport)
        end = await settle(subject, self._sink, self._job.wait)
        cpu = [after - earlier for after, earlier in zip(subject.cpu_seconds(), before, strict=True)]
        hit_rate = None
        if isinstance(subject, Ours):
            cached = subject.metric('collector_scans_total{result="cached"')
            hit_rate = cached / subject.metric("collector_scans_total")
        return Measurement(
            workload.spans, cpu, end - start, latencies, subject.memory("VmHWM"), refusals, hit_rate
        )

    def check(self) -> None:
        subject, sink, job = self._subject, self._sink, self._job
        received = _read_back(subject.output) if isinstance(subject, Ours) and job.to_file else sink.bodies
        check_output([request for each in self._sent for request in each.requests], received, job.probability)
        check_other_signals([request for each in self._sent for request in each.in_order()], sink.others)
        if isinstance(subject, Ours) and job.archive:
            subject.check_archive(sum(each.spans for each in self._sent))


@contextlib.asynccontextmanager
async def trial(kind: type[Subject], job: Job, warm_up: Workload) -> AsyncIterator[Trial]:
    async with running(kind, job) as (subject, sink):
        started = Trial(subject, sink, job)
        await started.take(warm_up)
        yield started
        started.check()


async def measure(
    kind: type[Subject],
    job: Job,
    warm_up: Workload,
    workload: Workload,
    spans_per_second: float | None = None,
) -> Measurement:
    async with trial(kind, job, warm_up) as started:
        return await started.take(workload, spans_per_second)


def _read_back(path: Path) -> list[bytes]:
    with path.open("rb") as file:
        return [
            write_groups(fragment.groups)
            for each in read_requests(file, path.name)
            for fragment in each.fragments
        ]


def bare_rate(workload: Workload) -> float:
    """Spans per CPU-second for the least that a Python program could do: parse, and look at each attribute."""
    start = time.process_time()
    for request in workload.requests:
        for resource in Signal.TRACES.request.FromString(request).resource_spans:
            for scope in resource.scope_spans:
                for span in scope.spans:
                    for attribute in span.attributes:
                        _ = attribute.key, attribute.value.string_value
    return workload.spans / (time.process_time() - start)
