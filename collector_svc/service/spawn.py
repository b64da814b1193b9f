"""Starts a worker's process. It imports little, so that a worker can load its libraries while we load ours."""

import socket
import subprocess
import sys
from typing import NamedTuple


class Spawned(NamedTuple):
    process: "subprocess.Popen[bytes]"
    connection: socket.socket  # the worker ends when this closes


def spawn_worker() -> Spawned:
    ours, theirs = socket.socketpair()
    with theirs:
        command = [sys.executable, "-P", "-m", "collector_svc.service.worker", str(theirs.fileno())]
        # In a group of its own, so that a terminal's Ctrl-C reaches only the parent, which then drains.
        process = subprocess.Popen(
            command, pass_fds=[theirs.fileno()], stdin=subprocess.DEVNULL, process_group=0
        )
    return Spawned(process, ours)
