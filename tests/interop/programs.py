"""Runs the programs that tools.mk installs."""

import json
import os
import socket
import subprocess
import urllib.request
from contextlib import contextmanager

import psutil

from tests.deploy.files import ROOT
from tests.support.waiting import wait_until

TOOLS = ROOT / ".tools"
PROMTOOL = TOOLS / "debian/usr/bin/promtool"

_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def run(*command, stdin=None, env=None, **options):
    """Its output, having checked that it succeeded."""
    result = subprocess.run(
        command, input=stdin, env=os.environ | (env or {}), capture_output=True, text=True, **options
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def fetch(url, body=None):
    data = body and json.dumps(body).encode()
    with _direct.open(urllib.request.Request(url, data, {"Content-Type": "application/json"})) as response:
        return json.load(response)


@contextmanager
def serving(command, port, directory, env=None):
    """Waits until the program listens on `port`, and checks that it listens on nothing but loopback."""
    log = directory / f"{port}.log"
    with log.open("wb") as output:
        process = subprocess.Popen(
            command, stdout=output, stderr=output, cwd=directory, env=os.environ | (env or {})
        )

    def listeners():
        assert process.poll() is None, log.read_text()
        return {
            each.laddr
            for each in psutil.Process(process.pid).net_connections()
            if each.status == psutil.CONN_LISTEN
        }

    try:
        wait_until(lambda: ("127.0.0.1", port) in listeners(), f"{command[0]} to listen", seconds=180)
        assert {host for host, _ in listeners()} <= {"127.0.0.1", "::ffff:127.0.0.1"}
        yield process
    finally:
        process.terminate()
        try:
            process.wait(30)
        except subprocess.TimeoutExpired:
            process.kill()
