"""The manual's links, configs and commands are those of the product."""

import re
import textwrap
from pathlib import Path

import pytest
import typer
import yaml

from collector_svc.cli.main import application
from collector_svc.config.loading import load_config

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *sorted((ROOT / "docs").glob("*.md")), ROOT / "training/README.md"]
SECTIONS = {"receivers", "processors", "exporters", "service", "dialect", "console"}
FILES = {
    "phrases.txt": "Archived ledger {} after review\n",
    "prices.yaml": "models: [{match: acme, input: 1, output: 2}]",
    "fields.yaml": "{version: 1, fields: {app.plan: retain}}",
    "loom.yaml": "{name: loom, fields: {tool: loom.tool}}",
    "schemas/ticket.json": '{"type": "object"}',
}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, *languages):
    found = re.findall(r"```(\w+)\n(.*?)```", page.read_text(), re.DOTALL)
    return [textwrap.dedent(text) for language, text in found if language in languages]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in (ROOT / "docs").glob("*.md") if f"(docs/{page.name}" not in readme] == []


def test_configs_are_valid(tmp_path, monkeypatch):
    (tmp_path / "schemas").mkdir()
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    examples = [text for page in PAGES for text in blocks(page, "yaml")]
    configs = [
        text for text in examples if set(yaml.safe_load(text)) <= SECTIONS and "pipelines:" not in text
    ]
    assert len(configs) > 15
    for text in configs:
        for variable in ["COLLECTOR_SECRET", *re.findall(r"\$\{env:(\w+)", text)]:
            monkeypatch.setenv(variable, "0123456789abcdef" * 2 + variable)
        (tmp_path / "collector.yaml").write_text(text)
        load_config(tmp_path / "collector.yaml")


def test_commands_and_their_options_exist():
    lines = [
        line
        for page in PAGES
        for text in blocks(page, "sh", "console")
        for line in re.findall(
            r"^(?:\$ |\.venv/bin/|.* \| )?collector-svc ([a-z][^#\n]*)", text, re.MULTILINE
        )
    ]
    assert len(lines) > 20
    for line in lines:
        command, words = typer.main.get_command(application()), line.split()
        assert words[0] in command.commands, line
        while words and words[0] in getattr(command, "commands", ()):
            command = command.commands[words.pop(0)]
        options = {name for each in command.params for name in each.opts}
        assert {word for word in words if re.match(r"--?[a-z]", word)} <= options, line
