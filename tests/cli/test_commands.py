import csv
import gzip
import json
import os
import pty
import re
import subprocess
from importlib.metadata import version
from pathlib import Path

import pytest
import yaml

from collector_svc.otlp.json_writer import to_json
from collector_svc.redaction import walk
from tests.support.corpus import parse_line
from tests.support.service import COMMAND, SECRET, cli
from tests.support.spans import attributes, chat, log, logs_in, request, span, spans_in

EMAIL = "ada.nowak@example.org"
ROOT = Path(__file__).parents[2]


@pytest.fixture
def config(tmp_path):
    def write(name="collector.yaml", **sections):
        (tmp_path / name).write_text(
            yaml.safe_dump({"service": {"secret": SECRET}} | sections, sort_keys=False)
        )
        return tmp_path / name

    return write


@pytest.fixture
def traces(tmp_path):
    root = span(
        {
            "user.id": EMAIL,
            "app.note": "private words",
            "actor": "nowak84",
            "cart.nowak84.total": 1,
            f"app.{EMAIL}.3": 1,
        },
        name="agent \x1b[2J[bold]",
    )
    (tmp_path / "traces.jsonl").write_bytes(
        to_json(request(root, chat({"gen_ai.prompt": f"I am {EMAIL}"}, parent=root, error="429 rate limit")))
        + b"\n"
    )
    return tmp_path / "traces.jsonl"


def test_version():
    build = " (compiled)" if walk.__file__.endswith(".so") else ""
    assert cli("--version").stdout == f"collector-svc {version('collector-svc')}{build}\n"


def test_the_demo_shows_before_and_after_on_one_screen(tmp_path):
    result = cli("demo", cwd=tmp_path, env=os.environ | {"OTEL_SDK_DISABLED": "true"})
    assert (result.returncode, result.stderr) == (0, "")
    categories = [f"{name}_error" for name in ("provider", "format", "cost", "safety", "content")]
    for fact in (
        "jane.doe@example.com",
        "<REDACTED>",
        "<PERSON>",
        "<CREDIT_CARD>",
        "hash:",
        "$1.14",
        "kept: expensive",
        "sampled out",
        *categories,
    ):
        assert fact in result.stdout
    assert len(result.stdout.splitlines()) <= 24 and not list(tmp_path.iterdir())


def test_the_starting_config_is_valid():
    result = cli("validate", "--config", ROOT / "config" / "collector.yaml")
    assert result.returncode == 0 and "is valid" in result.stdout


def test_process_reads_every_form_of_file(tmp_path):
    sent = [span() for _ in range(9)]
    texts = [to_json(request(each)) for each in sent]
    pretty = [json.dumps(json.loads(text), indent=2).encode() for text in texts]
    files = {
        "bom.jsonl": b"\xef\xbb\xbf" + texts[0] + b"\r\n\r\n" + texts[1],
        "pretty.json": b"\n" + pretty[2] + b"\n" + pretty[3],
        "traces.pb": request(sent[4]).SerializeToString(),
        "logs.pb": request(log("text", of=sent[4])).SerializeToString(),
        "traces.jsonl.gz": gzip.compress(texts[5]),
        "list.json": b"[\n%b,\n%b\n]" % (texts[7], pretty[8]),
        "empty.jsonl": b"",
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    result = cli("process", *files, "-", stdin=texts[6].decode(), cwd=tmp_path)
    requests = [parse_line(line) for line in result.stdout.splitlines()]
    assert {each.span_id for each in spans_in(*(r for r in requests if hasattr(r, "resource_spans")))} == {
        each.span_id for each in sent
    }
    assert len(logs_in(*(r for r in requests if hasattr(r, "resource_logs")))) == 1
    assert "9 spans and 1 log records in 9 runs" in result.stderr
    assert {path.name for path in tmp_path.iterdir()} == set(files)


def test_process_gives_what_the_named_exporter_would_get_and_contacts_nothing(traces, config, backend):
    exporters = backend.exporter() | backend.exporter(name="debug", redaction="redaction/debug")
    path = config(processors={"redaction/debug": {"content": "mask"}}, exporters=exporters)
    prompts = [
        attributes(spans_in(parse_line(cli("process", traces, "--config", path, *more).stdout))[1])[
            "gen_ai.prompt"
        ]
        for more in ((), ("--exporter", "otlp_http/debug"))
    ]
    assert prompts == ["<REDACTED>", "I am <EMAIL_ADDRESS>"] and not backend.calls


def test_process_gives_out_what_came_before_a_bad_line_and_names_it(traces):
    traces.write_bytes(traces.read_bytes() + b'{"resourceSpans": [private words\n')
    result = cli("process", traces)
    assert (result.returncode, result.stderr) == (1, f"error: {traces}:2: not valid JSON\n")
    assert len(spans_in(parse_line(result.stdout))) == 2


def test_a_fault_in_pretty_printed_json_is_given_its_line(tmp_path):
    (tmp_path / "bad.json").write_text('{\n  "resourceSpans": [\n\n    oops\n  ]\n}')
    assert "bad.json:4: not valid JSON" in cli("process", tmp_path / "bad.json").stderr


def test_process_streams_and_shows_progress_on_a_terminal():
    ours, theirs = pty.openpty()
    env = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        [*COMMAND, "process", "-"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=theirs, env=env
    ) as process:
        for _ in range(20):
            process.stdin.write(to_json(request(span({"gen_ai.prompt": "x" * 10**6}))) + b"\n")
        process.stdin.flush()
        assert b"<REDACTED>" in process.stdout.readline()  # while its input is still open
        assert b"spans and logs" in os.read(ours, 4096)
        process.kill()


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["process", "gone.jsonl"], "cannot read gone.jsonl: No such file"),
        (["process", "."], "it is a directory"),
        (["process", ROOT / "pyproject.toml"], "pyproject.toml:1: not valid JSON"),
        (["process", "-", "--exporter", "fil"], "did you mean file?"),
        (["validate", "--config", "gone.yaml"], "cannot read gone.yaml"),
        (["run", "--forward", "http://localhost:4318"], "own http listener"),
        (["dead-letters", "list"], "there is no store"),
    ],
)
def test_bad_input_gets_one_line(tmp_path, arguments, said):
    result = cli(*arguments, cwd=tmp_path, stdin="")
    assert (result.returncode, result.stderr.count("\n")) == (1, 1) and said in result.stderr


def test_explain_tells_a_runs_story_and_shows_only_what_leaves(traces):
    trace = re.search(r'"traceId":"(\w+)"', traces.read_text())[1]
    shown = cli("explain", traces, "--trace", f"{trace[:8]}-{trace[8:12]}".upper()).stdout
    for fact in (
        trace,
        r"\$0\.000210",
        "provider_error: rate_limit",
        "by the rule errors",
        r"user\.id +hashed",
        r"app\.note +redacted +no tag",
        r"model +retained",
    ):
        assert re.search(fact, shown), fact
    assert "nowak" not in shown and "private" not in shown
    assert "\x1b" not in shown
    assert "no run with trace id ffff" in cli("explain", traces, "--trace", "ffff").stderr


def test_hash_prints_the_pseudonym_that_the_backend_has_under_each_secret(traces, config):
    exported = attributes(spans_in(parse_line(cli("process", traces, "--config", config()).stdout))[0])[
        "user.id"
    ]
    rotated = config(service={"secret": "newer", "previous_secrets": [SECRET]})
    current, previous = cli("hash", EMAIL.upper(), "--config", rotated).stdout.split()
    assert previous == exported != current


def test_explain_says_what_came_already_redacted(traces, tmp_path):
    (tmp_path / "out.jsonl").write_text(cli("process", traces).stdout)
    shown = cli("explain", tmp_path / "out.jsonl").stdout
    assert re.search(r"app\.note +came already redacted", shown) and not re.search(
        r"retained .*<REDACTED>", shown
    )


def test_explain_shows_markup_in_a_name_as_text(config, tmp_path):
    (tmp_path / "in.pb").write_bytes(request(span(name="[bold]\x1b[31m")).SerializeToString())
    retained = config(processors={"redaction": {"fields": {"span:name": "retain"}}})
    shown = cli("explain", tmp_path / "in.pb", "--config", retained).stdout
    assert "\x1b" not in shown and "[bold]" in shown


def test_schema_has_csv_and_json_forms(traces, config):
    formula = config(processors={"redaction": {"fields": {"=app.x": "hash"}}})
    rows = list(csv.reader(cli("schema", "-c", formula, "--format", "csv").stdout.splitlines()))
    assert rows[0] == ["field", "file"] and ["'=app.x", "hash"] in rows
    assert {"field": "user.id", "file": "hash"} in json.loads(cli("schema", "--format", "json").stdout)
    assert "app.note" in [row["key"] for row in json.loads(cli("schema", traces, "-f", "json").stdout)]


def test_schema_exits_1_on_an_exposure_or_when_asked_on_untagged_keys(traces, config):
    plain = config("plain.yaml")
    for name, policy in {
        "a": {"content": "retain"},
        "b": {"errors": "mask"},
        "c": {"vocabulary": "biopsy"},
    }.items():
        looser = config(f"{name}.yaml", processors={"redaction": policy})
        exposing = cli("schema", "--diff", plain, looser, "--format", "json")
        assert exposing.returncode == 1 and json.loads(exposing.stdout)[0]["exposes"] is True
    assert cli("schema", "--diff", looser, plain).returncode == 0
    tagged = config(
        "tagged.yaml", processors={"redaction": {"fields": {"app.*": "redact", "cart.*": "drop"}}}
    )
    flags = ([], ["--fail-on-untagged"], ["--fail-on-untagged", "-c", tagged])
    assert [cli("schema", traces, *each).returncode for each in flags] == [0, 1, 0]


def test_the_page_to_sign_has_only_the_traffics_keys_and_none_of_its_data(tmp_path, config):
    given = {"user.id": "u-1", "input.value": "biopsy", "app.plan": "pro", "score.jane@example.com": 1}
    (path := tmp_path / "in.pb").write_bytes(request(span(given), scope="shop.web").SerializeToString())
    exporters = {"file/apm": {"path": "a"}, "file/debug": {"path": "b", "redaction": "redaction/debug"}}
    policies = config(exporters=exporters, processors={"redaction/debug": {"content": "mask"}})
    page = cli("schema", path, "--page", "--config", policies).stdout
    strict, lax = page.split("To file/debug")
    assert "shop.web" in strict and "pseudonym: user.id" in strict and "Has no tag: app.plan" in strict
    assert "shape: input.value" in strict and "found in it: input.value" in lax and "Approved by" in lax
    assert not any(each in page for each in ("biopsy", "jane", "u-1", "db.query"))


def test_the_page_lists_the_tags_of_members_and_items_as_exceptions(tmp_path, config):
    given = {"input.value": '{"plan": "pro"}', "app.items.0.text": "a", "app.items.1.text": "b"}
    (path := tmp_path / "in.pb").write_bytes(request(span(given)).SerializeToString())
    fields = {"input.value#plan": "retain", "app.items.0.text": "drop", "app.items.1.text": "retain"}
    page = cli(
        "schema", path, "--page", "--config", config(processors={"redaction": {"fields": fields}})
    ).stdout
    readable = page.partition("Leaves readable:")[2].partition("  Leaves")[0]
    assert "input.value#plan" in readable and "app.items.1.text" in readable
    assert "Is removed: app.items.0.text" in page


def test_schema_shows_each_field_for_each_destination(config):
    exporters = {"file/apm": {"path": "a"}, "file/debug": {"path": "b", "redaction": "redaction/debug"}}
    shown = cli(
        "schema",
        "--config",
        config(
            processors={"redaction/debug": {"content": "mask", "fields": {"app.x": "hash"}}},
            exporters=exporters,
        ),
    ).stdout
    for row in (
        r"field +file/apm +file/debug",
        r"gen_ai\.input\.messages +redact.* mask",
        r"app\.x +redact.* hash",
        r"user\.id +hash +hash",
    ):
        assert re.search(row, shown), row


def test_schema_lists_untagged_keys_as_yaml_that_can_be_pasted(traces, config):
    listed = cli("schema", traces).stdout
    assert "private" not in listed and "nowak" not in listed
    assert "app.note" in yaml.safe_load(listed)["fields"]
    again = cli("schema", traces, "--config", config(processors={"redaction": yaml.safe_load(listed)})).stdout
    assert "app.note" not in again and "Not listed" in again


def test_schema_diff_says_what_a_change_exposes(config, tmp_path):
    old = config("old.yaml", processors={"redaction": {"fields": {"app.a": "retain"}}})
    new = config("new.yaml", processors={"redaction": {"fields": {"user.id": "retain"}, "content": "mask"}})
    shown = cli("schema", "--diff", old, new).stdout
    for row in (
        r"EXPOSES +file +user\.id +hash +retain",
        r"EXPOSES +file +gen_ai\.input\.messages",
        r"hides +file +app\.a",
    ):
        assert re.search(row, shown), row
    assert "gen_ai.request.model" not in shown
    for name, tag in (("v1.yaml", "hash"), ("v2.yaml", "MASK")):
        (tmp_path / name).write_text(f"version: 1.10\nfields: {{app.a: {tag}}}")
    assert re.search(
        r"EXPOSES .*app\.a +hash +mask",
        cli("schema", "--diff", tmp_path / "v1.yaml", tmp_path / "v2.yaml").stdout,
    )


def test_explain_says_where_each_count_came_from_and_which_keys_to_map(tmp_path):
    usage = {"prompt_tokens": 9, "completion_tokens": 2, "prompt_tokens_details": {"cached_tokens": 4}}
    read = chat({"output.value": json.dumps({"jane@example.com": {"usage": usage}})}, tokens=(9, 2))
    unread = span({"kind": "model.invoke", "model": "gpt-4o", "x.asked": 9, "x.answered": 2})
    (tmp_path / "in.jsonl").write_bytes(to_json(request(read, unread)))
    shown = " ".join(cli("explain", tmp_path / "in.jsonl").stdout.split())
    assert "input 9 gen_ai.usage.input_tokens" in shown and "jane" not in shown
    assert "cache_read 4 output.value#prompt_tokens_details.cached_tokens" in shown
    assert "among x.asked, x.answered, map that under dialect.keys as input_tokens" in shown
