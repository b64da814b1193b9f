"""What one gateway between Kafka and PostgreSQL costs, and what they cost: python -m bench.fleet"""

import argparse
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack, closing
from pathlib import Path

import psutil
from confluent_kafka import Producer

from bench import workloads
from collector_svc.otlp.signals import Signal
from tests.interop.kafka_broker import Broker
from tests.support.backend import Backend
from tests.support.postgres import Postgres, execute
from tests.support.service import RunningService
from tests.support.spans import request, spans_in


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.fleet", description=__doc__)
    parser.add_argument("--spans", type=int, default=120_000)
    load = workloads.content(parser.parse_args().spans, seed=1)
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (directory / "kafka").mkdir()
        broker = stack.enter_context(Broker(directory / "kafka").running())
        database = stack.enter_context(closing(Postgres("fsync = on")))
        topics, url = broker.new_topics(partitions=12), database.new_url()
        config = {
            "receivers": {"kafka": topics},
            "processors": {"sampling": {"probability": "10%"}},
            "exporters": stack.enter_context(closing(Backend())).exporter() | {"archive": {"database": url}},
            "service": {"runs": {"root_grace": "6s"}},
        }
        size = put(broker, topics["traces"]["topic"], load)
        service = RunningService(directory / "service", config, fresh=True).start()
        stack.callback(service.kill)
        front = psutil.Process(service.process.pid)
        server = psutil.Process(int((database.directory / "data/postmaster.pid").read_text().split()[0]))
        parts = {"front": [front], "worker": service.workers}
        before, memory = {name: cpu_seconds(each) for name, each in parts.items()}, 0
        before["PostgreSQL"] = cpu_seconds([server, *server.children()])
        while (
            service.metric("collector_spans_received_total") < load.spans
            or service.metric("collector_spans_pending")
            or service.metric("collector_run_summaries_pending")
        ):
            memory = max(memory, sum(each.memory_info().rss for each in [front, *service.workers]))
            time.sleep(1)
        for name, each in (parts | {"PostgreSQL": [server, *server.children()]}).items():
            print(f"{name:12}{(cpu_seconds(each) - before[name]) / load.spans * 1e6:6.0f} µs a span")
        tables = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"
        print(f"{memory / 2**20:.0f} MiB in the gateway; {size / load.spans:.0f} bytes a span in Kafka")
        print(f"{execute(url, tables)[0][0] / load.spans:.0f} bytes a span in PostgreSQL")


def put(broker: Broker, topic: str, load: workloads.Workload) -> int:
    """One message for each trace of each request, as a Collector sends them. Returns their size."""
    producer, size = Producer({"bootstrap.servers": broker.address, "partitioner": "fnv1a"}), 0
    for encoded in load.requests:
        by_trace = defaultdict(list)
        for span in spans_in(Signal.TRACES.request.FromString(encoded)):
            by_trace[span.trace_id.hex()].append(span)
        for key, spans in by_trace.items():
            message = request(*spans, resource=workloads.RESOURCE).SerializeToString()
            producer.produce(topic, message, key)
            size += len(message)
        producer.flush()
    return size


def cpu_seconds(processes: list[psutil.Process]) -> float:
    """With that of their children that have ended."""
    return sum(sum(each.cpu_times()[:4]) for each in processes)


if __name__ == "__main__":
    main()
