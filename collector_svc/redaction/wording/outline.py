"""An outline of error or log text keeps its technical wording, and loses everything else.

A value, such as a number, an id or a quotation, is replaced where it stands. A word outside the vocabulary ends its
clause. A clause with a personal pronoun, or with two such words, is someone's prose, and ends the text.
"""

import re
from http import HTTPStatus
from typing import Any

import msgspec

from collector_svc.genai.tags import REDACTED
from collector_svc.pii.names.vocabulary import AFTER_A_SUBJECT
from collector_svc.redaction.wording.bodies import (
    CODES,
    MESSAGES,
    could_be_a_code,
    is_error_body,
    read_literal,
)
from collector_svc.redaction.wording.paths import clean_url
from collector_svc.redaction.wording.statements import clean_statement
from collector_svc.redaction.wording.words import (
    FUNCTION_WORDS,
    LISTS,
    PLACEHOLDER,
    PRONOUNS,
    WORDS_BEFORE_A_CUT,
    Words,
    fold,
    is_code_shaped,
    joined,
)

MAX_TEXT = 8 * 1024  # the rest is hidden
_MAX_DEPTH = 5
_MAX_ITEMS = 10  # of a list of errors

ERROR_TYPE = (
    r"(?:[A-Za-z_][\w$]{0,60}\.){0,12}(?:[A-Z][\w$]{0,80})?"
    r"(?:Error|Exception|Warning|Violation|Timeout|Interrupt|Exit)\b"
)
_TOKEN = re.compile(
    rf"""(?P<space>[^\S\n]+)
      | (?P<placeholder>{PLACEHOLDER})
      | <class\ '(?P<type>[\w.]{{1,200}})'>
      | (?P<url>[A-Za-z][A-Za-z0-9+.-]{{0,31}}://(?:{PLACEHOLDER}|[^\s'"`<>)\]])*(?<![.,:;])
          | (?<![\w>])/(?:{PLACEHOLDER}|[^\s'"`<>)\],;])+(?<![.:]))
      | (?P<error>{ERROR_TYPE})(?![\w@-]|\.\w)
      | (?P<number>-?\d+(?:[.,]\d+)*)(?P<unit>ms|s|[KMG]i?B)?(?![\w@/-]|[.:]\w)
      | (?P<word>[\w$]+(?:(?:[-.@/+'’]|:(?=\d)|::)[\w$]+)*)
      | (?P<quote>['"`‘“«„])
      | (?P<bracket>[(\[{{]|<(?=[^\s=]))
      | (?P<stop>[\n:;,!?|]|\.+)
      | (?P<sign>[-=<>/*%&\#@+)\]}}])
      | (?P<other>.)""",
    re.VERBOSE,
)
_STARTS_WITH_A_TYPE = re.compile(rf"(?:Caused by: )?{ERROR_TYPE}(?=:|$)")
_IN_BRACKETS = re.compile(r"""(?<!\w)(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")|[()\[\]{}]""", re.DOTALL)
_CLOSING = {"‘": "’", "“": "”", "«": "»", "„": "“"}
_is_status = re.compile(r"(?:HTTP/[\d.]{1,3} )?([1-5]\d\d) ([A-Za-z -]{2,40})").fullmatch
_is_host_and_port = re.compile(r"(.+):\d{2,5}").fullmatch
_FIXED = ("127.0.0.1", "HTTP/1.0", "HTTP/1.1", "HTTP/2")
_STATUS_PHRASES = {(str(each.value), each.phrase.lower()) for each in HTTPStatus}
_BEFORE_A_STATUS, _BEFORE_A_QUANTITY, _UNITS, _NAMES_CODE = (
    frozenset(LISTS[name]) for name in ("before_a_status", "before_a_quantity", "units", "names_code")
)
_FAILURES, _PARAMETERS, _SECRETS = (frozenset(LISTS[name]) for name in ("failures", "parameters", "secrets"))
_MONEY = frozenset(LISTS["money"])
_is_request_line = re.compile(r"([A-Z]{3,7}) (\S+)( HTTP/[\d.]{1,3})").fullmatch
_is_vendors_code = re.compile(r"(?:ORA|PLS|TNS)-\d{5}").fullmatch
_INDEX = re.compile(r"\[\d{1,3}\]")
_NEXT_WORD = re.compile(r"\)?\s?([A-Za-z_]*)")


def outline(text: str, words: Words) -> str:
    shown = _Outline(text[:MAX_TEXT], words, 0).text()
    return joined(f"{shown} {REDACTED}" if len(text) > MAX_TEXT else shown)


def error_type_alone(text: str, words: Words) -> str:
    found = _STARTS_WITH_A_TYPE.match(text)
    if not found:
        return REDACTED
    return words.without_people(found[0]) + (f": {REDACTED}" if found.end() < len(text) else "")


class _Outline:
    def __init__(self, text: str, words: Words, depth: int, before: str = "", of_error: bool = False) -> None:
        """`before` is the word ahead of this text. `of_error`: these are an exception's arguments."""
        self._text, self._words, self._depth, self._of_error = text, words, depth, of_error
        self._position = 0
        self._is_about_money = not _MONEY.isdisjoint(re.findall(r"[a-z]+", f"{before} {text}".lower()))
        self._parts: list[str] = []
        self._clause = 0  # where the current one starts in `_parts`
        self._before = before  # the last word, unless a value has come since
        self._kept: list[tuple[int, str]] = []  # this clause's words, and where each ends in `_parts`
        self._is_cut = False  # the rest of this clause goes
        self._unknown = 0  # lower-case words of this clause that the vocabulary lacks
        self._is_prose = False

    def text(self) -> str:
        if self._depth > _MAX_DEPTH:
            return REDACTED
        while not self._is_prose and (token := _TOKEN.match(self._text, self._position)):
            self._position = token.end()
            shown = self._shown(token)
            # In `…, which is`, the same sentence goes on.
            if token["stop"] and not (self._is_cut and shown == "," and self._next_word() in FUNCTION_WORDS):
                self._end_clause()
                self._parts.append(shown)
                self._clause = len(self._parts)
            elif not self._is_cut:
                self._parts.append(shown)
        self._end_clause()
        return "".join(self._parts)

    def _end_clause(self) -> None:
        """The start of a clause that was cut may be a person's words too, unless it tells of a failure."""
        if self._is_cut:
            kept = self._kept
            if self._is_prose or not any(_tells_of_failure(word) for _, word in kept):
                starts_with_a_failure = bool(kept) and kept[0][1] in _FAILURES  # `Failed to send`
                kept = kept[: WORDS_BEFORE_A_CUT + starts_with_a_failure]
                while kept and kept[-1][1] in FUNCTION_WORDS:
                    kept.pop()
                del self._parts[kept[-1][0] if kept else self._clause :]
                self._parts.append(" " if self._parts and self._parts[-1] != "\n" else "")
            self._parts.append(REDACTED)
        self._kept, self._is_cut, self._unknown = [], False, 0

    def _shown(self, token: re.Match[str]) -> str:
        text = token[0]
        if token["space"] or token["sign"] or token["stop"]:
            return text
        if token["word"]:
            return self._word(text)
        before, self._before = self._before, ""
        if token["error"] or token["type"]:
            self._keep(text)
            return self._words.without_people(token["error"] or token["type"])
        if token["number"]:
            return text if self._is_measure(token, before) else REDACTED
        if token["url"]:
            return clean_url(text, self._words, any_host=False)
        if token["quote"]:
            return self._quotation(text, before)
        if token["bracket"]:
            return self._bracket(text, before)
        return text if token["placeholder"] else self._cut()

    def _word(self, word: str) -> str:
        before, self._before, words = self._before, fold(word), self._words
        if self._before in PRONOUNS:
            self._is_prose = True
            return self._cut()
        if (self._is_assigned() and not _names_code(before) and word not in ("None", "null", "nil")) or (
            before in _SECRETS and ":" in self._parts[-2:]
        ):
            is_kept = False
            self._before = ""
        elif words.knows(word):
            starts_clause = not "".join(self._parts[self._clause : self._clause + 2]).strip()
            # `Max retries`, but not `Max Page`, `Max is` or `from Max`.
            after = self._next_word()
            if words.is_given_name(word) and not (
                starts_clause and after.islower() and after not in AFTER_A_SUBJECT
            ):
                return self._cut()
            is_kept = True
        else:
            host = _is_host_and_port(word)
            is_kept = (
                word in _FIXED
                or bool(_is_vendors_code(word))
                or all(map(words.is_plain, (host[1] if host else word).split("/")))
            )
            is_kept |= host is not None and host[1] in _FIXED
            if not is_kept and word.replace("'", "").replace("’", "").replace("-", "").isalpha():
                self._unknown += word.islower()
                self._is_prose = self._unknown > 1
                # `org-acme` is an id, after which the wording goes on.
                if self._is_prose or "-" not in word or not words.knows(word.partition("-")[0]):
                    return self._cut()
        if not is_kept:
            return REDACTED
        self._keep(word)
        if self._before in ("of", "is", "was") and before in _BEFORE_A_QUANTITY:  # `limit of 25`
            self._before = before
        return word

    def _keep(self, word: str) -> None:
        self._before = fold(word)
        if not self._is_cut:
            self._kept.append((len(self._parts) + 1, self._before))

    def _cut(self) -> str:
        self._is_cut, self._before = True, ""
        return ""

    def _is_assigned(self) -> bool:
        return self._parts[-1:] == ["="] or self._parts[-2:] == ["=", " "]

    def _next_word(self) -> str:
        following = _NEXT_WORD.match(self._text, self._position)
        return following[1] if following else ""

    def _is_measure(self, token: re.Match[str], before: str) -> bool:
        number, after, before = token["number"], fold(self._next_word()), _last_part(before)
        whole = number.lstrip("-").replace(",", "").partition(".")[0]
        if len(whole) > 7 or number.count(".") > 1 or ("," in number and len(number.rpartition(",")[2]) < 3):
            return False
        is_status = len(number) == 3 and "100" <= number < "600"
        starts_clause = not "".join(self._parts[self._clause :][-3:]).strip()
        if (
            is_status
            and not (self._is_about_money and before in ("got", "received", "returned", "with"))
            and (
                before in _BEFORE_A_STATUS
                or (starts_clause and self._words.is_plain(after))
                or (token.start() == 0 and self._text[3:5] == " -")
            )
        ):
            return True
        if before == "code" or before == "status":
            return len(whole) <= 2 or number[0] == "-"
        if (
            self._of_error
            and token.start() == 0
            and self._text[token.end() : token.end() + 3] in (", '", ', "')
        ):
            return len(number) <= 4  # a driver's code, before its message
        if self._is_about_money or ("." in number and not token["unit"]):
            return bool(token["unit"]) or (after in _UNITS and after not in ("maximum", "required"))
        is_long = len(whole) > 5 and before in ("error", "errno", "index", "step", "expected")
        return bool(token["unit"]) or after in _UNITS or (before in _BEFORE_A_QUANTITY and not is_long)

    def _quotation(self, mark: str, before: str) -> str:
        start, closing = self._position, _CLOSING.get(mark, mark)
        # A quote that a letter follows is an apostrophe, and one after a backslash is escaped.
        end = re.compile(rf"(?:\\.|[^\\])*?{closing}(?!\w)", re.DOTALL).match(self._text, start)
        if not end:
            self._position = len(self._text)
            return REDACTED
        self._position = end.end()
        inner, words = end[0][:-1], self._words
        name = _INDEX.sub("", inner)
        is_message = self._of_error or (self._is_assigned() and before in MESSAGES)
        status = _is_status(inner)
        if status and (status[1], status[2].lower()) in _STATUS_PHRASES:
            shown = inner
        elif is_message and " " in inner and isinstance(message := read_literal(mark + end[0]), str):
            shown = self._inner(message)
        elif (line := _is_request_line(inner)) and words.knows(line[1]):
            shown = f"{line[1]} {clean_url(line[2], words, any_host=False)}{line[3]}"
            self._before = "status"
        elif "://" in inner[:40] and " " not in inner:
            shown = clean_url(inner, words, any_host=False)
        else:
            beside_code = (
                inner in _PARAMETERS or _names_code(before) or fold(self._next_word()) in _NAMES_CODE
            )
            is_code = beside_code or (not self._is_assigned() and (is_code_shaped(name) or mark == "`"))
            if not (is_code and words.is_plain(name)):
                return REDACTED
            shown = inner
        return mark + shown + closing

    def _bracket(self, mark: str, before: str) -> str:
        start = self._position - 1
        end = self._text.find(">", start) + 1 if mark == "<" else _end_of_brackets(self._text, start)
        self._position = end or len(self._text)
        whole = self._text[start : self._position]
        inner, closing = (whole[1:-1], whole[-1]) if end else (whole[1:], "")
        if self._is_cut or mark == "<" or self._is_assigned():
            return REDACTED
        if "{" in whole[:2]:
            body = None if before in ("parameters", "args", "arguments", "input") else read_literal(whole)
            return (
                msgspec.json.encode(self._body(body, "error", 0)).decode()
                if is_error_body(body)
                else REDACTED
            )
        if inner.startswith("SQL: "):
            return f"{mark}SQL: {clean_statement(inner[5:], self._words)}{closing}"
        # An exception's arguments follow its type directly, or stand alone where a driver prints them.
        is_call = start > 0 and self._text[start - 1].isalnum()
        is_type = before.endswith(("error", "exception")) and before != "keyerror"
        of_error = mark == "(" and (
            (is_type or self._of_error)
            if is_call
            else not self._kept and " " in inner and inner[-1] in "'\")"
        )
        # A bare list is one of values, as in `Failing row contains (7, open)`.
        if "," in inner and not of_error and not any(sign in inner for sign in "=:"):
            return f"{mark}{REDACTED}{closing}"
        return mark + self._inner(inner, before, of_error) + closing

    def _inner(self, text: str, before: str = "", of_error: bool = False) -> str:
        return _Outline(text, self._words, self._depth + 1, before, of_error).text()

    def _body(self, node: Any, member: str, depth: int) -> Any:
        if depth > _MAX_DEPTH:
            return REDACTED
        if isinstance(node, dict):
            wanted = (key for key in node if key in MESSAGES or key in CODES or key == "data")
            return {key: self._body(node[key], key, depth + 1) for key in wanted}
        if isinstance(node, list | tuple):
            return [self._body(item, member, depth + 1) for item in node[:_MAX_ITEMS]]
        if isinstance(node, str) and member != "data":
            return self._inner(node, member)
        is_code = member in CODES and isinstance(node, int) and could_be_a_code(node)
        return node if is_code or node is None else REDACTED


def _tells_of_failure(word: str) -> bool:
    return word in _FAILURES or word.endswith(("error", "exception"))


def _last_part(word: str) -> str:
    """`code` of `status_code`."""
    return word[max(word.rfind("_"), word.rfind(".")) + 1 :]


def _names_code(word: str) -> bool:
    return _last_part(word) in _NAMES_CODE


def _end_of_brackets(text: str, start: int) -> int:
    """Where the bracket that opens at `start` has closed, or 0."""
    depth = 0
    for match in _IN_BRACKETS.finditer(text, start):
        depth += (match[0] in "([{") - (match[0] in ")]}")
        if not depth:
            return match.end()
    return 0
