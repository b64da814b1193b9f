import re
from pathlib import Path

import pytest
import yaml

from collector_svc.otlp.json_writer import to_json
from tests.archive.harness import conversation
from tests.support.service import SECRET, cli
from tests.support.spans import chat, request

CONFIG = {
    "processors": {
        "redaction/debug": {"content": "retain"},
        "sampling": {"probability": 0, "first_per_deployment": 0},
    },
    "exporters": {"file": {"path": "a"}, "file/debug": {"path": "b", "redaction": "redaction/debug"}},
    "service": {"secret": SECRET},
}
SPANS = [
    {"attributes": {"gen_ai.prompt": 'say "Zoë"\nis ill', "user.id": 48213977, "gen_ai.request.model": "o3"}}
]


@pytest.fixture
def check(tmp_path):
    def run(*tests, config=CONFIG):
        (tmp_path / "c.yaml").write_text(yaml.safe_dump(config))
        (tmp_path / "t.yaml").write_text(yaml.safe_dump({"tests": list(tests)}, sort_keys=False))
        return cli("check", tmp_path / "t.yaml", "--config", tmp_path / "c.yaml")

    return run


def test_tests_that_hold_pass(check, tmp_path):
    (tmp_path / "in.json").write_bytes(to_json(request(chat({"input.value": '{"q": "Zo\\u00eb"}'}))))
    result = check(
        {"spans": SPANS, "exporter": "file", "absent": ["zoë"], "present": "o3", "hashed": 48213977},
        {"name": "from a file", "input": "in.json", "exporter": "file", "absent": "Zoë"},
        {
            "logs": [{"body": "Login failed for Zoë"}],
            "exporter": "file",
            "absent": "Zoë",
            "present": "Login failed",
        },
    )
    assert (result.returncode, result.stdout.splitlines()[-1]) == (0, "3 passed, 0 failed")


def test_each_failure_names_its_line_its_exporter_and_the_place_though_sampling_drops_the_run(check):
    result = check({"spans": SPANS, "absent": ["Zoë", "Zeo"], "present": "is ill", "hashed": "o3"})
    assert result.returncode == 1
    for said in (
        r't.yaml:\d+: file/debug gets "Zoë", in gen_ai.prompt',
        '"Zeo" is not in the input',
        'file does not get "is ill"',
        'file gets no pseudonym of "o3"',
    ):
        assert re.search(said, result.stdout), result.stdout
    assert 'file gets "Zoë"' not in result.stdout


@pytest.mark.parametrize(
    ("test", "said"),
    [
        ({"spans": SPANS}, "needs something under"),
        ({"absent": "x"}, "needs an input"),
        ({"spans": SPANS, "absnet": "x"}, "did you mean absent"),
        ({"spans": SPANS, "absent": "x", "exporter": "fil"}, "did you mean file"),
        ({"input": "none.json", "absent": "x"}, "there is no file"),
    ],
)
def test_a_faulty_test_is_refused_with_its_line(check, test, said):
    result = check(test)
    assert result.returncode == 1 and re.search(rf"t.yaml:\d+: .*{said}", result.stderr) and not result.stdout


def test_the_manuals_example_passes(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/privacy.md").read_text()
    (tmp_path / "t.yaml").write_text(re.search(r"```yaml\n(tests:.*?)```", manual, re.DOTALL)[1])
    (tmp_path / "c.yaml").write_text(yaml.safe_dump({"service": {"secret": SECRET}}))
    assert cli("check", tmp_path / "t.yaml", "-c", tmp_path / "c.yaml").returncode == 0


def test_a_judge_is_tested_on_every_run_whatever_its_share(check):
    judge = {
        "endpoint": "http://127.0.0.1:1",
        "model": "gpt-4o-mini",
        "redaction": "redaction/debug",
        "probability": 0.0001,
    }
    given = {"gen_ai.request.model": "o3", "gen_ai.operation.name": "chat"} | conversation(
        "Can my landlord do that?", "No."
    )
    result = check(
        {"spans": [{"attributes": given}], "absent": "landlord"},
        config=CONFIG | {"exporters": {"judge": judge}},
    )
    assert result.returncode == 1 and 'judge gets "landlord", in what is to be judged' in result.stdout
