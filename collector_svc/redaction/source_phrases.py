"""Gathers the templates of log and error messages from an application's source."""

import os
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, String

from collector_svc.redaction.wording.templates import HOLE, as_template

LANGUAGES = {
    ".py": "python",
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), "javascript"),
    **dict.fromkeys((".ts", ".tsx", ".mts"), "typescript"),
    ".go": "go",
    ".java": "java",
    ".cs": "csharp",
}
MAX_FILE_BYTES = 1024 * 1024  # a larger one was generated
MAX_PHRASE = 500
_MAX_CALL_TOKENS = 500

_is_skipped_directory = re.compile(
    r"(?i)\..+|node_modules|vendor|site-packages|venv|dist|build|target|bin|obj|_*(?:tests?|specs?|mocks?|fixtures|testdata|e2e)_*|.+\.tests?"
).fullmatch
_is_skipped_file = re.compile(r"test_|conftest\.|.*(?:[._-](?:test|spec|min)|[a-z]Tests?|IT)\.\w+$").match
# Prompts are not gathered, since they are passed to none of these.
_takes_a_message = re.compile(
    r"(?i:(?:log_?)?(?:trace|debug|verbose|info|information|notice|success|warn|warning|error|exception|critical|severe|fine|fatal|panic)"
    r"(?:f|ln|w|context)?|log[f]?|logattrs|msgf?|print(?:f|ln)?|writeline|wrapf?|abort|add_?event|loggermessage)"
    r"|\w*(?:Error|Exception)"
).fullmatch
_names_a_message = re.compile(r"(?i)(?:err(?:or)?_?)?(?:msg|message)|err|error").fullmatch
_LITERAL = re.compile(r'''(?s)([A-Za-z$@]{0,3})("""|\'\'\'|["'`])((?:\\.|[^\\])*?)\2''')
_ESCAPES = re.compile(r"\\(?:u([0-9a-fA-F]{4})|([nrt])|(.))", re.DOTALL)

_CLOSING = {"(": ")", "[": "]", "{": "}"}
_FORMATS = frozenset({"_", "format", "Format", "Sprintf"})  # calls whose first literal is the message

_Token = tuple[str, str]  # a literal's text, or else a name or a sign


def source_files(directory: Path) -> Iterator[Path]:
    for parent, directories, names in os.walk(directory):
        directories[:] = sorted(name for name in directories if not _is_skipped_directory(name))
        for path in (Path(parent, name) for name in sorted(names) if not _is_skipped_file(name)):
            if path.suffix in LANGUAGES and path.is_file() and path.stat().st_size <= MAX_FILE_BYTES:
                yield path


def phrases_in(path: Path) -> Iterator[str]:
    tokens = list(_tokens(path))
    code = [each for _, each in tokens]
    for at, (name, following) in enumerate(pairwise(code)):
        is_call = following == "(" and (
            _takes_a_message(name) or (name == "New" and code[at - 2] == "errors")
        )
        if is_call or (following in ("=", ":=") and _is_passed_on(name, code[at : at + _MAX_CALL_TOKENS])):
            arguments = _arguments(iter(tokens[at + 2 : at + _MAX_CALL_TOKENS]), ")" if is_call else "\n);")
            template = next(filter(None, map(as_template, arguments)), None)
            if template and len(phrase := HOLE.join(template)) <= MAX_PHRASE:
                yield phrase


def _is_passed_on(name: str, code: list[str]) -> bool:
    """As in `msg = "…"` and then `raise ValueError(msg)`."""
    return bool(_names_a_message(name)) and any(
        _takes_a_message(called) and (bracket, argument) == ("(", name)
        for called, bracket, argument in zip(code, code[1:], code[2:], strict=False)
    )


def _tokens(path: Path) -> Iterator[_Token]:
    """A literal comes whole, with a hole for each expression in it."""
    source = path.read_text("utf-8-sig", errors="replace")
    literal, depth = "", 0
    for kind, text in get_lexer_by_name(LANGUAGES[path.suffix]).get_tokens(source):
        opens, closes = text in ("{", "${"), text.endswith("}") and "{" not in text
        if kind in String.Interpol and (opens or closes):
            literal += HOLE * (opens and not depth)
            depth += opens - closes
        elif kind in String or depth:
            literal += text * (not depth)
        else:
            yield from ((_text_of(each), "") for each in _LITERAL.finditer(literal))
            literal = ""
            if kind not in Comment and text.strip(" \t"):
                yield "", text.strip() or "\n"


def _arguments(tokens: Iterator[_Token], ends: str) -> list[str]:
    """Each as its literals, with a hole for whatever else is joined to them."""
    arguments, before = [[""]], ""
    for literal, code in tokens:
        operands = arguments[-1]
        if code in _CLOSING:
            inner = _arguments(tokens, _CLOSING[code])
            if code == "(" and not operands[-1] and (before in _FORMATS or not before.isidentifier()):
                operands[-1] = next(filter(as_template, inner), "")
        elif code and code in ends:
            break
        elif code == ",":
            arguments.append([""])
        elif code == "+":
            operands.append("")
        else:
            operands[-1] += literal
        before = code
    return ["".join(each or HOLE for each in operands) for operands in arguments]


def _text_of(literal: re.Match[str]) -> str:
    if "r" in literal[1].lower() or "@" in literal[1]:
        return literal[3]
    return _ESCAPES.sub(
        lambda escape: chr(int(escape[1], 16)) if escape[1] else " " if escape[2] else escape[3], literal[3]
    )
