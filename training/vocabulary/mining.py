"""Reads the error messages, log messages and function names in Python wheels."""

import ast
import re
import subprocess
import sys
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

_LOG_CALLS = {"debug", "info", "warn", "warning", "error", "exception", "critical"}
_TESTS = re.compile(r"(?:^|/)(?:tests?|testing|_vendor|examples?)/")


@dataclass
class Library:
    messages: list[str] = field(default_factory=list)  # with `{}` where a value goes
    names: list[str] = field(default_factory=list)


def fetch(requirements: Path, folder: Path) -> list[Path]:
    """Downloads each pinned wheel that is not there yet. Nothing is installed or run."""
    wheels = []
    for requirement in requirements.read_text().split():
        target = folder / requirement
        if not any(target.glob("*.whl")):
            options = ["--quiet", "--no-deps", "--only-binary=:all:", "--dest", str(target)]
            subprocess.run([sys.executable, "-m", "pip", "download", *options, requirement], check=True)
        wheels.append(next(target.glob("*.whl")))
    return wheels


def read_wheel(path: Path) -> Library:
    library = Library()
    with zipfile.ZipFile(path) as wheel, warnings.catch_warnings(action="ignore"):
        for name in wheel.namelist():
            if name.endswith(".py") and not _TESTS.search(name):
                _read_module(ast.parse(wheel.read(name)), library)
    return library


def _read_module(tree: ast.Module, library: Library) -> None:
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            library.names.append(node.name)
        elif isinstance(node, ast.arg):
            library.names.append(node.arg)
        elif isinstance(node, ast.Raise) and isinstance(node.exc, ast.Call):
            library.messages += _message(node.exc)
        elif isinstance(node, ast.Call) and getattr(node.func, "attr", "") in _LOG_CALLS:
            library.messages += _message(node)


def _message(call: ast.Call) -> Iterator[str]:
    text = call.args[0] if call.args else None
    if isinstance(text, ast.BinOp):
        text = text.left
    if isinstance(text, ast.Call) and isinstance(text.func, ast.Attribute):
        text = text.func.value
    parts = text.values if isinstance(text, ast.JoinedStr) else [text]
    message = "".join(str(part.value) if isinstance(part, ast.Constant) else "{}" for part in parts)
    if " " in message.strip():
        yield re.sub(r"%(?:\(\w+\))?[-#.\d]*[a-z]|\{[^{}]*\}", "{}", message)
