"""A name stays when it is shaped like one from code. A sentence, a person's name and an id do not."""

import re
from urllib.parse import unquote_plus

from collector_svc.genai.tags import REDACTED
from collector_svc.redaction.wording.paths import (
    clean_path,
    clean_template,
    clean_topic,
    clean_url,
    is_document,
)
from collector_svc.redaction.wording.statements import SQL_VERBS, clean_statement
from collector_svc.redaction.wording.words import (
    FUNCTION_WORDS,
    PEOPLE,
    PLACEHOLDER,
    PRONOUNS,
    WORDS_BEFORE_A_CUT,
    Words,
    fold,
    is_code_shaped,
    is_identifier,
    is_placeholder,
    word_list,
)

MAX_NAME = 1024
_MAX_WORDS = 8
_OPERATIONS, _HTTP_METHODS, _QUESTION_WORDS = map(word_list, ("operations", "http_methods", "question_words"))
_OF_A_MODEL = ("chat", "embeddings", "generate_content", "text_completion")
_PART = re.compile(rf"(?:{PLACEHOLDER}|::|[^/:=,;])+")
_PRODUCT = re.compile(r"((?<![^\s(])[A-Za-z]{1,40}/\d)")  # of a user agent: `Darwin/23.2`
# Headers are full of build numbers, so an id is known there by its label or its length.
_ID_IN_A_HEADER = re.compile(
    r"(?i)((?:/u/|(?<![\w-])(?:u?id|(?:file)?name\*?"
    r"|(?:user|device|account|customer|session)[-_]?(?:id|name)?)[=:/]) ?)"
    r'(?:"[^"]*"|[^\s;,)]+)|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?<![\w.])\d{9,}'
)
# Clouds name regions after cities, and software goes by people's names.
_is_of_infrastructure = re.compile(r"(?:os|telemetry)\.|.*(?:region|zone)$").match
_names_a_model = re.compile("(?i)model|provider|system").search
_BEFORE_CONTENT = word_list("before_content") | {"ask"}
_ARGUMENTS = re.compile(r"(?<=[\w>][(\[])(?!\d{1,3}\])[^()\[\]]+")
_AFTER_A_LABEL = re.compile(
    rf"(?i)((?<![^\W_])(?:{'|'.join(sorted(PEOPLE))})[:=])(?:{PLACEHOLDER}|[^/:=,;()])+"
)
_is_a_class_name = re.compile(r"(?:[A-Z][a-z]+){2,}").fullmatch
_AROUND = re.compile(r"([(\[]*)(.*?)([)\]:,]*)")
_is_field = re.compile(r"\{[A-Za-z_][\w.\[\]]*=?(?:![rsa])?(?::[\w.,<>^%]{1,10})?\}[a-z%]{0,2}").fullmatch
_is_source_line = re.compile(r"[\w./-]+\.(?:rs|py|go|js|ts|java|kt|rb|cs):\d{1,4}", re.ASCII).fullmatch
_is_rest_of_a_statement = re.compile(r"(?is)[^\s:]+$|.*?(?:\b(?:from|into|set|table|index)\b|[(*=])").match
_is_rpc_method = re.compile(r"/?(?:[a-z]\w*\.)+[A-Z]\w*/[A-Z]\w*", re.ASCII).fullmatch
_is_class = re.compile(r"<class '[\w.]+'>").fullmatch
_is_small_number = re.compile(r"#?\d{1,3}(?:/\d{1,3})?|[-|/>→&+]{1,2}").fullmatch
_is_plain_word = re.compile(r"[^\W\d_]+(?:['’-][^\W\d_]+)*[.!?]*").fullmatch
_LOWER_CASE_WORDS = re.compile(r"\b[^\W\dA-Z_]+(?: [^\W\dA-Z_]+){2,}")
_is_short_text = re.compile(r"[ -~À-ɏЀ-ӿ]{1,512}").fullmatch


def clean_name(name: str, words: Words, routes: tuple[str, ...] = ()) -> str:
    """`routes` are the URL templates of the run."""
    first, *rest = name[:MAX_NAME].split(None, 1) or [""]
    if not rest:
        return name.replace(first, _identifier(first, words, routes)) if len(name) <= MAX_NAME else REDACTED
    if first in _HTTP_METHODS and ("/" in rest[0].split()[0] or rest[0].split()[0] in routes):
        target, *more = rest[0].split(None, 1)
        return " ".join([first, _target(target, words, routes), *(_phrase(each, words) for each in more)])
    if first in _OPERATIONS:
        if first.endswith("_agent") and is_a_role(rest[0], words):
            return name
        if first in _OF_A_MODEL and " " not in rest[0] and words.is_model(rest[0]):
            return f"{first} {words.model_without_people(rest[0])}"
        return f"{first} {clean_name(rest[0], words) if ' ' not in rest[0] else _phrase(rest[0], words)}"
    if _is_statement(name) and not is_document(name):
        return clean_statement(name, words)
    return words.without_people(name) if _is_class(name) else _phrase(name[:MAX_NAME], words)


def is_a_role(name: str, words: Words) -> bool:
    """An agent is named for its job, in everyday words with capitals: `Math Tutor`."""
    parts = name.split(" ")
    is_a_title = name.istitle() and 1 < len(parts) <= 4
    return is_a_title and all(map(words.is_everyday, parts)) and not _has_pronoun(parts)


def is_phrase(name: str) -> bool:
    """False for a request line and for a statement, whose values go under every policy."""
    return name.partition(" ")[0] not in _HTTP_METHODS and not _is_statement(name)


def _is_statement(name: str) -> bool:
    """`SELECT orders`, or more than that with a keyword or a bracket in it."""
    verb, _, rest = name.partition(" ")
    return verb.isupper() and verb.lower() in SQL_VERBS and bool(_is_rest_of_a_statement(rest))


def has_target(name: str) -> bool:
    """Whether a route could change what `clean_name` gives."""
    return name.startswith("/") or name.partition(" ")[0] in _HTTP_METHODS


def clean_value(value: str, words: Words, key: str) -> str:
    """For a model's name, a version or an id, where any one token may stand."""
    if not (is_identifier(value) or _is_class(value)):
        return _phrase(value[:MAX_NAME], words)
    if _is_of_infrastructure(key):
        return value
    if _names_a_model(key):
        return words.model_without_people(value)
    return words.without_people(value, ids=False)


def clean_setting(value: str, words: Words, key: str, may_name_someone: bool) -> str:
    """What an operator or a program wrote keeps all but a sentence. A client's header loses its ids too."""
    text = unquote_plus(value[:MAX_NAME])
    tokens, runs = text.split(), (run.split() for run in _LOWER_CASE_WORDS.findall(text))
    is_sentence = (len(tokens) > 3 and _has_pronoun(tokens)) or not all(
        all(map(words.knows, run)) for run in runs
    )
    if is_sentence or not (_is_short_text(value) or len(value) <= 12):
        return REDACTED
    if not may_name_someone:
        return value
    if "agent" in key or "header" in key:
        value = _ID_IN_A_HEADER.sub(rf"\1{REDACTED}", value)
    parts = _PRODUCT.split(value)
    return "".join(each if at % 2 else words.without_people(each, ids=False) for at, each in enumerate(parts))


def clean_label(label: str, words: Words) -> str:
    """For a free tag. In `topic:x`, the application chose the first part and the data gave the rest."""
    head, sign, rest = [*re.split("([:=/])", label, maxsplit=1), "", ""][:3]
    return clean_name(head, words) + sign + clean_topic(rest, words)


def clean_state(entry: str, words: Words) -> str:
    """Vendors put user ids into the trace state, beside flags such as `es=s:1`."""
    vendor, _, value = entry.partition("=")
    parts = re.findall(r"[^:;=.,|/ -]+", value)
    is_plain = len(parts) <= 6 and all(
        re.fullmatch(r"\d{1,2}", each) or words.is_plain(each) for each in parts
    )
    return entry if is_plain and " " not in value and words.without_people(vendor) == vendor else REDACTED


def _target(target: str, words: Words, routes: tuple[str, ...]) -> str:
    # Only a template has parameters.
    is_template = target in routes or (
        re.search(r"/[{:<\[][\w.\[]", target) and not re.search(r"[?]\w|<[A-Z]", target)
    )
    return clean_template(target, words) if is_template else clean_url(target, words, routes)


def _identifier(name: str, words: Words, routes: tuple[str, ...] = ()) -> str:
    if _is_rpc_method(name):
        return words.without_people(name)
    if name.startswith("/") or "://" in name:
        return _target(name, words, routes)
    if not is_identifier(name):
        return name if not name or words.knows(name) else REDACTED
    first, *others = re.split(r"[_-]", name.lower())
    opens_a_sentence = first in PRONOUNS or first in _QUESTION_WORDS
    if opens_a_sentence and len(others) > 2 and not FUNCTION_WORDS.isdisjoint(others):
        return REDACTED  # a sentence with its spaces filled in

    def part(match: re.Match[str]) -> str:
        # In `user:x` or `files/x`, a later part is data unless it is shaped like code, as in `pkg.Service/Get`.
        text = match[0]
        is_code = (
            not match.start() or is_code_shaped(text) or (text.istitle() and "." in name[: match.start()])
        )
        return words.without_people(text) if is_code and not is_document(text) else clean_path(text, words)

    def argument(match: re.Match[str]) -> str:
        return match[0] if _is_a_class_name(match[0]) and words.is_plain(match[0]) else REDACTED

    return _PART.sub(part, _AFTER_A_LABEL.sub(rf"\1{REDACTED}", _ARGUMENTS.sub(argument, name)))


def _phrase(phrase: str, words: Words) -> str:
    tokens = phrase.split()
    asks = bool(tokens) and fold(tokens[0]) in _QUESTION_WORDS and len(tokens) > 3
    if asks or _has_pronoun(tokens) or (len(tokens) > _MAX_WORDS) or phrase.rstrip().endswith(("?", "!")):
        return REDACTED
    shown: list[str] = []
    for at, token in enumerate(tokens):
        # Several words after a label are a user's text, and so are those after a word like `search`.
        label, rest = fold(tokens[at - 1]) if at else "", len(tokens) - at
        is_labelled = label[-1:] == ":" and (
            rest > 1 or label[:-1] in _BEFORE_CONTENT or label[:-1] in PEOPLE
        )
        if (is_labelled and not is_code_shaped(token) and not _is_field(token)) or (
            at == 1 and rest > 2 and label in _BEFORE_CONTENT
        ):
            return " ".join([*shown, REDACTED])
        opening, core, closing = _AROUND.fullmatch(token).groups()  # type: ignore[union-attr]
        if _is_field(token) or _is_source_line(token):
            shown.append(words.without_people(token))
        elif _is_known(
            core, words, is_a_verb=not at and tokens[1:2] != [] and tokens[1].islower() and "'" not in core
        ):
            shown.append(token)
        elif token.startswith("/"):
            shown.append(_identifier(token, words))
        # CrewAI ends a prompt with `._execute_core`, so a word with a dot is code only beside other code.
        elif is_code_shaped(core) and core[0].isalpha() and ("." not in core or is_code_shaped(tokens[0])):
            shown.append(opening + _identifier(core, words) + closing)
        elif _is_plain_word(core) or token[0] in "'\"`“‘«" or not is_identifier(token):
            del shown[WORDS_BEFORE_A_CUT:]
            while shown and fold(shown[-1]) in FUNCTION_WORDS:
                shown.pop()
            return " ".join([*shown, REDACTED])
        else:
            shown.append(opening + clean_path(core, words) + closing)
    return phrase if shown == tokens else " ".join(shown)


def _is_known(core: str, words: Words, is_a_verb: bool) -> bool:
    if words.knows(core.rstrip(".")):
        return is_a_verb or not words.is_given_name(core)
    return not core or bool(_is_small_number(core) or is_placeholder(core)) or words.is_plain(core)


def _has_pronoun(tokens: list[str]) -> bool:
    return any(fold(token).strip(".,:;!?\"'") in PRONOUNS for token in tokens)
