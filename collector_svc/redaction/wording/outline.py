"""An outline of error or log text keeps what its programmer wrote, and hides what stands where a value stands.

Data is what follows a label's colon or `=`, what brackets or quotes hold, and all that follows someone's prose.
Of data, only what is technical by its form stays. The rest is wording, and stays as far as its words are known.
"""

import ast
import re
import warnings
from collections.abc import Callable
from typing import Any

import msgspec

from collector_svc.genai.tags import REDACTED
from collector_svc.pii.wordlists import AFTER_A_SUBJECT
from collector_svc.redaction.wording.paths import clean_quoted_host, clean_url
from collector_svc.redaction.wording.statements import clean_statement
from collector_svc.redaction.wording.tokens import (
    BEFORE_CONTENT,
    LEVELS,
    NAMES_CODE,
    STATUSES,
    Clause,
    clauses,
    is_a_measure,
    is_about_software,
    is_code,
    starts_with_a_type,
    tells_of_failure,
)
from collector_svc.redaction.wording.words import (
    FUNCTION_WORDS,
    PEOPLE,
    PRONOUNS,
    WORDS_BEFORE_A_CUT,
    Words,
    fold,
    joined,
    word_list,
)

MAX_TEXT = 8 * 1024  # the rest is hidden
OPENING_WORDS = 4
_MAX_DEPTH = 5
_LONGEST_LABEL = 5

_TARGET = re.compile(r'(?<= )(?:/|https?://)[^\s"]*')
_INDEX = re.compile(r"\[\d{1,3}\]")
_DRIVERS_CODE = re.compile(r"\d{1,4}, (?=['\"])")
_is_a_word = re.compile(r"[^\W\d_]+(?:['’-][^\W\d_]+)*").fullmatch

MESSAGES, CODES = word_list("messages"), word_list("codes")
_MAX_ITEMS = 10  # of a list of errors


def outline(text: str, words: Words, opening_only: bool = False) -> str:
    """With `opening_only`, nothing but the first few words is taken for wording."""
    shown = Outliner(words, text[:MAX_TEXT]).text(text[:MAX_TEXT], opening_only=opening_only)
    return joined(f"{shown} {REDACTED}" if len(text) > MAX_TEXT else shown)


def error_type_alone(text: str, words: Words) -> str:
    if not (found := starts_with_a_type(text)):
        return REDACTED
    return words.without_people(found[0]) + (f": {REDACTED}" if found.end() < len(text) else "")


class Outliner:
    def __init__(self, words: Words, whole: str) -> None:
        self._words = words
        self._of_software = is_about_software(whole)
        self._depth = 0

    def text(self, text: str, label: str = "", opening_only: bool = False) -> str:
        """`label` is given if the text stands after one."""
        parts, is_value, is_closed = list[str](), bool(label), False
        for clause in clauses(text, label):
            spoken, stop, end = clause.words, clause.stop.text, 0
            # After a label, only an error's cause is wording, or one more label on the way to it.
            is_cause = any(map(tells_of_failure, spoken)) or clause.text_at(0) in STATUSES
            if not is_closed and (
                not is_value or is_cause or (stop == ":" and len(clause.tokens) <= _LONGEST_LABEL)
            ):
                shown, end, is_prose = self._wording(clause, opening_only)
                parts.append(shown)
                is_value = (is_value and not is_cause) or (end < len(clause.tokens) and stop == ",")
                is_closed = opening_only or (is_prose and stop != ":") or not PRONOUNS.isdisjoint(spoken)
            else:
                is_closed |= len(spoken) > 1 and not any(each.text == "=" for each in clause.tokens)
            if stop == ":":
                last = clause.tokens[-1].kind if clause.tokens else ""
                is_value = last not in ("type", "code", "bracket") and clause.word_at(-1) not in LEVELS
                is_content = clause.word_at(-1) in BEFORE_CONTENT and clause.word_at(-2) != "error"
                is_closed, self._of_software = is_closed or is_content, self._of_software and not is_content
            elif stop in "\n.":
                is_value = False
            parts.append(self._data(clause, end))
        return "".join(parts)

    def data(self, text: str, label: str = "", after: str = "") -> str:
        """`label` and `after` are the words around it."""
        return "".join(self._data(clause, 0) for clause in clauses(text, label, after))

    def _wording(self, clause: Clause, opening_only: bool) -> tuple[str, int, bool]:
        """What stays of the clause's start, how many tokens that is, and whether it seems to be someone's prose."""
        tokens, shown, unknown = clause.tokens, list[str](), list[int]()
        for at, token in enumerate(tokens):
            if clause.is_assigned(at) or token.kind not in ("word", "other"):
                shown.append(self._value(clause, at, in_wording=not clause.is_assigned(at)))
            elif self._is_known(clause, at) and not (unknown[-1:] == [at - 1] and token.text.istitle()):
                shown.append(token.text)
            else:
                shown.append(REDACTED)
                unknown += [at] * bool(token.kind == "other" or _is_a_word(token.text))
        in_lower_case = sum(not tokens[at].text[0].isupper() for at in unknown)
        is_prose = in_lower_case > 1 or not PRONOUNS.isdisjoint(clause.words)
        end = len(tokens)
        failure = next((at for at, each in enumerate(shown) if tells_of_failure(fold(each))), end)
        # Around a word that is not known, the others may be a person's too, unless they say that something failed.
        if unknown and (is_prose or failure == end):
            end = min(unknown[0], WORDS_BEFORE_A_CUT + (failure == 0))
        if failure == len(tokens):  # `for query …` and `with text …` are labels too
            labels = (at for at in range(1, end) if clause.word_at(at - 1) in ("for", "with"))
            end = next((at + 1 for at in labels if clause.word_at(at) in BEFORE_CONTENT), end)
        if opening_only:
            values = (at for at, each in enumerate(tokens) if each.kind not in ("word", "type"))
            end = min(end, OPENING_WORDS, *values)
        while 0 < end < len(tokens) and fold(shown[end - 1]) in FUNCTION_WORDS and tokens[end].kind == "word":
            end -= 1
        kept = "".join(token.space + each for token, each in zip(tokens[:end], shown, strict=False))
        return kept, end, is_prose

    def _is_known(self, clause: Clause, at: int) -> bool:
        word, words = clause.tokens[at].text, self._words
        if not words.knows(word) or fold(word) in PRONOUNS:
            return fold(word) not in PRONOUNS and all(map(words.is_plain, word.split("/")))
        if clause.before(at) in PEOPLE and (
            words.could_be_a_name(word) or (word.istitle() and words.is_surname(word))
        ):
            return False
        # `Max retries`, but not `Max Page`, `Max is` or `from Max`.
        after = clause.text_at(at + 1)
        return not words.is_given_name(word) or (not at and after.islower() and after not in AFTER_A_SUBJECT)

    def _data(self, clause: Clause, first: int) -> str:
        """From the token `first` to the clause's stop."""
        tokens = clause.tokens
        values = (tokens[at].space + self._value(clause, at, False) for at in range(first, len(tokens)))
        return "".join(values) + clause.stop.space + clause.stop.text

    def _value(self, clause: Clause, at: int, in_wording: bool) -> str:
        (kind, text, _), words = clause.tokens[at], self._words
        before, after, is_assigned = clause.before(at), clause.after(at), clause.is_assigned(at)
        is_alone = in_wording or is_assigned or len(clause.tokens) == 1
        match kind:
            case "sign" | "placeholder" | "response" | "code":
                return text
            case "type":
                return words.without_people(text)
            case "address":
                host, _, port = text.rpartition(":")
                return f"{clean_quoted_host(host, words)}:{port}"
            case "request":
                return _TARGET.sub(lambda target: clean_url(target[0], words, any_host=False), text)
            case "url" if is_alone or self._ends_short_wording(clause, at):
                return clean_url(text, words, any_host=False)
            case "number" if (in_wording and (after == "s" or (not at and text in STATUSES))) or (
                is_a_measure(text, before, after, is_assigned or not at, self._of_software, words)
            ):
                return text
            case "word" if clause.names_a_value(at) and words.is_plain(text):
                return text
            case "word" if is_alone and is_code(text, before, False, words):
                return text
            case "quote" if (inner := self._quotation(text, before, after, is_assigned)) is not None:
                return text[0] + inner + text[-1]
            case "bracket" if not is_assigned and text[0] != "<" and before not in BEFORE_CONTENT:
                return self._brackets(clause, at, in_wording) if self._depth < _MAX_DEPTH else REDACTED
        return REDACTED

    def _ends_short_wording(self, clause: Clause, at: int) -> bool:
        return at == len(clause.tokens) - 1 <= OPENING_WORDS and all(
            self._is_known(clause, each) for each in range(at) if clause.tokens[each].kind == "word"
        )

    def _quotation(self, text: str, before: str, after: str, is_assigned: bool) -> str | None:
        inner, is_raised = text[1:-1], before.endswith(("error", "exception")) and before != "keyerror"
        if " " in inner and (is_raised or (is_assigned and before in MESSAGES - {"message", "body"})):
            return self._message(message) if isinstance(message := _read_literal(text), str) else None
        if "://" in inner[:40] and " " not in inner:
            return clean_url(inner, self._words, any_host=False)
        place = after if after in NAMES_CODE else before
        is_quoted = not is_assigned or place in NAMES_CODE
        return inner if is_code(_INDEX.sub("", inner), place, is_quoted, self._words) else None

    def _brackets(self, clause: Clause, at: int, in_wording: bool) -> str:
        text, before = clause.tokens[at].text, clause.before(at)
        inner, is_call = text[1:-1], at > 0 and not clause.tokens[at].space
        if "{" in text[:2]:
            return _outline_of_body(text, self._message)
        self._depth += 1
        # An exception's arguments follow its type, or stand alone where a driver prints them, with its code first.
        is_bare = all(each.kind == "bracket" for each in clause.tokens[:at]) and inner[-1:] in "'\")"
        is_raised = is_call and (clause.tokens[at - 1].kind == "type" or clause.label == "error")
        if inner.startswith("SQL: "):
            shown = f"SQL: {clean_statement(inner[5:], self._words)}"
        elif in_wording and text[0] == "(" and (is_raised or is_bare):
            code = found[0] if (found := _DRIVERS_CODE.match(inner)) else ""
            parts = clauses(inner[len(code) :], "keyerror" if before == "keyerror" else "error", every=True)
            shown = code + "".join(self._argument(each) for each in parts)
        elif in_wording and not is_call and " " in inner.strip() and "," not in inner:
            shown = self.text(inner)
        elif in_wording and is_code(inner.strip(), before, not is_call, self._words):
            shown = inner
        else:
            shown = self.data(inner, after=before if inner.isdigit() else "")
        self._depth -= 1
        return text[0] + shown + text[-1]

    def _argument(self, clause: Clause) -> str:
        shown, end, _ = self._wording(clause, False)
        return shown + self._data(clause, end)

    def _message(self, text: str) -> str:
        self._depth += 1
        shown = self.text(text) if self._depth <= _MAX_DEPTH else REDACTED
        self._depth -= 1
        return shown


def _read_literal(text: str) -> Any:
    """JSON, or what Python's `repr` writes. None if it is neither."""
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        pass
    try:
        with warnings.catch_warnings(action="ignore"):  # they would quote the text
            return ast.literal_eval(text)
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError, OverflowError):
        return None


def could_be_a_code(number: int | float) -> bool:
    """HTTP statuses and JSON-RPC's negative codes fit, and most ids do not."""
    return -40_000 < number < 1000


def _outline_of_body(text: str, message: Callable[[str], str]) -> str:
    """An error body keeps its messages and codes, and any other object nothing."""

    def clean(node: Any, member: str, depth: int) -> Any:
        if depth > _MAX_DEPTH:
            return REDACTED
        if isinstance(node, dict):
            wanted = (key for key in node if key in MESSAGES or key in CODES or key == "data")
            return {key: clean(node[key], key, depth + 1) for key in wanted}
        if isinstance(node, (list, tuple)):
            return [clean(item, member, depth + 1) for item in node[:_MAX_ITEMS]]
        if isinstance(node, str) and member != "data":
            return message(node)
        is_code = member in CODES and isinstance(node, int) and could_be_a_code(node)
        return node if is_code or node is None else REDACTED

    body = _read_literal(text)
    return msgspec.json.encode(clean(body, "error", 0)).decode() if _is_error_body(body) else REDACTED


def _is_error_body(data: Any) -> bool:
    """A user's own data may have a `message` too, but seldom a code beside it."""
    if isinstance(data, list):
        return bool(data) and all(isinstance(item, dict) and _is_error_body(item) for item in data)
    if not isinstance(data, dict):
        return False
    return not {"error", "errors", "detail"}.isdisjoint(data) or not (
        MESSAGES.isdisjoint(data) or (CODES.isdisjoint(data) and "data" not in data)
    )
