"""A real console process."""

import http.client
import re
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace
from urllib.parse import urlencode, urlsplit

from tests.support.waiting import wait_until

TOKENS = {"viewer": "a-token-for-the-viewer", "reviewer": "a-token-for-the-reviewer"}
USERS = [{"name": f"the {role}", "role": role, "token": token} for role, token in TOKENS.items()]
CONFIG = {"console": {"endpoint": "127.0.0.1:0", "users": USERS, "timeout": "2m"}}


class Console:
    def __init__(self, log_path):
        self._log_path = log_path

    @property
    def log(self):
        return self._log_path.read_text()

    @property
    def link(self):
        return (found := re.search(r"is at (\S+)\n", self.log)) and found[1]

    def url(self, path):
        return f"http://{urlsplit(self.link).netloc}{path}"

    def ask(self, path, role="reviewer", form=None, headers=None):
        given = {"Authorization": f"Bearer {TOKENS[role]}"} if role else {}
        given |= {"Content-Type": "application/x-www-form-urlencoded"} if form else {}
        connection = http.client.HTTPConnection(urlsplit(self.link).netloc, timeout=60)
        try:
            connection.request(
                "POST" if form else "GET", path, form and urlencode(form), given | (headers or {})
            )
            reply = connection.getresponse()
            return SimpleNamespace(status=reply.status, headers=reply.headers, text=reply.read().decode())
        finally:
            connection.close()

    def form_key(self, role="reviewer"):
        return re.search(r'name="form_key" value="(\w+)"', self.ask("/runs", role).text)[1]


@contextmanager
def running(directory, *arguments):
    console = Console(path := directory / "console.log")
    with path.open("w") as log:
        process = subprocess.Popen(
            [sys.executable, "-m", "collector_svc", *map(str, arguments)], stdout=log, stderr=log
        )
    try:
        wait_until(lambda: console.link or process.poll() is not None, "the console", 120)
        assert console.link, console.log
        yield console
        process.terminate()
        assert process.wait(20) == 0 and "A page failed" not in console.log, console.log
    finally:
        process.kill()
        process.wait()


def console_of(archive):
    return running(archive.config_path.parent, "console", "-c", archive.config_path)
