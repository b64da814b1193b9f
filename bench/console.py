"""How long each page of the console takes on a large archive: python -m bench.console"""

import argparse
import statistics
import tempfile
import time
import urllib.request
from pathlib import Path

from collector_svc.archive.parquet.files import open_files
from collector_svc.archive.tables import PASSES, SPANS
from collector_svc.demo.month import made_up_archive
from collector_svc.inspect.archives import Archive
from tests.console.running import running

ROUNDS = 3
DAYS_A_FILE = 2
# Real calls have them, and each reading of the archive searches them for repeats.
WITH_RESPONSE_IDS = """list_transform(calls,
    lambda call: struct_update(call, response_id := 'chatcmpl-' || md5(trace_id || copy || call.span_id)))"""


def multiply(archive: Archive, calls: int) -> str:
    """Copies the demo's runs and spans under new trace ids, into its last 30 days. Returns one of its trace ids."""
    with archive.storage.read() as session:
        ((own, trace_id),) = session.tuples("SELECT count(*), min(trace_id) FROM calls")
    with open_files(archive.storage.options) as files, files.catalog.writing():
        for table in (PASSES, SPANS):
            seed, parts, shares = files.catalog.parts(table.name), [], 30 // DAYS_A_FILE
            times = [name for name in ("start_time", "end_time") if name in table.columns]
            for share in range(shares):
                moved = f"to_days((current_date - start_time::DATE - {share * DAYS_A_FILE})::INTEGER)"
                changed = ", ".join(f"{name} + ({moved}) AS {name}" for name in times)
                changed += f", {WITH_RESPONSE_IDS} AS calls" * (table is PASSES)
                source = f"""(SELECT seed.* REPLACE (md5(trace_id || copy) AS trace_id, {changed})
                    FROM {files.scan(table, seed)} AS seed, range({share}, {calls // own}, {shares}) AS copies(copy))"""
                parts += files.write(table, seed[0].day, 0, source)
            files.catalog.swap([], parts)
    return trace_id


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.console", description=__doc__)
    parser.add_argument("--calls", type=int, default=1_000_000)
    with tempfile.TemporaryDirectory() as name:
        trace_id = multiply(made_up_archive(directory := Path(name)), parser.parse_args().calls)
        browser = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor
        )
        with running(directory, "console", "-c", directory / "collector.yaml") as console:
            browser.open(console.link).close()
            print("| Page | Seconds for 30 days | For 24 hours |\n|---|--:|--:|")
            pages = (
                "/",
                "/spend",
                "/runs",
                f"/runs/{trace_id}",
                "/review",
                f"/review/{trace_id}",
                "/compare",
                "/policy",
            )
            for path in pages:
                cells = []
                for since in ("30d", "24h"):
                    times = []
                    for _ in range(ROUNDS):
                        started = time.perf_counter()
                        browser.open(console.url(f"{path}?since={since}")).close()
                        times.append(time.perf_counter() - started)
                    cells.append(f"{statistics.median(times):.2f}")
                print(f"| {path.replace(trace_id, 'TRACE')} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
