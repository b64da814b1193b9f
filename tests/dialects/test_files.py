"""A library is one data file."""

import json
import re
from importlib.resources import files
from pathlib import Path

import pytest
from typer.testing import CliRunner

from collector_svc.cli.main import application
from collector_svc.dialects.library import built_in_libraries
from collector_svc.dialects.settings import load_library
from collector_svc.genai.facts import Usage
from collector_svc.genai.fields import FIELDS
from collector_svc.inspect.schema_report import changes, load_policies
from collector_svc.otlp.json_writer import to_json
from collector_svc.settings.errors import UserError
from tests.support.corpus import parse_line
from tests.support.offline import Processed
from tests.support.spans import attributes, chat, request, span, spans_in
from tests.support.trace import read

MANUAL = (Path(__file__).parents[2] / "docs" / "dialects.md").read_text()
# The made-up library of the manual's example.
LOOM = re.search(r"```yaml\n(name: loom\n.*?)```", MANUAL, re.S)[1]


@pytest.fixture
def library(tmp_path):
    def write(text):
        (tmp_path / "loom.yaml").write_text(text)
        return str(tmp_path / "loom.yaml")

    return write


def loom_run():
    reply = {"text": "It ships on Monday", "meta": {"tokens": {"fresh": 600, "cached": 400, "out": 100}}}
    root = span({"loom.step": "Flow", "loom.customer": "zx81fan"}, end=9)
    call = span(
        {
            "loom.step": "Weave",
            "loom.engine": "gpt-4o-mini",
            "loom.ask": "my divorce",
            "loom.reply": json.dumps(reply),
        },
        events={"loom.done": {"why": "CUT"}},
        parent=root,
    )
    return root, call, span({"loom.step": "Shuttle", "loom.tool": "track_parcel"}, parent=root)


def test_a_made_up_library_is_priced_classified_and_redacted_with_one_file_and_no_code(library, tmp_path):
    library(LOOM)
    (tmp_path / "collector.yaml").write_text("dialect: {files: loom.yaml}")
    (tmp_path / "run.jsonl").write_bytes(to_json(request(*loom_run())))
    known, unknown = (
        CliRunner().invoke(
            application(), ["process", str(tmp_path / "run.jsonl"), *more], catch_exceptions=False
        )
        for more in (["--config", str(tmp_path / "collector.yaml")], [])
    )
    assert known.exit_code == unknown.exit_code == 0
    known, unknown = known.stdout_bytes, unknown.stdout_bytes
    root, call, tool = map(attributes, sorted(spans_in(parse_line(known)), key=lambda each: each.span_id))
    assert root["collector.run.cost"] == pytest.approx((600 * 0.15 + 400 * 0.075 + 100 * 0.6) / 1e6)
    assert (call["gen_ai.usage.input_tokens"], call["collector.error.reason"]) == (1000, "truncated")
    assert (call["loom.engine"], call["loom.ask"], root["loom.customer"][:5]) == (
        "gpt-4o-mini",
        "<REDACTED>",
        "hash:",
    )
    assert tool["gen_ai.tool.name"] == "track_parcel"
    assert b"4+dialects." in known and b"collector.run.cost" not in unknown


@pytest.mark.parametrize(
    ("scope", "version", "applies"),
    [
        ("loom.core", "1.4.0", True),
        ("loom", "1.9rc1", True),
        ("loom", "2.0", False),
        ("loom", "", False),
        ("other", "1.4", False),
    ],
)
def test_a_file_can_apply_to_some_versions_of_a_scope(library, scope, version, applies):
    path = library(
        'name: x\napplies_to: {scope: loom*, version: ">=1.2,<2"}\nusage: {input_includes_cache: false}'
    )
    sent = request(chat({"gen_ai.usage.cache_read.input_tokens": 400}), scope=scope)
    sent.resource_spans[0].scope_spans[0].scope.version = version
    tokens = Processed([sent], {"dialect": {"files": path}}).metric(
        "collector_tokens_total", token_type="input"
    )
    assert tokens == (1000 if applies else 600)


def test_a_providers_usage_object_is_read_from_a_path_and_only_where_the_file_applies(library):
    path = library("name: x\napplies_to: {has: x.type}\nfields:\n  usage: {key: out, path: steps.1.usage}")
    output = json.dumps({"steps": [{}, {"usage": {"inputTokens": 5, "outputTokens": 2}}]})
    assert read(span({"x.type": 1, "out": output}), files=path).facts.usage == Usage(5, 2)
    assert read(span({"out": output}), files=path).facts.usage is None
    assert read(span({"x.type": 1, "out": output[:-9]}), files=path).facts.usage is None  # cut short


def test_own_keys_beat_own_files_which_beat_the_built_in_ones(library):
    path, sent = library("name: x\nrank: 99\nfields: {request_model: b}"), chat({"a": "first", "b": "second"})
    assert read(sent, files=path).facts.model == "second"
    assert read(sent, files=path, keys={"request_model": "a"}).facts.model == "first"


def test_a_file_cannot_let_out_what_the_built_in_tags_hide(library):
    tags = "{gen_ai.prompt: retain, gen_ai.prompt.0.content: retain, x.*: retain, x.password: retain, model: hash}"
    path = library(f"name: x\ntags: {tags}\nbag_tags: {{user: retain, api_key: retain}}")
    given = dict.fromkeys(
        ["gen_ai.prompt", "gen_ai.prompt.0.content", "x.password", "x.api_key", "model"], "private"
    )
    sent = span(given | {"x.plan": "gold", "metadata": '{"user": "private", "api_key": "private"}'})
    result = Processed([request(sent)], {"dialect": {"files": path}})
    assert b"private" not in result.bytes and result.of(sent)["x.plan"] == "gold"


def test_the_schema_diff_shows_what_a_file_exposes(library, tmp_path):
    (tmp_path / "old.yaml").write_text("{}")
    (tmp_path / "new.yaml").write_text(f"dialect: {{files: {library(LOOM)}}}")
    found = changes(load_policies(tmp_path / "old.yaml"), load_policies(tmp_path / "new.yaml"))
    assert {each.field for each in found if each.exposes} >= {"loom.engine", "loom.step", "loom.tool"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("fields:\n  input_token: a", ":3: fields.input_token: unknown field; did you mean input_tokens?"),
        (
            "fields:\n  kind:\n    key: a\n    values:\n      b: modle",
            ":6: fields.kind.values.b: unknown kind; did you mean model?",
        ),
        (
            "fields:\n  tool:\n    - a\n    - key: b\n      paht: c",
            ":6: fields.tool[1].paht: unknown key; did you mean path?",
        ),
        ("fields:\n  tool: {path: a}", ":3: fields.tool.key: this key is required"),
        (
            "fields:\n  tool: {key: a, flattened: true}",
            ":3: fields.tool.flattened: this is for input_messages",
        ),
        ("tags:\n  a: checked\n  b: contnet", ":4: tags.b: unknown tag; did you mean content?"),
        ('tags:\n  "*": checked', ":3: tags.*: expected a key, or a glob with some fixed text"),
        ("usage: {input_includes_cache: false}", ":2: usage: this would change every library's counts"),
        ("applies_to:\n  scope: a\n  version: 1.2", ":4: applies_to.version: expected a range of versions"),
        ("applies_to: {version: '>1'}", ":2: applies_to: version goes with scope"),
        ("fields:\n  tool: {key: a, path: 'a[0]'}", ":3: fields.tool.path: expected names and numbers"),
        (
            "fields:\n  finish_reason: {key: a, values: {b: lenght}}",
            ":3: fields.finish_reason.values.b: unknown",
        ),
        ("fields: [a", ":2: not valid YAML"),
    ],
)
def test_a_fault_names_the_file_and_the_line(library, text, message):
    path = library(f"name: x\n{text}")
    with pytest.raises(UserError, match=re.escape(path + message)):
        load_library(Path(path))


def test_the_built_in_files_pass_the_checks_of_a_users_file_and_tag_no_key_twice():
    paths = sorted(
        files("collector_svc.dialects").joinpath("libraries").iterdir(), key=lambda path: path.name
    )
    assert tuple(map(load_library, paths)) == built_in_libraries()
    tagged = [key for each in built_in_libraries() for key in each.tags]
    assert len(tagged) == len(set(tagged))


def test_the_manual_lists_every_field():
    assert {field for field in FIELDS if f"`{field}`" not in MANUAL} == set()


def test_a_count_comes_from_the_first_place_that_has_one(library):
    path = library("name: x\nfields:\n  input_tokens: [{key: a, path: absent}, {key: a, path: in}, b]")
    assert read(span({"a": '{"in": 100}', "b": 5}), files=path).facts.usage == Usage(100)
    assert read(span({"a": "{}", "b": 5}), files=path).facts.usage == Usage(5)


@pytest.mark.parametrize(
    "reply", ["{'meta': [{'in': 9}], 'x': None}", "Reply(id='a', meta=[Meta(x=-1, **y, n=f(2))], z=1)"]
)
def test_a_path_goes_into_a_python_repr(library, reply):
    path = library("name: x\nfields:\n  input_tokens: [{key: a, path: meta.0.in}, {key: a, path: z}]")
    assert read(span({"a": reply}), files=path).facts.usage == Usage(9 if reply[0] == "{" else 1)


@pytest.mark.parametrize(
    ("tags", "fields"),
    [
        ("{x.tool: drop, x.meta: redact}", {}),
        ("{}", {"x.tool": "hash", "x.meta#who": "redact", "x.meta": "retain"}),
    ],
)
def test_what_a_file_or_a_path_rule_hides_does_not_come_back_under_a_standard_key(library, tags, fields):
    path = library(f"name: x\nfields:\n  tool: x.tool\n  agent: {{key: x.meta, path: who}}\ntags: {tags}")
    sent = [request(span({"kind": "tool", "x.tool": "private_tool", "x.meta": '{"who": "private_agent"}'}))]
    assert (
        b"private"
        not in Processed(
            sent, {"dialect": {"files": path}, "processors": {"redaction": {"fields": fields}}}
        ).bytes
    )
