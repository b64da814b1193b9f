"""Cuts error or log text into clauses of tokens. A quotation, or brackets with all that they hold, is one token."""

import re
from collections.abc import Iterator
from http import HTTPStatus
from typing import NamedTuple

from collector_svc.redaction.wording.technical import BEFORE_A_MEASURE, UNITS
from collector_svc.redaction.wording.words import PLACEHOLDER, fold

ERROR_TYPE = (
    r"(?:[A-Za-z_][\w$]{0,60}\.){0,12}(?:[A-Z][\w$]{0,80})?"
    r"(?:Error|Exception|Warning|Violation|Timeout|Interrupt|Exit)\b"
)
# A dotted class is a type wherever a message follows it.
DOTTED_CLASS = r"(?:[a-z_][\w$]{0,60}\.){1,12}[A-Z][a-z\d]*[A-Z_][\w$]{0,80}(?=: )"
starts_with_a_type = re.compile(rf"(?:Caused by: )?(?:{ERROR_TYPE}(?=:|$)|{DOTTED_CLASS})").match
_METHOD = "(?:GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS)"
_STATUS = "|".join(re.escape(f"{each.value} {each.phrase}") for each in HTTPStatus)
_TOKEN = re.compile(
    rf"""[^\S\n]*+(?:
        (?P<address>(?:<IP_ADDRESS>|localhost|[\w-]+(?:\.[\w-]+){{1,8}}):\d{{2,5}}(?![\w:]|\.\d))
      | (?P<placeholder>{PLACEHOLDER})
      | (?P<request>"?{_METHOD}\ (?:/|https?://)[^\s"]*(?:\ HTTP/[\d.]{{1,3}})?"?(?:\ [1-5]\d\d\b)?)
      | (?P<response>(?P<mark>["']?)(?:HTTP/[\d.]{{1,3}}\ )?(?=[1-5]\d\d\ )(?i:{_STATUS})\b(?P=mark))
      | (?P<url>[A-Za-z][A-Za-z0-9+.-]{{0,31}}://(?:{PLACEHOLDER}|[^\s'"`<>)\]])*(?<![.,:;])
          | (?<![\w>])(?:~?/|[A-Z]:\\)(?:{PLACEHOLDER}|[^\s'"`<>)\],;])+(?<![.:]))
      | (?P<type><class\ '[\w.]{{1,200}}'>|{ERROR_TYPE}(?![\w@-]|\.\w)|{DOTTED_CLASS})
      | (?P<code>(?:ORA|PLS|TNS)-\d{{5}}|HTTP/[\d.]{{1,3}})
      | (?P<number>-?\d+(?:[.,]\d+)*(?:ms|s|[KMG]i?B)?(?![\w@/-]|[.:]\w))
      | (?P<word>[\w$]+(?:(?:[-.@/+'’]|:(?=\d)|::)[\w$]+)*)
      | (?P<quote>['"`‘“«„])
      | (?P<bracket>[(\[{{]|<(?=[^\s=]))
      | (?P<stop>[\n:;,!?|]|\.+)
      | (?P<sign>[-=<>/*%&\#@+)\]}}])
      | (?P<other>.))""",
    re.VERBOSE,
)
_IN_BRACKETS = re.compile(r"""(?<!\w)(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")|[()\[\]{}]""", re.DOTALL)
# A quote that a letter follows is an apostrophe, and one after a backslash is escaped.
_QUOTATIONS = {
    opening: re.compile(rf"(?:\\.|[^\\])*?{closing}(?!\w)", re.DOTALL).match
    for opening, closing in ("''", '""', "``", "‘’", "“”", "«»", "„“")
}


class Token(NamedTuple):
    kind: str  # the name of its group above, or `unclosed`
    text: str
    space: str = ""  # before it


class Clause(NamedTuple):
    tokens: list[Token]
    stop: Token  # empty at the end of the text
    label: str  # the word before the colon that it follows
    last: str  # the word after it, if the text is a part of another

    @property
    def words(self) -> list[str]:
        return [fold(each.text) for each in self.tokens if each.kind in ("word", "type")]

    def text_at(self, at: int) -> str:
        return self.tokens[at].text if -len(self.tokens) <= at < len(self.tokens) else ""

    def word_at(self, at: int) -> str:
        return fold(text) if (text := self.text_at(at)) and self.tokens[at].kind in ("word", "type") else ""

    def is_assigned(self, at: int) -> bool:
        return at > 0 and self.tokens[at - 1].text == "="

    def before(self, at: int) -> str:
        """The word that says what a value is: `limit` in `limit: 5`, in `limit=5` and in `limit of 5`."""
        link = self.word_at(at - 1) if at > 1 else ""
        is_linked = link == "named" or (
            self.tokens[at].kind == "number"
            and (
                link in ("of", "is", "was") or (link in ("code", "status") and self.word_at(at - 2) == "exit")
            )
        )
        return self.word_at(at - 1 - (is_linked or (at > 1 and self.is_assigned(at)))) if at else self.label

    def after(self, at: int) -> str:
        return self.word_at(at + 1) if at + 1 < len(self.tokens) else self.last

    def names_a_value(self, at: int) -> bool:
        """Whether a word is a key, the name of a call, or says what the number beside it measures."""
        word, following = self.word_at(at), self.tokens[at + 1] if at + 1 < len(self.tokens) else self.stop
        if following.text == "=" or (following.kind == "bracket" and not following.space):
            return True
        if following.kind == "number" and word in BEFORE_A_MEASURE:
            return True
        return self.tokens[at - 1].kind == "number" and word in UNITS if at else following.text == ":"


def clauses(text: str, label: str = "", last: str = "", every: bool = False) -> Iterator[Clause]:
    """`label` and `last` are the words around the text. With `every`, each clause has that label."""
    position, tokens = 0, list[Token]()
    while found := _TOKEN.match(text, position):
        kind = str(found.lastgroup)
        start, end = found.span(kind)
        if kind == "quote":
            end = closed.end() if (closed := _QUOTATIONS[text[start]](text, end)) else 0
        elif kind == "bracket":
            end = text.find(">", start) + 1 if text[start] == "<" else _end_of_brackets(text, start)
        token = Token(kind if end else "unclosed", text[start : end or len(text)], text[position:start])
        position = end or len(text)
        if kind == "stop":
            yield (clause := Clause(tokens, token, label, ""))
            tokens, label = [], label if every else clause.word_at(-1) * (token.text == ":")
        else:
            tokens.append(token)
    yield Clause(tokens, Token("stop", ""), label, last)


def _end_of_brackets(text: str, start: int) -> int:
    """Where the bracket that opens at `start` has closed, or 0."""
    depth = 0
    for match in _IN_BRACKETS.finditer(text, start):
        depth += (match[0] in "([{") - (match[0] in ")]}")
        if not depth:
            return match.end()
    return 0
