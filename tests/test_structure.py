"""Rules of the design that neither mypy nor import-linter can check."""

import ast
from pathlib import Path

import collector_svc
from hatch_build import hot_modules

PACKAGE = Path(collector_svc.__file__).parent


def callers_of(*names):
    return {
        str(path.relative_to(PACKAGE))
        for path in PACKAGE.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Call) and getattr(node.func, "id", getattr(node.func, "attr", "")) in names
    }


def test_what_exporters_accept_comes_only_from_redaction_or_back_from_the_store():
    makers = {name for name in callers_of("Redacted") if not name.startswith("record/")}
    assert makers == {"store/outbox.py", "store/dead_letters.py"}
    # Summaries also come from other instances, which sign them.
    assert callers_of("batches", "summary_batches", "line_batches") == {
        "pipeline/routing.py",
        "pipeline/pipeline.py",
        "pipeline/recording/events.py",
    }


def test_compiled_modules_use_nothing_that_mypyc_silently_drops(monkeypatch):
    monkeypatch.chdir(PACKAGE.parent)
    modules = hot_modules()
    assert len(modules) > 50
    for path in modules:
        source = Path(path).read_text()
        assert "cached_property" not in source, path
        classes = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.ClassDef)]
        assert [each.name for each in classes if each.keywords] == [], path
