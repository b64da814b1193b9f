"""Takes the values out of database statements. What cannot be told from a value goes with them."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import msgspec
from sqlparse import lexer, tokens

from collector_svc.cache import Cache
from collector_svc.redaction.wording.words import LISTS, PRONOUNS, Words, fold

MAX_STATEMENT, MAX_TOKENS = 16 * 1024, 4096  # the rest is hidden
SQL_VERBS = frozenset(LISTS["sql_verbs"])

_SQL = {name: frozenset(words) for name, words in LISTS["sql"].items()}
_FIRST_WORD = re.compile(r"(?:[\s(]|--[^\n]*\n|/\*.*?\*/)*+([A-Za-z_.]{1,32}(?![^\s(;*]))?", re.DOTALL)
_CACHED_BYTES = 2 * 1024 * 1024
_WHOLE_NUMBER = re.compile(r"(?<=[ =(,<>])[0-9]+(?![\w.$#-])")
_UUID = re.compile(r"(?i)\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b")
# Databases disagree on where a string with one of these ends, so nothing after it can be told apart.
_AMBIGUOUS = re.compile(r"""\\['"]|(?i:\bn?q')""")
_is_name = re.compile(r"[@#]{0,2}[A-Za-z_$][\w$]{0,127}", re.ASCII).fullmatch
_is_parameter = re.compile(r"\?|%s|[$:?]\d{1,4}|[$:][A-Za-z_]\w*|%\([A-Za-z_]\w*\)s", re.ASCII).fullmatch
_is_punctuation = re.compile(r"[-+*/%=<>!~&|^@?(){}\[\],.;:]+|#>>?").fullmatch
_is_keyword = re.compile(r"[_ ]*[^\W_][\w ]*").fullmatch
_is_assignment = re.compile(r"[\w.@]+\s*=").match
_has_syntax = re.compile(r"(?i)[*=(@:]|\b(from|into|table|tran|transaction)\b").search
_STRING_PREFIXES = ("E", "N", "X", "B")
_VALUE = "?"


class _Token(NamedTuple):
    kind: Any = None
    text: str = ""
    space: str = ""  # before it

    @property
    def word(self) -> str:
        """`BY` of `order by`."""
        return self.text.upper().split()[-1] if self.text else ""


class _UnreadableError(Exception):
    """The tokens do not make a statement, as when a quote inside a value was not escaped."""


def clean_statement(statement: str, words: Words) -> str:
    text = statement[:MAX_STATEMENT]
    if text.lstrip().startswith(("{", "[")):
        return _clean_document(text, words)
    # Numbers go in any case, so statements that differ only in those are read once.
    return _commands[_WHOLE_NUMBER.sub("0", text), words]


_commands = Cache[tuple[str, Words], str](
    lambda given: _clean_command(*given), _CACHED_BYTES, lambda given, _: 2 * len(given[0]) + 200
)


def _clean_command(text: str, words: Words) -> str:
    first = _FIRST_WORD.match(text)
    assert first, "every part is optional"
    verb, rest = first[1] or "", text[first.end() :].strip()
    is_a_sentence = verb.istitle() and not _has_syntax(rest)  # as a model writes in place of a query
    if verb.lower() not in SQL_VERBS or is_a_sentence or (verb.lower() == "set" and not _is_assignment(rest)):
        # Redis and its like write values bare.
        verb = verb if words.is_plain(verb) else ""
        return f"{verb} {_VALUE if rest or not verb else ''}".strip()
    ambiguous = _AMBIGUOUS.search(text)
    shown: list[tuple[str, str]] = []
    try:
        for token in _clean_tokens(_read(text[: ambiguous.start()] + " ?" if ambiguous else text), words):
            shown.append(token)  # one at a time, since those before an error are used
    except _UnreadableError:
        # Up to its first value, a statement is the developer's own text.
        end = next((index for index, (_, each) in enumerate(shown) if each == _VALUE), None)
        shown = [("", verb), (" ", _VALUE)] if end is None else shown[: end + 1]
    return "".join(space + each for space, each in shown).strip()


def _read(text: str) -> list[_Token]:
    found, space = [_Token()], ""
    for kind, each in lexer.tokenize(_UUID.sub("0", text)):  # type: ignore[no-untyped-call]
        is_mysql_comment = each[0] == "#" and each[1:2] != ">" and found[-1].word not in _SQL["before_names"]
        if each == "*" and found[-1].text.endswith("/") and not space:  # a comment that does not end
            return [*found[:-1], _Token()]
        if is_mysql_comment or found[-1].word in _SQL["before_secrets"] or len(found) > MAX_TOKENS:
            break
        if each.isspace() or kind in tokens.Comment:
            space += each if each.isspace() else " "
        else:
            found.append(_Token(kind, each, space))
            space = ""
    return [*found, _Token()]


def _clean_tokens(found: list[_Token], words: Words) -> Iterator[tuple[str, str]]:
    clauses, names_in_a_row = [""], 0  # one clause for each open bracket
    aliases = {token.text for token, after in pairwise(found) if after.text == "."}
    has_table = any(token.word == "FROM" for token in found)
    for before, token, after in zip(found, found[1:], found[2:], strict=False):
        names_in_a_row = names_in_a_row + 1 if token.kind is tokens.Name else 0
        is_an_alias = len(token.text) < 2 or before.text == "." or token.text in aliases
        if names_in_a_row > 2 or (not is_an_alias and fold(token.text) in PRONOUNS):  # prose, not SQL
            raise _UnreadableError
        yield token.space, _shown(before, token, after, clauses[-1], words)
        if _is_broken(before, token, after):
            raise _UnreadableError
        if token.text == "(":
            holds_names = not _SQL["names_in_brackets"].isdisjoint((clauses[-1], before.word))
            clauses.append(
                "INTO" if holds_names else "VALUES" if clauses[-1] == "VALUES" or before.word == "IN" else ""
            )
        elif token.text == ")" and len(clauses) > 1:
            clauses.pop()
        elif token.word in _SQL["before_names"] or token.word in _SQL["before_values"]:
            clauses[-1] = "VALUES" if token.word == "SELECT" and not has_table else token.word


def _is_broken(before: _Token, token: _Token, after: _Token) -> bool:
    """A quote that is not closed, or a string that runs into a word, as in 'I'm here'."""
    if token.text[0] not in "'\"`$" or _is_parameter(token.text):
        return False
    if token.kind is tokens.Error or len(token.text) == 1:
        return True
    touches_before = not token.space and before.text[-1:].isalnum() and before.word not in _STRING_PREFIXES
    touches_after = not after.space and after.text[:1].isalnum()
    return touches_before or touches_after or (token.text[0] == "'" and after.kind is tokens.Name)


def _shown(before: _Token, token: _Token, after: _Token, clause: str, words: Words) -> str:
    kind, text = token.kind, token.text
    is_qualified = "." in (before.text, after.text)
    may_be_a_name = clause != "VALUES" or is_qualified or before.word == "AS"
    if text[0] in '"`[' and _is_name(text[1:-1]) and may_be_a_name:
        # Double quotes hold a name in some databases and a string in others.
        is_listed = before.word in _SQL["before_names"] or (
            clause in _SQL["before_names"] and before.text in ",("
        )
        is_compared = (
            after.text.upper().partition(" ")[0] in _SQL["comparisons"]
            and before.word not in _SQL["comparisons"]
        )
        if text[0] == "`" or is_qualified or is_listed or is_compared:
            return text[0] + words.without_people(text[1:-1]) + text[-1]
    elif _is_punctuation(text) or _is_parameter(text):
        return words.without_people(text) if kind is tokens.Name.Placeholder and text[1:2].isalpha() else text
    elif kind is tokens.Name and _is_name(text):
        stands_for_a_value = clause == "VALUES" or before.word in _SQL["comparisons"]
        if is_qualified or after.text == "(" or not stands_for_a_value or words.is_plain(text):
            return words.without_people(text)
    elif kind is not tokens.Name and kind not in tokens.Literal and _is_keyword(text):
        return _VALUE if token.word in ("TRUE", "FALSE") or kind is tokens.Name.Placeholder else text
    return _VALUE


def _clean_document(text: str, words: Words) -> str:
    """MongoDB's and Elasticsearch's statements are JSON, whose keys can be data too."""

    def clean(node: Any) -> Any:
        if isinstance(node, dict):
            return {key if words.is_plain(key) else _VALUE: clean(value) for key, value in node.items()}
        return list(map(clean, node)) if isinstance(node, list) else _VALUE

    try:
        return msgspec.json.encode(clean(msgspec.json.decode(text))).decode()
    except (msgspec.DecodeError, RecursionError):
        return _VALUE
