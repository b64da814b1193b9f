import pytest

from collector_svc.config.loading import load_config
from collector_svc.settings.errors import UserError
from collector_svc.settings.yaml_file import read_yaml
from tests.docs.test_manual import ROOT, blocks
from tests.support.offline import config_from

CLEAN = """\
processors:
  sampling: {probability: 0.1}
  redaction:
    fields: {app.feature: retain}
service:
  runs: {root_grace: 90s}
  limits: {disk: 64MiB}
"""


@pytest.fixture
def load(tmp_path):
    def load(text, **options):
        (tmp_path / "c.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_config(tmp_path / "c.yaml", **options)

    return load


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-16"),
        "---\n" + CLEAN.replace("retain", "RETAIN").replace("0.1", "10%") + "...\n",
        CLEAN.replace("90s", "1m 30s").replace("64MiB", "64 Mi").replace("0.1", '"1e-1"') + "exporters:\n",
    ],
)
def test_a_file_as_people_save_and_type_it_reads_as_the_clean_one(load, text):
    assert load(text) == load(CLEAN)


@pytest.mark.parametrize("text", ["", "# nothing\n", "receivers:\n  otlp:\nprocessors:\n  cost:\nservice:\n"])
def test_every_section_is_optional(load, text):
    config = load(text)
    assert [step.name for step in config.steps] == ["cost", "errors", "invariants", "sampling"]
    assert {name: str(each.endpoint) for name, each in config.protocols.items()} == {
        "grpc": "127.0.0.1:4317",
        "http": "127.0.0.1:4318",
    }
    assert list(config.exporters) == ["file"]


def test_naming_one_protocol_turns_the_other_off(load):
    assert list(load("receivers: {otlp: {protocols: {http: }}}").protocols) == ["http"]


def test_references_are_resolved_and_paths_are_beside_the_file(load, tmp_path, monkeypatch):
    monkeypatch.setenv("SHARE", "0.5")
    monkeypatch.setenv("EMPTY", "")
    (tmp_path / "token").write_text("s3cret\n")
    config = load("""
processors:
  sampling:
    probability: ${env:SHARE}
exporters:
  otlphttp:
    endpoint: ${BACKEND:-https://otlp.example.com}
    headers: {a: "Bearer ${file:token}", b: "$${env:SHARE}", c: "x${env:EMPTY:-unused}", d: 0123, e: no}
""")
    exporter = config.exporters["otlphttp"]
    assert config.steps[-1].settings.probability == 0.5
    assert exporter.url == "https://otlp.example.com"
    assert exporter.plain_headers() == {
        "a": "Bearer s3cret",
        "b": "${env:SHARE}",
        "c": "x",
        "d": "0123",
        "e": "no",
    }
    assert config.service.state_dir == tmp_path / "state"
    assert "s3cret" not in repr(config)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("processors:\n  sampling:\n    probabilty: 1",
         "c.yaml:3: processors.sampling.probabilty: unknown key; did you mean probability?"),
        ("service:\n  runs:\n    idle: 5s", "did you mean idle_timeout?"),
        ("exporter: {}", "did you mean exporters?"),
        ("processors: {samplng: {}}", "did you mean sampling?"),
        ("exporters: {otlp_htp: {}}", "did you mean otlp_http?"),
        ("service:\n  workers: 1\n  workers: 2", "c.yaml:3: service.workers: duplicate key; it is already on line 2"),
        ("service:\xa0{}\nexporters: {file: }", "a non-breaking space"),
        ("service:\n\tworkers: 1", "c.yaml:2: not valid YAML: a tab"),
        ("a: 1\n---\nb: 2", "a second YAML document"),
        ("- a", "expected keys and values"),
        (b"# caf\xe9\n", "save the file as UTF-8"),
        ("a: &a [*a]", "an alias contains itself"),
        ("processors:\n  redaction:\n    fields:\n      *.email: hash", "needs quotes"),
        ("service: {secret: ${env:X}}", "needs quotes"),
        ("processors: {sampling: {probability: 10}}", "such as 10%"),
        ("processors: {sampling: {probability: '0,1'}}", "such as 0.1"),
        ("service: {runs: {root_grace: 6}}", "with its unit"),
        ("service:\n  secret: ${env:NOT_SET_ANYWHERE}", "NOT_SET_ANYWHERE is not set"),
        ("processors: {redaction: {fields: {a: keep}}}", "expected 'retain', 'hash'"),
        ("processors: {redaction: {schema: gone.yaml}}", "gone.yaml: No such file"),
        ("processors: {cost: {prices: gone.yaml}}", "gone.yaml: No such file"),
        ("processors: {cost: {group_by: [team]}}", "as `team: retain`"),
        ("processors: {sampling: {keep: [{name: a, when: 'run.cots > 1'}]}}", "keep[0].when"),
        ("service: {pipeline: [sampling, errors]}", "errors must come before sampling"),
        ("service: {pipeline: [redaction, cost]}", "redaction must be last"),
        ("service: {pipeline: [cost, cost]}", "listed twice"),
        ("processors: {sampling: {}}\nservice: {pipeline: [cost]}", "not listed in service.pipeline"),
        ("exporters: {file: {redaction: redaction/debug}}", "unknown policy"),
        ("exporters: {file/a: {path: x}, file/b: {path: ./x}}", "the same path as file/a"),
        ("exporters: {otlp_http: {endpoint: 'http://localhost:4318'}}", "own http listener"),
        ("exporters: {otlp_grpc: {endpoint: '127.0.0.1:4317'}}", "own grpc listener"),
        ("exporters: {otlp_http: {endpoint: 'backend:4318'}}", "must be a URL"),
        ("exporters: {otlp_http: {}}", "endpoint: this key is required"),
        ("receivers: {otlp: {protocols: {http: {tls: {cert_file: c.yaml, key_file: c.yaml}}}}}", "not a PEM"),
    ],
)  # fmt: skip
def test_a_fault_is_named(load, text, said):
    with pytest.raises(UserError) as raised:
        load(text)
    assert said in str(raised.value)


@pytest.mark.parametrize(
    "text",
    [
        "service: {secret: 'hunter2' oops}",
        "service: {secret: [hunter2]}",
        "exporters: {otlp_http: {endpoint: 'https://me:hunter2@example.com'}}",
        'exporters: {otlp_http: {endpoint: "https://example.com", headers: {a: "hunter2\\nb: c"}}}',
    ],
)
def test_an_error_never_quotes_a_secret(load, text):
    with pytest.raises(UserError) as raised:
        load(text)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("http://backend:4317", "otlp_grpc/forward"),
        ("grpc://backend:9", "otlp_grpc/forward"),
        ("http://backend:6006", "otlp_http/forward"),
    ],
)
def test_forward_takes_the_place_of_the_file(url, name):
    assert list(load_config(None, forward=url).exporters) == [name]


def test_a_generated_secret_is_private_and_made_once(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    assert load_config(None).service.keys == load_config(None).service.keys
    (secret,) = (tmp_path / "collector-svc").iterdir()
    assert secret.stat().st_mode & 0o777 == 0o600
    monkeypatch.setenv("COLLECTOR_REQUIRE_SECRET", "1")
    with pytest.raises(UserError, match="no secret"):
        _ = load_config(None).service.keys


@pytest.mark.parametrize("value", ["", "{}", '""', '"${env:NOT_SET:-}"'])
@pytest.mark.parametrize(
    "key",
    [
        "exporters:\n  file:\n    when:",
        "exporters:\n  otlp_http:\n    endpoint: https://backend.example\n    tls:",
        "receivers:\n  otlp:\n    protocols:\n      http:\n        auth:",
        "receivers:\n  otlp:\n    protocols:\n      grpc:\n        tls:",
    ],
)
def test_a_protection_that_is_left_empty_is_an_error(load, key, value):
    with pytest.raises(
        UserError, match=rf"c.yaml:{len(key.splitlines())}: .*{key.split()[-1]} this is empty"
    ):
        load(f"{key} {value}\n")


def test_every_fault_is_reported_at_once_with_its_line(tmp_path):
    (tmp_path / "c.yaml").write_text(
        """receivers: {otlp: {protocols: {grpc: {endpoint: nowhere}}}}
processors:
  sampling: {probability: 200%, unti: run}
  redaction: {content: "${env:NO_SUCH_VARIABLE}"}
  cost: {prices: absent.yaml}
exporters:
  otlp_http: {endpiont: "https://a.example", redaction: redaction/none}
  file: {}
  file: {}
service: {workers: 0}
"""
    )
    with pytest.raises(UserError) as raised:
        load_config(tmp_path / "c.yaml")
    count, *faults = str(raised.value).replace(f"{tmp_path}/", "").splitlines()
    assert count == "9 faults"
    assert [each.split()[0] for each in faults] == [
        *(f"c.yaml:{line}:" for line in (1, 3, 3, 4, 5, 7, 7, 9, 10))
    ]


def test_the_collectors_components_are_told_what_they_are_called_here(tmp_path):
    (tmp_path / "c.yaml").write_text(blocks(ROOT / "docs/from-a-collector.md", "yaml")[0])
    with pytest.raises(UserError) as raised:
        load_config(tmp_path / "c.yaml")
    said = dict(line.split(": ", 2)[1:] for line in str(raised.value).splitlines()[1:])
    expected = {
        "processors.memory_limiter": "service.limits.memory",
        "processors.attributes.actions[1].action": "redaction.fields",
        "processors.filter": "drop_spans",
        "processors.tail_sampling": "`sampling`",
        "processors.batch": "not needed",
        "exporters.otlp_http.sending_queue": "outbox_size",
        "extensions.file_storage": "not needed",
        "service.extensions": "remove",
        "service.pipelines": "`when`",
    }
    assert said.keys() == expected.keys()
    assert [key for key, word in expected.items() if word not in said[key]] == []


def test_what_the_collectors_pipelines_limit_is_named_before_they_are_removed():
    delete = {"actions": [{"key": "http.route", "action": "delete"}]}
    pipelines = {"traces": {"exporters": ["file"]}, "metrics": {"processors": ["attributes/metrics"]}}
    processors = {"attributes/metrics": delete, "attributes/unused": dict(delete)}
    with pytest.raises(UserError, match=r"(?s)only in metrics.*in no pipeline.*signals: \[traces\]"):
        config_from(
            {"processors": processors, "exporters": {"file": {}}, "service": {"pipelines": pipelines}}
        )


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("service: {secret:LIVE123}", "put a colon and a space"),
        ("exporters: {otlp_http: {headers: {authorization:Bearer LIVE123}}}", "put a colon and a space"),
        ("service:\n  secret: !LIVE123\n", "needs quotes"),
        ("service:\n  secret: !LIVE123 and more\n", "needs quotes"),
        ("service:\n  secret: &LIVE123\n", "needs quotes"),
        ("service:\n  secret: &LIVE123+abc\n", "needs quotes"),
        ("service:\n  secret: !LIVE123!abc\n", "needs quotes"),
        ("service:\n  secret:LIVE123:\n", "put a colon and a space"),
        ("service: {secret=LIVE123}", "put a colon and a space"),
        ("service: {secret LIVE123}", "put a colon and a space"),
        ("service: {secret: abc,LIVE123}", "has a comma"),
        ("service: {secret: LIVE123,42}", "decimal point"),
        ("service: {secret: abc, LIVE123 }", "has a comma"),
        ("exporters: {otlp_http: {headers: {authorization: a,LIVE123,b}}}", "has a comma"),
    ],
)
def test_a_secret_that_yaml_reads_as_something_else_is_a_fault_that_does_not_quote_it(tmp_path, text, said):
    (path := tmp_path / "c.yaml").write_text(text)
    with pytest.raises(UserError, match=said) as fault:
        load_config(path)
    assert "LIVE123" not in str(fault.value)


@pytest.mark.parametrize(
    ("text", "data"),
    [
        ("{a: x, b: , c:}", {"a": "x", "b": None, "c": None}),
        ("{a, b}", {"a": None, "b": None}),
        ("{a: {b: x}, c}", {"a": {"b": "x"}, "c": None}),
        ('{a: "x", b}', {"a": "x", "b": None}),
        ('{"a: b": ""}', {"a: b": ""}),
    ],
)
def test_an_empty_value_that_is_no_piece_of_another_is_read(tmp_path, text, data):
    (path := tmp_path / "c.yaml").write_text(text, encoding="utf-8-sig")
    assert read_yaml(path).data == data
