"""Cuts error or log text into clauses of tokens, and says which values are technical and so may stay.

A quotation, or brackets with all that they hold, is one token.
"""

import re
from collections.abc import Iterator
from http import HTTPStatus
from typing import NamedTuple

from collector_svc.redaction.wording.words import (
    PEOPLE,
    PLACEHOLDER,
    Words,
    fold,
    is_code_shaped,
    is_measure,
    word_list,
)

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

BEFORE_CONTENT, LEVELS, NAMES_CODE = map(word_list, ("before_content", "levels", "names_code"))
BEFORE_A_MEASURE, UNITS = map(word_list, ("before_a_measure", "units"))
STATUSES = frozenset(str(each.value) for each in HTTPStatus)
_FAILURES, _CONSTANTS, _PARAMETERS = map(word_list, ("failures", "constants", "parameters"))
_NAMES_A_KIND, _BEFORE_A_STATUS = map(word_list, ("names_a_kind", "before_a_status"))
_ABOUT_SOFTWARE, _BEFORE_AN_AMOUNT, _ANY_UNITS = map(
    word_list, ("about_software", "before_any_amount", "any_units")
)
_WORD = re.compile(r"[a-z]+")
_as_small = re.compile(r"-?(?:\d{1,7}|\d{1,3}(?:,\d{3}){1,2})(?:\.\d+)?(?P<unit>[a-zA-Z]+)?").fullmatch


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


def tells_of_failure(word: str) -> bool:
    return _last_part(word) in _FAILURES or word.endswith(("error", "exception"))


def is_about_software(text: str) -> bool:
    """Only then is a limit or an expected number not a sum of money, an age or a dose."""
    return not _ABOUT_SOFTWARE.isdisjoint(_WORD.findall(text.lower()))


def is_code(name: str, before: str, is_quoted: bool, words: Words) -> bool:
    """A bare word could be anyone's, so it needs quotes and a word like `column` beside it."""
    place = _last_part(before)
    if not words.is_plain(name) or place in PEOPLE or before in BEFORE_CONTENT:
        return False
    if (
        name in _CONSTANTS
        or words.is_model(name)
        or (is_quoted and (place in NAMES_CODE or name in _PARAMETERS))
    ):
        return True
    is_named = place in NAMES_CODE or place in _NAMES_A_KIND
    is_a_state = fold(name) in LEVELS or tells_of_failure(fold(name))
    if is_code_shaped(name) or (name.isupper() and len(name) <= 4):
        return is_named or is_quoted or is_a_state or tells_of_failure(before)
    return is_named and is_a_state


def is_a_measure(
    number: str, before: str, after: str, is_keyed: bool, of_software: bool, words: Words
) -> bool:
    """`is_keyed`: the word before it is its key. `of_software`: any amount in this text is the software's."""
    if not (small := _as_small(number)):
        return False
    place = _last_part(before)
    if small["unit"] or after in UNITS or (is_keyed and is_measure(before, words)):
        return True
    if place in _BEFORE_A_STATUS:
        return number in STATUSES or len(number) <= 2 or number[0] == "-"
    is_an_amount = of_software and (place in _BEFORE_AN_AMOUNT or after in _ANY_UNITS)
    return "." not in number and (is_an_amount or (place in BEFORE_A_MEASURE and len(number) <= 5))


def _last_part(word: str) -> str:
    """`code` of `status_code`."""
    return word[max(word.rfind("_"), word.rfind(".")) + 1 :]
