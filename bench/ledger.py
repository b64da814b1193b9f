"""A month of a fleet's summaries in PostgreSQL, and what commands then take: python -m bench.ledger"""

import argparse
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from collector_svc.record.batches import RUNS, Redacted
from collector_svc.record.pseudonyms import Hasher
from collector_svc.record.summary import Summary, decode_lines, summary_batches
from tests.archive.harness import Imported, run
from tests.support.postgres import Postgres, execute

MONTH, DAYS = datetime(2026, 6, 1, tzinfo=UTC), 30
MODELS = ("gpt-4o", "gpt-4o-mini", "claude-sonnet-4-5", "claude-haiku-4-5", "text-embedding-3-small")
SERVICES, CALLS_A_RUN, RUNS_A_PERSON, RUNS_A_BATCH, ROUNDS = 20, 2, 100, 2000, 5
TEAMS = {"fields": {"app.team": "retain"}}
# A child starts with its parent's peak of memory, so a small process stands in between.
MEASURER = """import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""
SERVER = ("shared_buffers = 2GB", "max_wal_size = 8GB", "checkpoint_timeout = 15min")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.ledger", description=__doc__)
    parser.add_argument("--calls", type=int, default=20_000_000)
    parser.add_argument(
        "--database", metavar="URL", help="a database of your own, which is filled if it is empty"
    )
    options = parser.parse_args()
    if options.database:
        measure(options.database, options.calls)
        return
    with closing(Postgres(*SERVER)) as server:
        measure(server.new_url(), options.calls)


def measure(url: str, calls: int) -> None:
    with tempfile.TemporaryDirectory() as directory:
        processors = {"cost": {"group_by": ["app.team"]}, "redaction": TEAMS, "redaction/archive": TEAMS}
        archive = Imported(
            Path(directory), {"processors": processors, "exporters": {"archive": {"database": url}}}
        )
        archive.ok("migrate")
        if not execute(url, "SELECT 1 FROM archive_runs LIMIT 1"):
            fill(archive, calls)
        ((size,),) = execute(url, "SELECT pg_database_size(current_database())")
        ((stored,),) = archive.sql("SELECT sum(calls) FROM spend")
        ((rollups,),) = execute(url, "SELECT count(*) FROM archive_rollups")
        print(
            f"{stored:,} calls in {size / 1e9:.1f} GB, {size / stored:.0f} bytes each; {rollups:,} roll-ups"
        )
        month, people = ("--month", f"{MONTH:%Y-%m}"), random.sample(range(people_in(stored)), ROUNDS)
        hours = ("--since", f"{MONTH:%Y-%m}-15T12:00", "--until", f"{MONTH:%Y-%m}-15T13:00")
        for name, commands in {
            "start-up alone": [("hash", "x")] * ROUNDS,
            "a month's spend": [("report", "spend", *month)] * ROUNDS,
            "by team and day": [("report", "spend", "--by", "app.team,day", *month)] * ROUNDS,
            "erasing a person": [("subject", "erase", f"customer-{each}") for each in people],
            "an hour's errors": [("report", "errors", *hours)] * ROUNDS,
            "a day's errors": [
                ("report", "errors", "--since", f"{MONTH:%Y-%m}-15", "--until", f"{MONTH:%Y-%m}-16")
            ],
        }.items():
            seconds, memory = zip(
                *(timed(*each, "-c", archive.config_path) for each in commands), strict=True
            )
            print(
                f"{name:18}{statistics.median(seconds):6.2f} s, at most {max(seconds):.2f} s and {max(memory):.0f} MiB"
            )


def people_in(calls: int) -> int:
    return max(calls // CALLS_A_RUN // RUNS_A_PERSON, ROUNDS)


def timed(*arguments: object) -> tuple[float, float]:
    """The seconds and the MiB of a whole command, in a new process."""
    command = [sys.executable, "-c", MEASURER, sys.executable, "-m", "collector_svc", *map(str, arguments)]
    seconds, memory = map(float, subprocess.check_output(command).split())
    return seconds, memory / 1024


def fill(archive: Imported, calls: int) -> None:
    """Through the archive's own writer, in order of time."""
    seconds = done = 0
    with closing(archive.archive.storage.writer()) as writer:
        for summaries in made_up(archive, calls // CALLS_A_RUN):
            batch, began = Redacted.joined(list(summary_batches(summaries))), time.perf_counter()
            writer.write(batch)
            seconds, done = seconds + time.perf_counter() - began, done + CALLS_A_RUN * len(summaries)
            if done % (calls // 10) < CALLS_A_RUN * RUNS_A_BATCH:
                print(f"{done:,} calls written, at {done / seconds:,.0f} a second", flush=True)


def made_up(archive: Imported, count: int) -> Iterator[list[Summary]]:
    """Variations of a real summary. Each service has three models, two teams and a new prompt each week."""
    batches = archive.passes(run({"user.id": "x", "session.id": "y", "app.team": "z"}))
    (model,) = (each for batch in batches if batch.payload == RUNS for each in decode_lines(batch.data))
    chance, hasher = random.Random(1), Hasher(archive.archive.config.service.keys.current)
    for first in range(0, count, RUNS_A_BATCH):
        summaries = []
        for number in range(first, min(first + RUNS_A_BATCH, count)):
            at, service = (
                int((MONTH.timestamp() + DAYS * 86400 * number / count) * 1e6),
                chance.randrange(SERVICES),
            )
            person = hasher.identity(f"customer-{chance.randrange(people_in(count * CALLS_A_RUN))}")
            own = {
                "service": f"service-{service}",
                "prompt_version": f"v{DAYS * number // count // 7}",
                "actor": person,
                "session": hasher.identity(f"session-{number}"),
                "attributes": {"app.team": f"team-{service // 2 + chance.randrange(2)}"},
            }
            calls = []
            for _ in range(CALLS_A_RUN):
                name, tokens = (
                    MODELS[(service + chance.randrange(3)) % len(MODELS)],
                    chance.randrange(100, 9000),
                )
                ids = {
                    "span_id": chance.randbytes(8).hex(),
                    "response_id": f"chatcmpl-{chance.randbytes(14).hex()}",
                }
                usage = {"model": name, "request_model": name, "input_tokens": tokens, "cost": tokens / 1e6}
                calls.append(replace(model.calls[0], start_us=at, **ids, **usage, **own))
            times = {"start_time": at, "end_time": at + 10**6, "decided_us": at + 7 * 10**6}
            ids = {"trace_id": chance.randbytes(16).hex(), "identities": [person, own["session"]]}
            summaries.append(replace(model, calls=calls, **ids, **times, **own))
        yield summaries


if __name__ == "__main__":
    main()
