"""Traffic for the archive's tests, and ways to look at what became of it."""

import base64
import io
import json
import sys
import time
from contextlib import closing, redirect_stderr, redirect_stdout
from types import SimpleNamespace
from unittest.mock import patch

import duckdb
import yaml

from collector_svc.cli.main import main
from collector_svc.inspect.archives import find_archive, import_requests
from collector_svc.inspect.offline import Offline
from collector_svc.otlp.fragments import split_request
from collector_svc.store.clock import MachineTime
from tests.support.postgres import execute, tables_in
from tests.support.service import SECRET, bytes_of, cli, merged, signal_of
from tests.support.spans import chat, request, span

HOUR, DAY = 3600, 86400
PROCESSORS = {
    "invariants": {"requires_approval": ["issue_refund"]},
    "redaction/archive": {"content": "retain", "fields": {"app.feature": "retain"}},
}
ARCHIVE = {"archive": {"redaction": "redaction/archive"}}


def conversation(question, answer, system="Be brief."):
    def message(role, text):
        return {"role": role, "parts": [{"type": "text", "content": text}]}

    return {
        "gen_ai.input.messages": json.dumps([message("system", system), message("user", question)]),
        "gen_ai.output.messages": json.dumps([message("assistant", answer)]),
    }


def run(attributes=None, *, question="Where is my order?", answer="On its way.", call=None, **fields):
    """A root and one model call."""
    root = span(attributes, **({"name": "handle_request"} | fields))
    own = {key: value for key, value in (call or {}).items() if key in ("model", "tokens", "error")}
    extra = {key: value for key, value in (call or {}).items() if key not in own}
    start = fields.get("start", 0)
    return [
        root,
        chat(conversation(question, answer) | extra, parent=root, start=start, end=start + 0.5, **own),
    ]


def tool(name, parent, start, arguments="{}"):
    attributes = {"kind": "tool.call", "tool": name, "gen_ai.tool.call.arguments": arguments}
    return span(attributes, name=name, parent=parent, start=start, end=start + 0.01)


def trace_of(spans):
    return spans[0].trace_id.hex()


class Commands:
    """The command line of one config. `ok` and `fails` run it in this process, which saves a second each."""

    def __init__(self, config_path):
        self.config_path = config_path
        self.directory = config_path.parent / "archive"

    def process(self, *arguments, **options):
        result = cli(*arguments, "--config", self.config_path, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def call(self, arguments, stdin=""):
        out, err, code = io.StringIO(), io.StringIO(), None
        argv = ["collector-svc", *map(str, arguments), "--config", str(self.config_path)]
        with patch.object(sys, "argv", argv), patch.object(sys, "stdin", io.StringIO(stdin)):
            try:
                with redirect_stdout(out), redirect_stderr(err):
                    main()
            except SystemExit as ended:
                code = ended.code
        return SimpleNamespace(code=code, out=out.getvalue(), err=err.getvalue())

    def ok(self, *arguments, stdin=""):
        result = self.call(arguments, stdin)
        assert not result.code, (result.code, result.err)
        return result.out

    def fails(self, *arguments):
        result = self.call(arguments)
        assert str(result.code).startswith("error: "), result
        return result.code

    def json(self, *arguments):
        return json.loads(self.ok(*arguments, "--format", "json"))

    def sql(self, query):
        return [tuple(row.values()) for row in self.json("query", query)]

    @property
    def archive(self):
        return find_archive(self.config_path)

    @property
    def url(self):
        """Of its database, if it has one."""
        return yaml.safe_load(self.config_path.read_text())["exporters"]["archive"].get("database")

    def files(self, table):
        return list(self.directory.glob(f"{table}/day=*/*.parquet"))

    def everything(self):
        """Every byte on disk, and every file decoded too, since compression would hide a string."""
        if self.url:
            rows = [execute(self.url, f"TABLE {name}") for name in tables_in(self.url)]
            return repr(rows).encode() + b"".join(self.sealed())
        files = [path for path in self.directory.rglob("*") if path.is_file()]
        decoded = [duckdb.read_parquet(str(path)).fetchall() for path in files if path.suffix == ".parquet"]
        return bytes_of(files) + repr(decoded).encode()

    def sealed(self, where="true"):
        if self.url:
            found = execute(self.url, f"SELECT data::json->>'sealed' FROM archive_content WHERE {where}")
            return [base64.b64decode(text) for (text,) in found]
        pattern = self.directory / "content" / "*" / "*.parquet"
        return [blob for (blob,) in duckdb.sql(f"SELECT sealed FROM '{pattern}' WHERE {where}").fetchall()]


class Imported(Commands):
    """An archive that is written without a service."""

    def __init__(self, directory, config=None):
        directory.mkdir(exist_ok=True)
        super().__init__(directory / "collector.yaml")
        self.config = {"processors": PROCESSORS, "exporters": ARCHIVE, "service": {"secret": SECRET}}
        self.configure(config or {})

    def configure(self, changes):
        self.config = merged(self.config, changes)
        self.config_path.write_text(yaml.safe_dump(self.config))

    def add(self, *items, **origin):
        import_requests(self.archive, [_received(request(*items, **origin))])

    def passes(self, *groups):
        """The batches of a pipeline that decides after each group, as if the next came late."""
        archive = self.archive
        with Offline(archive.config, archive.name, summaries=True) as offline:
            return [batch for items in groups for batch in offline.process([_received(request(*items))])]

    def write(self, batches):
        with closing(self.archive.storage.writer()) as writer:
            for batch in batches:
                writer.write(batch)

    def clean_up(self):
        with closing(self.archive.storage.writer()) as writer:
            if self.url:
                writer.write_for("the service")
            writer.clean_up()


class Machine:
    """Stands in for the machine's clocks."""

    def __init__(self, url=None, clean_up=lambda: None):
        """A database has a clock of its own, so there the rows are made older, and an instance cleans up."""
        self.wall, self.uptime, self.boots = time.time() // DAY * DAY + 60, 1000.0, 0
        self.url, self._clean_up = url, clean_up

    def read(self):
        return MachineTime(str(self.boots), self.uptime, self.wall)

    def wait(self, seconds):
        self.wall, self.uptime = self.wall + seconds, self.uptime + seconds
        for name in tables_in(self.url) if self.url else ():
            if not name.startswith(("archive_erased", "archive_format")):
                execute(self.url, f"UPDATE {name} SET archived_at = archived_at - interval '{seconds} s'")
        if self.url:
            self._clean_up()

    def step(self, seconds):
        self.wall += seconds

    def reboot(self, off_for):
        self.wall, self.uptime, self.boots = self.wall + off_for, 10.0, self.boots + 1


def _received(built):
    return split_request(signal_of(built), built.SerializeToString())
