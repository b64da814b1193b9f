"""What the archive costs to write, and its approval query beside a bare scan: python -m bench.archive"""

import argparse
import re
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import duckdb
import msgspec

from collector_svc.archive.parquet.files import day_of, open_files
from collector_svc.archive.tables import SPANS
from collector_svc.config.loading import load_config
from collector_svc.config.model import Config
from collector_svc.inspect.archives import Archive, find_archive
from collector_svc.otlp.fragments import split_request
from collector_svc.otlp.signals import Signal
from collector_svc.pipeline.pipeline import Pipeline
from collector_svc.pipeline.work import Job, Task
from collector_svc.record.batches import Redacted
from tests.support.spans import chat, request, span

PAGE = Path(__file__).parents[1] / "docs" / "archive.md"
COLUMNS = ("trace_id", "kind", "tool_name", "policy_decision", "start_time")
SEED_RUNS, SPANS_A_RUN, RUNS_A_JOB = 4000, 5, 500
DAYS = 25
ROUNDS = 7


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.archive", description=__doc__)
    parser.add_argument("--spans", type=int, default=1_000_000)
    copies = max(parser.parse_args().spans // (SEED_RUNS * SPANS_A_RUN), 1)
    with tempfile.TemporaryDirectory() as directory:
        for exporter in ("archive", "file"):
            Path(directory, f"{exporter}.yaml").write_text(
                f"exporters: {{{exporter}: }}\nservice: {{secret: bench}}"
            )
        archive = find_archive(Path(directory, "archive.yaml"))
        measure_writing(archive, load_config(Path(directory, "file.yaml")))
        multiply(archive, copies)
        measure_query(archive, copies)


def agent_run(number: int) -> list:
    """One run in ten refunds, and one refund in ten has no approval."""
    root = span({"user.id": f"customer-{number % 900}", "prompt.version": "v1"}, name="handle_request", end=4)
    refunds, approved = number % 10 == 0, number % 100 != 0
    name = "issue_refund" if refunds else "find_order"
    decision = {"kind": "policy.check", "policy_decision": "approve" if refunds and approved else "allow"}
    call = {"kind": "tool.call", "tool": name, "gen_ai.tool.call.arguments": f'{{"order": {number}}}'}
    return [
        root,
        chat(parent=root, tokens=(500 + number, 80)),
        span(decision, name="check", parent=root, start=1, end=1.1),
        span(call, name=name, parent=root, start=2, end=2.5),
        chat(parent=root, start=3, end=4, tokens=(700 + number, 120)),
    ]


def cpu_seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def measure_writing(archive: Archive, plain: Config) -> None:
    jobs = []
    for start in range(0, SEED_RUNS, RUNS_A_JOB):
        built = request(*(each for number in range(start, start + RUNS_A_JOB) for each in agent_run(number)))
        fragments = split_request(Signal.TRACES, built.SerializeToString()).fragments
        jobs.append(Job([Task([msgspec.msgpack.encode(each)]) for each in fragments], time.time()))
    batches: list[Redacted] = []

    def decide(config: Config) -> float:
        pipeline = Pipeline(config.pipeline_config())
        pipeline.process(jobs[0])  # fills its caches
        batches.clear()
        results = (stream for job in jobs for stream in pipeline.process(job).batches.values())
        return cpu_seconds(lambda: batches.extend(batch for result in results for batch in result))

    without, with_summaries = decide(plain), decide(archive.config)
    with closing(archive.storage.writer()) as writer:
        writing = cpu_seconds(lambda: [*map(writer.write, batches), writer.clean_up()])
    each = 1e6 / (SEED_RUNS * SPANS_A_RUN)
    print(f"pipeline, no archive      {without * each:7.0f} µs a span")
    print(
        f"pipeline, with summaries  {with_summaries * each:7.0f} µs a span, {with_summaries / without:.1f} times that"
    )
    print(f"writing                   {writing * each:7.0f} µs a span")


def multiply(archive: Archive, copies: int) -> None:
    """Replaces the written spans with copies under new ids, one file a day, as compaction leaves them."""
    with open_files(archive.storage.options) as files, files.catalog.writing():
        seed, parts = files.catalog.parts(SPANS.name), []
        for day in range(min(DAYS, copies)):
            source = f"""(
                SELECT seed.* REPLACE (
                    md5(trace_id || copy) AS trace_id, md5(span_id || copy)[:16] AS span_id,
                    md5(parent_span_id || copy)[:16] AS parent_span_id,
                    start_time + to_microseconds((hash(trace_id, copy) % 86400000000)::BIGINT) AS start_time)
                FROM {files.scan(SPANS, seed)} AS seed, range({day}, {copies}, {DAYS}) AS copies(copy)
                ORDER BY start_time)"""
            parts += files.write(SPANS, day_of(int((time.time() - day * 86400) * 1e6)), 0, source)
        files.catalog.swap(seed, parts)
        files.catalog.sweep()


def measure_query(archive: Archive, copies: int) -> None:
    query, options = re.findall(r"```sql\n(.*?)```", PAGE.read_text(), re.DOTALL)[0], archive.storage.options
    files = f"read_parquet('{options.path}/spans/*/*.parquet', hive_partitioning = false)"

    def ours() -> None:
        with archive.storage.query(query) as (_, rows):
            assert sum(1 for _ in rows) == copies * SEED_RUNS // 100

    def bare() -> None:
        # A hash of each value, since DuckDB can answer min, max and count from a file's footer.
        with closing(duckdb.connect()) as duck:
            duck.execute(
                f"SELECT {', '.join(f'bit_xor(hash({name}))' for name in COLUMNS)} FROM {files}"
            ).fetchall()

    rounds = [(cpu_seconds(ours), cpu_seconds(bare)) for _ in range(ROUNDS)]
    query_time, scan_time = map(statistics.median, zip(*rounds, strict=True))
    print(f"bare scan of {copies * SEED_RUNS * SPANS_A_RUN:,} spans {scan_time * 1e3:6.0f} ms")
    print(f"approval query            {query_time * 1e3:7.0f} ms, {query_time / scan_time:.2f} times that")
    print(f"CPU time; queries are the median of {ROUNDS}, each on a new connection")


if __name__ == "__main__":
    main()
