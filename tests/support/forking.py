"""Runs the command in real processes that are forked from one which has already loaded the libraries.

Loading them takes longer than most tests do. `service.cli` and `service.RunningService` say when they start afresh.
"""

import multiprocessing
import os
import signal
import socket
import subprocess
import sys

_server = multiprocessing.get_context("forkserver")
_server.set_forkserver_preload(["tests.support.preloaded"])


class Forked:
    """As much of `subprocess.Popen` as the tests and the service use."""

    def __init__(self, context, target, *arguments):
        self._process = context.Process(target=target, args=arguments)
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    returncode = property(poll)

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(str(self.pid), timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def can_fork(env):
    """A path of one's own takes effect only when Python starts."""
    return env is None or env.get("PYTHONPATH") == os.environ.get("PYTHONPATH")


def start(arguments, stdin, stdout, stderr, cwd=None, env=None):
    """The streams are paths."""
    place = cwd or os.getcwd(), dict(os.environ if env is None else env)
    return Forked(_server, _command, list(map(str, arguments)), (stdin, stdout, stderr), *place)


def _command(arguments, streams, cwd, env):
    from collector_svc.__main__ import main
    from collector_svc.service import spawn

    for number, path in enumerate(streams):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT if number else os.O_RDONLY), number)
    sys.stdin = open(0)  # noqa: SIM115
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.argv = ["collector-svc", *arguments]
    spawn.spawn_worker = _fork_first_worker  # later ones come through a name that is already bound
    try:
        main()
    finally:
        for worker in multiprocessing.active_children():
            worker.kill()  # or this process would wait for it


def _fork_first_worker():
    from collector_svc.service import spawn, worker

    ours, theirs = socket.socketpair()

    def serve():
        ours.close()
        os.setpgid(0, 0)
        sys.argv[1:] = [str(theirs.detach())]
        sys.exit(worker.main())

    with theirs:
        return spawn.Spawned(Forked(multiprocessing.get_context("fork"), serve), ours)
