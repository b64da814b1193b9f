import json

import typer
from typer.testing import CliRunner

from collector_svc.cli.commands.privacy import scan
from collector_svc.settings.errors import UserError


def run(*arguments, stdin):
    app = typer.Typer()
    app.command()(scan)
    return CliRunner().invoke(app, arguments, input=stdin)


def test_text_is_printed_masked_with_a_count():
    result = run(stdin="mail kim@example.org\n")
    assert (result.stdout, result.stderr) == ("mail <EMAIL_ADDRESS>\n", "Found 1 EMAIL_ADDRESS.\n")


def test_jsonl_gives_character_offsets():
    result = run("--jsonl", stdin='{"text": "😀 kim@example.org"}\n\n{"text": ""}\n')
    assert [json.loads(line) for line in result.stdout.splitlines()] == [
        {"text": "😀 kim@example.org", "spans": [{"start": 2, "end": 17, "type": "EMAIL_ADDRESS"}]},
        {"text": "", "spans": []},
    ]


def test_config_selects_the_entities(tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text("processors: {redaction: {entities: [IP_ADDRESS]}}")
    result = run("--config", str(config), stdin="kim@example.org 198.51.100.4")
    assert result.stdout == "kim@example.org <IP_ADDRESS>"


def test_bad_line_is_named_but_not_quoted():
    error = run("--jsonl", stdin='{"text": "a"}\nprivate\n').exception
    assert isinstance(error, UserError)
    assert str(error).startswith("line 2:")
    assert "private" not in str(error)
