"""Drives a real service through crashes, restarts, outages, damage, clock steps and reloads, and audits every item.

The long round: python -m tests.faults.harness --kills 200 --spans 2000000
"""

import argparse
import contextlib
import functools
import os
import random
import re
import resource
import signal
import sqlite3
import sys
import tempfile
import time
from collections import Counter

import psutil

from collector_svc.store.database import PAGE_SIZE
from tests.faults.ledger import CANARY, PROBABILITY, TENANTS, LedgerBackend, Sender, audit
from tests.support.clock import WallClock
from tests.support.service import RunningService
from tests.support.waiting import wait_until

MOODS = [
    "down",
    "slow",
    "throttling",
    "unauthorized",
    "hanging up",
    "400",
    "404",
    "500",
    "sign-in page",
    "slow for each span",
]
FAULTS = [*MOODS, "full disk", "reload", "bad reload", "worker kill", "huge span", "clock step"]
KILLS_FOR_A_DAMAGED_PAGE = 10
_PAYLOADS = {"spans": "traces", "log_records": "logs", "data_points": "metrics"}
_PENDING = ("collector_spans_pending", "collector_log_records_pending", "collector_data_points_pending")


class Round:
    def __init__(self, directory, seed, huge_size=39 * 2**20):
        self.huge_size = huge_size
        self.clock = WallClock(directory)
        self.rng = random.Random(seed)
        self.backends = {transport: LedgerBackend(seed) for transport in ("grpc", "http")}
        exporters = self.backends["grpc"].exporter(
            "grpc",
            timeout="1s",
            outbox_size="4MiB",
            when=f'run.all_attributes["tenant"] == "{TENANTS["grpc"]}"',
        )
        exporters |= self.backends["http"].exporter(
            "http", timeout="1s", redaction="redaction/masked", when="otherwise"
        )
        sampling = {"probability": PROBABILITY, "first_per_deployment": 0}
        readable = {"fields": {"tenant": "retain", "series": "retain"}}
        self.service = RunningService(
            directory,
            {
                "processors": {
                    "sampling": sampling,
                    "redaction": readable,
                    "redaction/masked": readable | {"content": "mask"},
                },
                "exporters": exporters,
                "service": {"runs": {"root_grace": "100ms", "idle_timeout": "2s"}, "drain_timeout": "1s"},
            },
            self.clock.env,
        )
        self.allowance = 0
        self.senders = [
            Sender(self.service, name, seed, lambda: self.acknowledged < self.allowance)
            for name in ("grpc", "http")
        ]
        self.faults = Counter()
        self.earlier_counts = Counter()  # lifetime counts whose own page was damaged

    @property
    def acknowledged(self):
        return sum(sender.acknowledged for sender in self.senders)

    def play(self, kills, spans):
        self.service.start()
        for sender in self.senders:
            sender.start()
        faults = FAULTS * (1 + 2 * kills // len(FAULTS))
        self.rng.shuffle(faults)
        for number in range(kills):
            # Each kill comes while its share of the traffic is still on the way through.
            before, self.allowance = self.acknowledged, spans * (number + 1) // kills
            for fault in faults[number::kills]:
                self.cause(fault)
            target = before + (self.allowance - before) * self.rng.uniform(0.7, 1)
            if number % 2 == 0:
                self.restart_gracefully()
            self.heal(after=self.rng.uniform(0, 1))
            wait_until(lambda target=target: self.acknowledged >= target, "traffic to flow", 180)
            time.sleep(self.rng.uniform(0, 0.3))
            self.service.kill()
            self.faults["SIGKILL"] += 1
            if number % KILLS_FOR_A_DAMAGED_PAGE == 1:
                self.damage_a_page()
            self.service.configure({"service": {"workers": self.rng.choice([1, 2])}})
            self.service.start()
        wait_until(lambda: self.acknowledged >= spans, "the last traffic", 180)
        for sender in self.senders:
            sender.stopping = True
        wait_until(lambda: all(sender.finished for sender in self.senders), "the senders", 180)
        wait_until(lambda: not any(map(self.service.metric, _PENDING)), "the store to drain", 600)

    def cause(self, fault):
        self.faults[fault] += 1
        if fault in MOODS:
            self.rng.choice(list(self.backends.values())).mood = fault
        elif fault == "full disk":
            self._limit_writes(self.rng.choice([1, 2**20]))
        elif fault == "huge span":
            self.rng.choice(self.senders).huge_sizes.append(self.huge_size)
        elif fault == "clock step":
            self.clock.step_to(self.rng.choice([-3600, 0, 40 * 86400]))
        elif fault == "reload":
            self.service.configure({"processors": {"errors": {"eval_threshold": self.rng.random()}}})
        elif fault == "bad reload":
            self.service.configure({"processors": {"errors": {"eval_threshold": "high"}}})
        else:
            with contextlib.suppress(psutil.NoSuchProcess, IndexError):
                self.service.workers[0].kill()
        if "reload" in fault:
            self.service.process.send_signal(signal.SIGHUP)
        time.sleep(self.rng.uniform(0.2, 0.8))

    def restart_gracefully(self):
        """With traffic on its way, and with whatever faults are in force."""
        self.faults["SIGTERM"] += 1
        assert self.service.stop() in (0, 3), self.service.log[-2000:]
        self.service.configure({"processors": {"errors": {"eval_threshold": 0.5}}})
        self.service.start()

    def damage_a_page(self):
        """The log is first written into the file, or it might hold a newer copy of the page."""
        self.faults["damaged page"] += 1
        for sender in self.senders:
            sender.note_damage()
        path = self.service.state_dir / "store.db"
        with contextlib.closing(sqlite3.connect(path)) as store:
            ledger = {row[:3]: row[3] for row in store.execute("SELECT * FROM ledger")}
            (ledger_page,) = store.execute(
                "SELECT rootpage FROM sqlite_schema WHERE name = 'ledger'"
            ).fetchone()
        data = path.read_bytes()
        written = [at for at in range(0, len(data), PAGE_SIZE) if any(data[at : at + PAGE_SIZE])]
        with path.open("r+b") as file:
            os.pwrite(file.fileno(), bytes(PAGE_SIZE), start := self.rng.choice(written))
        if start == (ledger_page - 1) * PAGE_SIZE:
            self.earlier_counts.update(ledger)

    def counted(self, exporter, outcome, noun="spans"):
        earlier = self.earlier_counts[exporter, _PAYLOADS[noun], outcome]
        return earlier + self.service.metric(
            f"collector_{noun}_lifetime_total", exporter=exporter, outcome=outcome
        )

    @property
    def forgotten(self):
        return sum(map(int, re.findall(r"(\d+) decided runs are forgotten", self.service.log)))

    def heal(self, after):
        time.sleep(after)
        self._limit_writes(resource.RLIM_INFINITY)
        self.service.configure({"processors": {"errors": {"eval_threshold": 0.5}}})
        for backend in self.backends.values():
            backend.mood = "well"

    def _limit_writes(self, size):
        resource.prlimit(self.service.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    def findings(self):
        runs = {trace_id: run for sender in self.senders for trace_id, run in sender.runs.items()}
        found = Counter()
        for transport, backend in self.backends.items():
            counted = functools.partial(self.counted, f"otlp_{transport}/backend")
            tenant = TENANTS[transport]
            found.update(audit(runs, tenant, backend, counted, self.forgotten))
            for noun in ("log_records", "data_points"):
                sent = {each for sender in self.senders for each in sender.untraced[noun, tenant]}
                lost = len(sent - backend.untraced[noun]) - int(counted("store_damaged", noun))
                found[f"lost {noun}"] += max(lost, 0)
                found["misrouted"] += len(backend.untraced[noun] - sent)
                found["dead letters"] += int(counted("dead_letter", noun))
        readable = (self.service.log + self.service.metrics_text()).encode() + self.service.state_bytes()
        found["canaries"] += readable.count(CANARY.encode())
        return dict(found)

    def close(self):
        self.service.kill()
        for backend in self.backends.values():
            backend.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("--kills", 200), ("--spans", 2_000_000), ("--seed", 1)):
        parser.add_argument(name, type=int, default=default)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as directory,
        contextlib.closing(Round(directory, options.seed)) as round_,
    ):
        round_.play(options.kills, options.spans)
        findings = round_.findings()
        runs = [(trace_id, run) for sender in round_.senders for trace_id, run in sender.runs.items()]
        print(
            f"{round_.acknowledged:,} spans acknowledged in {len(runs):,} runs; faults: {dict(round_.faults)}"
        )
        repairs = round_.service.log.count("The damaged store is kept")
        print(f"{repairs} repairs, which forgot {round_.forgotten:,} decided runs")
        for failure in set(re.findall(r"The \w+ processor failed.*", round_.service.log)):
            print(failure)
        for transport, backend in round_.backends.items():
            distinct = sum(map(len, backend.seen.values()))
            late = [
                trace_id in backend.seen
                for trace_id, run in runs
                if run.late_error and not run.must_keep and run.tenant == TENANTS[transport]
            ]
            print(
                f"{transport}: {distinct:,} spans delivered, {backend.deliveries - distinct:,} repeats; "
                f"{sum(late):,} of {len(late):,} second chances taken; "
                f"{len(backend.untraced['log_records']):,} log records; "
                f"{len(backend.untraced['data_points']):,} data points; "
                f"{backend.excused:,} spans of runs that awaited their root did not survive a damaged page; "
                f"{round_.counted(f'otlp_{transport}/backend', 'store_damaged'):,.0f} spans reported destroyed"
            )
    print(", ".join(f"{count} {what}" for what, count in findings.items()))
    blamed = findings.pop("blamed runs", 0)
    return any(findings.values()) or blamed > options.kills // 50


if __name__ == "__main__":
    sys.exit(main())
