"""A real PostgreSQL on loopback."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pytest

PASSWORD = "pass-of-the-tests"
_INITDB = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)


class Postgres:
    def __init__(self, *settings):
        """By default it does not wait for the disk."""
        if not _INITDB:
            pytest.skip("PostgreSQL's initdb is not installed")
        self._user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        self.directory, self._names = Path(tempfile.mkdtemp(prefix="postgres-")), itertools.count()
        (self.directory / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(self.directory, self._user)
        self._run(
            "initdb",
            "-U",
            "tests",
            "--pwfile=password",
            "--auth=scram-sha-256",
            "-E",
            "UTF8",
            "--no-locale",
            "-N",
        )
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        own = [
            f"port = {self.port}",
            "listen_addresses = '127.0.0.1'",
            "unix_socket_directories = ''",
            "timezone = 'Asia/Tokyo'",
        ]
        (self.directory / "data/postgresql.auto.conf").write_text(
            "\n".join([*own, *(settings or ["fsync = off"])])
        )
        self.start()

    def start(self):
        self._run("pg_ctl", "start", "--log", "log")

    def stop(self, mode="immediate"):
        """By default as in a crash."""
        self._run("pg_ctl", "stop", "--mode", mode)

    def close(self):
        self.stop()
        shutil.rmtree(self.directory)

    def new_url(self):
        """Of an empty schema."""
        name, url = f"s{next(self._names)}", f"postgresql://tests:{PASSWORD}@127.0.0.1:{self.port}/postgres"
        execute(url, f"CREATE SCHEMA {name}")
        return f"{url}?options=-csearch_path%3D{name}"

    def _run(self, program, *arguments):
        command = [Path(_INITDB).resolve().with_name(program), "-D", "data", *arguments]
        done = subprocess.run(command, cwd=self.directory, user=self._user, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


def execute(url, sql):
    with psycopg.connect(url) as db:
        cursor = db.execute(sql)
        return cursor.fetchall() if cursor.description else None


def tables_in(url):
    return [
        name
        for (name,) in execute(url, "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
    ]
