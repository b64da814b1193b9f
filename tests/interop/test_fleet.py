"""A real broker, a real PostgreSQL and three instances, with faults under load."""

import signal
import threading
from contextlib import closing
from datetime import UTC, datetime

from confluent_kafka import Producer

from collector_svc.otlp.tracestate import randomness, threshold_for
from tests.archive.harness import Commands
from tests.support.fleet import Provider
from tests.support.postgres import Postgres
from tests.support.spans import START, chat, request, span
from tests.support.waiting import wait_until

RUNS_A_SECOND, MOST_RUNS = 100, 20_000


class Load(threading.Thread):
    """Each span is a message of its own, and the root follows its calls, so that a rebalance splits some runs."""

    def __init__(self, broker, topic):
        super().__init__(daemon=True)
        self.provider, self.stop, self.kept = Provider(), threading.Event(), set()
        self._producer = Producer(
            {"bootstrap.servers": broker.address, "partitioner": "fnv1a", "acks": "all"}
        )
        self._topic = topic

    def run(self):
        day, roots = f"{datetime.fromtimestamp(START / 1e9, UTC):%Y-%m-%d}", []
        for number in range(MOST_RUNS):
            roots.append(root := span({"user.id": f"customer-{number % 50}"}))
            calls = [self._call(root, model, day) for model in ("gpt-4o", "gpt-4o-mini")]
            if randomness(root.trace_id, "") >= threshold_for(0.25):
                self.kept |= {each.span_id for each in (root, *calls)}
            self._put(*calls, *([roots.pop(0)] if len(roots) > 30 else []))
            if self.stop.wait(1 / RUNS_A_SECOND):
                break
        self._put(*roots)
        assert not self._producer.flush(30)

    def _call(self, root, model, day):
        answer = self.provider.answer({"model": model, "day": day}, None)
        fresh, cached, output = answer["tokens"]
        usage = {"gen_ai.response.id": answer["id"], "gen_ai.usage.cache_read.input_tokens": cached}
        return chat(usage, parent=root, model=model, tokens=(fresh + cached, output))

    def _put(self, *spans):
        for each in spans:
            self._producer.produce(self._topic, request(each).SerializeToString(), each.trace_id.hex())


def test_a_fleet_loses_no_run_and_bills_no_call_twice(broker, start_service, backend, tmp_path):
    topics = broker.new_topics(partitions=12)
    topic = topics["traces"]["topic"]
    with closing(Postgres("fsync = on")) as database:
        config = {
            "receivers": {"kafka": topics | {"session_timeout": "6s"}},
            "processors": {"sampling": {"probability": "25%", "first_per_deployment": 0}},
            "exporters": backend.exporter() | {"archive": {"database": database.new_url()}},
            "service": {"runs": {"root_grace": "500ms", "idle_timeout": "3s"}},
        }
        instances, load = [start_service(**config) for _ in range(3)], Load(broker, topic)
        load.start()

        def let_each_work(*services):
            for name in ("collector_spans_received_total", "collector_run_summaries_exported_total"):
                for each, so_far in [(each, each.metric(name)) for each in services]:
                    each.wait_for_metric(name, so_far + 50)

        let_each_work(*instances)
        instances[0].stop(signal.SIGKILL)
        instances.append(start_service(**config))
        let_each_work(*instances[1:])
        database.stop()
        wait_until(
            lambda: all("no connection" in each.log for each in instances[1:]), "each to miss the database"
        )
        database.start()
        instances[0].start()  # its disk has what it had acknowledged
        let_each_work(*instances)
        load.stop.set()
        load.join()
        wait_until(lambda: not broker.lag(topic), "the topic to be read")
        for each in instances:
            each.wait_until_drained()

        assert {each.span_id for each in backend.spans} == load.kept
        ledger, total = Commands(instances[0].config_path), load.provider.write_bill(tmp_path / "bill.csv")
        rows = ledger.json("report", "reconcile", tmp_path / "bill.csv", "--tolerance", "0%")
        ((calls, cost, spans, without_root),) = ledger.sql(
            "SELECT count(*), sum(cost), (SELECT count(*) FROM spans), "
            "(SELECT count(*) FROM runs WHERE name <> 'step' OR spans < 3 OR actor IS NULL) FROM calls"
        )
        assert (calls, spans, without_root) == (len(load.provider.calls), len(load.kept), 0)
        assert abs(sum(row["recorded"] for row in rows) - total) < 1e-6 > abs(cost - total)
        print(f"{calls:,} calls for ${total:.6f}; {len(backend.spans) - spans} spans came twice")
