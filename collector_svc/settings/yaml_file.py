"""Reads the files of a config: notes each so that a change is seen, and keeps the line of every YAML key."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml

from collector_svc.settings.errors import UserError

MAX_SOURCE_BYTES = 16 * 1024 * 1024

Sources = dict[Path, bytes]  # each file's digest; empty when it could not be read

_noted: ContextVar[Sources] = ContextVar("sources")

_REFERENCE = re.compile(r"\$\$|\$\{([^}]*)\}")
_VARIABLE = re.compile(r"(?:env:)?\s*([A-Za-z_]\w*)\s*(?::-(.*))?", re.DOTALL)

Location = tuple[str | int, ...]

MAX_NODES = 1_000_000
MAX_FAULTS_SHOWN = 200
_NO_VALUE = "a key here has no value; put a colon and a space after its name"
_NULL = ("", "~", "null", "Null", "NULL")
_BOOLEANS = {"true": True, "false": False}
_NUMBER = re.compile(r"-?\d{1,18}(\.\d+)?")


def read_source(path: Path) -> bytes:
    noted = _noted.get({})
    noted[path] = b""
    content = read_within(path, MAX_SOURCE_BYTES, "make it smaller")
    noted[path] = hashlib.sha256(content).digest()
    return content


def read_within(path: Path, most: int, advice: str) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(most + 1)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    if len(content) > most:
        raise UserError(f"cannot read {path}: it is larger than {most >> 20:,} MiB; {advice}")
    return content


@contextmanager
def noting_sources() -> Iterator[Sources]:
    noted: Sources = {}
    token = _noted.set(noted)
    try:
        yield noted
    finally:
        _noted.reset(token)


def digests(paths: Iterable[Path]) -> Sources:
    with noting_sources() as current:
        for path in paths:
            with suppress(UserError):
                read_source(path)
    return current


def substitute(text: str, directory: Path) -> str:
    """The Collector's `${env:VAR:-default}` and `${file:PATH}`."""
    return _REFERENCE.sub(lambda match: _resolve(match[1], directory), text)


def _resolve(reference: str | None, directory: Path) -> str:
    if reference is None:
        return "$"
    if reference.startswith("file:"):
        path = directory / reference.removeprefix("file:").strip()
        try:
            return read_source(path).decode("utf-8-sig").strip()
        except UserError as error:
            raise ValueError(str(error)) from None
        except UnicodeDecodeError:
            raise ValueError(f"{path} is not UTF-8 text") from None
    variable = _VARIABLE.fullmatch(reference.strip())
    if not variable:
        raise ValueError("expected ${env:NAME}, ${env:NAME:-default} or ${file:PATH}; write $$ for a $")
    name, default = variable.groups()
    value = os.environ.get(name, default)
    if value is None:
        raise ValueError(f"the environment variable {name} is not set")
    return value


class Faults(UserError):
    """All that is wrong with a file. Each fault has its line's number and its whole text."""

    def __init__(self, faults: Iterable[tuple[int, str]]) -> None:
        self.faults = sorted(dict.fromkeys(faults), key=lambda fault: fault[0])
        lines = [text for _, text in self.faults[:MAX_FAULTS_SHOWN]]
        more = [f"and {len(self.faults) - len(lines):,} more"] * (len(self.faults) > len(lines))
        super().__init__("\n".join([f"{len(self.faults):,} faults"] * (len(lines) > 1) + lines + more))


@dataclass
class YamlFile:
    path: Path
    data: object = None
    lines: dict[Location, int] = field(default_factory=dict)
    advice: Callable[[Location], str | None] = lambda location: None  # for a key that is unknown here
    faults: list[tuple[int, str]] = field(default_factory=list)
    unread: set[Location] = field(default_factory=set)  # values that could not be filled in

    def where(self, location: Location) -> str:
        """`file:line` of a key, or of its nearest parent that is in the file."""
        return f"{self.path}:{line}" if (line := self._line_of(location)) else str(self.path)

    def _line_of(self, location: Location) -> int:
        return next(filter(None, (self.lines.get(location[:n]) for n in range(len(location), 0, -1))), 0)

    def error(self, given: Location, problem: str) -> Faults:
        location: Location = ()
        for part in given:
            # A model takes one value in place of a list, and then gives it a position that the file lacks.
            if part != 0 or (*location, part) in self.lines:
                location += (part,)
        key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location)
        text = ": ".join(filter(None, [self.where(location), key.removeprefix("."), problem]))
        is_unread = any(location in (each, each[:-1]) for each in self.unread)
        return Faults([] if is_unread else [(self._line_of(location), text)])

    def note(self, location: Location, problem: str) -> None:
        self.faults += self.error(location, problem).faults

    @contextmanager
    def noting(self) -> Iterator[None]:
        """A fault ends only this block, so that the rest of the file is still checked."""
        try:
            yield
        except Faults as error:
            self.faults += error.faults

    def raise_faults(self) -> None:
        if self.faults:
            raise Faults(self.faults)


def read_yaml(path: Path, expand: Callable[[str], str] | None = None) -> YamlFile:
    """`expand` rewrites each text value, and raises ValueError to refuse one. Its caller raises the faults."""
    source = read_source(path)
    try:
        documents = yaml.compose_all(source, Loader=yaml.SafeLoader)
        roots = [root for root in documents if root.value != ""]
        file = YamlFile(path)
        if len(roots) > 1:
            raise UserError(f"{path}:{roots[1].start_mark.line + 1}: a second YAML document; remove the ---")
        if roots:
            file.data = _Builder(file, expand).build(roots[0], ())
    except yaml.MarkedYAMLError as error:
        raise UserError(_syntax_problem(path, error)) from None
    except yaml.reader.ReaderError as error:
        raise UserError(f"{path}: not text at byte {error.position}; save the file as UTF-8") from None
    except RecursionError:
        raise UserError(f"{path}: nested too deeply, or an alias contains itself") from None
    if not expand:
        file.raise_faults()
    return file


def read_packaged(package: str, name: str) -> Any:
    """One of the product's own files. They are read at every start, so this takes the fast parser."""
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    return yaml.load(files(package).joinpath(name).read_bytes(), loader)


def _syntax_problem(path: Path, error: yaml.MarkedYAMLError) -> str:
    # The library's own text quotes the line, which may hold a secret.
    mark = error.problem_mark or error.context_mark
    problem = error.problem or "cannot be read"
    if "'\\t'" in problem:
        problem = "a tab; YAML is indented with spaces"
    elif (
        mark and mark.pointer and "\xa0" in (mark.buffer or "")[max(mark.pointer - 200, 0) : mark.pointer + 1]
    ):
        problem += "; a non-breaking space stands here or just above, so type a plain one"
    elif "alias" in f"{problem} {error.context}":
        problem = 'a value that starts with * needs quotes, such as "*.email"'
    elif "tag" in f"{problem} {error.context}".split():
        problem = "a value that starts with ! needs quotes"
    elif "anchor" in f"{problem} {error.context}":
        problem = "a value that starts with & needs quotes, and an anchor needs a name of its own"
    elif "but got '{'" in problem:
        problem = 'inside { } or [ ], a ${...} needs quotes, such as "${env:NAME}"'
    return f"{path}:{mark.line + 1 if mark else 1}: not valid YAML: {problem}"


class _Builder:
    def __init__(self, file: YamlFile, expand: Callable[[str], str] | None) -> None:
        self._file = file
        self._expand = expand
        self._nodes = 0

    def build(self, node: yaml.Node, location: Location) -> object:
        self._nodes += 1
        if self._nodes > MAX_NODES:
            raise UserError(f"{self._file.path}: more than {MAX_NODES:,} values, counting aliases")
        self._file.lines.setdefault(location, node.start_mark.line + 1)
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, location)
        if isinstance(node, yaml.SequenceNode):
            return [self.build(item, (*location, index)) for index, item in enumerate(node.value)]
        assert isinstance(node, yaml.ScalarNode)
        return self._scalar(node, location)

    def _mapping(self, node: yaml.MappingNode, location: Location) -> dict[str, object]:
        merged: dict[str, object] = {}
        own: dict[str, object] = {}
        follows_text = False
        for key_node, value_node in node.value:
            if not isinstance(key_node, yaml.ScalarNode):
                raise self._file.error(location, "a key must be plain text")
            if key_node.tag == "tag:yaml.org,2002:merge":
                bases = value_node.value if isinstance(value_node, yaml.SequenceNode) else [value_node]
                for base in bases:
                    if not isinstance(base, yaml.MappingNode):
                        raise self._file.error(location, "<< takes a mapping")
                    merged = self._mapping(base, location) | merged
                continue
            key = key_node.value.strip()
            is_plain = isinstance(value_node, yaml.ScalarNode) and value_node.style is None
            # Such a key is not quoted, since it may hold a secret, or be the end of one that a comma cut.
            if is_plain and not value_node.value:
                mark = value_node.start_mark
                if node.flow_style and follows_text and mark.buffer[mark.pointer - 1] != ":":
                    advice = "write a number with a decimal point, like 0.15" if key.isdigit() else _NO_VALUE
                    raise self._file.error(location, f"{advice}, or quote a value that has a comma")
                if re.search(r"[:=\s]" if node.flow_style else ":", key):
                    raise self._file.error(location, _NO_VALUE)
            follows_text = is_plain and bool(value_node.value)
            inner = (*location, key)
            first_line = self._file.lines.get(inner)
            self._file.lines[inner] = key_node.start_mark.line + 1
            if key in own:
                self._file.note(inner, f"duplicate key; it is already on line {first_line}")
            own[key] = self.build(value_node, inner)
        return merged | own

    def _scalar(self, node: yaml.ScalarNode, location: Location) -> object:
        """Typed only where nothing is lost: `no`, `1.10` and `0123` stay text for the model to read."""
        text: str = node.value
        if node.style is None:
            if node.tag.startswith("!") or (not text and node.end_mark.index > node.start_mark.index):
                raise self._file.error(location, "a value that starts with ! or & needs quotes")
            if text in _NULL:
                return None
            if text in _BOOLEANS:
                return _BOOLEANS[text]
            if _NUMBER.fullmatch(text):
                number = float(text) if "." in text else int(text)
                if str(number) == text:
                    return number
        try:
            return self._expand(text) if self._expand else text
        except ValueError as error:
            self._file.note(location, str(error))
            self._file.unread.add(location)
            return text
