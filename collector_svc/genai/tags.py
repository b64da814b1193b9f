"""The tags that say what may leave of a value. Dialect files assign them, and redaction applies them."""

from enum import StrEnum
from typing import Final, Literal, NamedTuple

REDACTED = "<REDACTED>"
# What redaction writes in place of a value or of a part of one, as regular expressions.
REPLACEMENT = r"<[A-Z][A-Z0-9_]{1,40}(?::[0-9a-f]{8})?>"
PSEUDONYM_FORM = r"hash:[0-9a-f]{8}:[0-9a-f]{32}"
TOKEN_FORM = r"opaque_[0-9a-f]{32}"


class Tag(StrEnum):
    RETAIN = "retain"
    HASH = "hash"
    REDACT = "redact"
    MASK = "mask"
    DROP = "drop"
    OUTLINE = "outline"
    CONTENT = "content"

    # The built-in schema tells more kinds apart.
    CHECKED = "checked"  # a model or a version; a phrase in its place is a name
    ID = "id"  # a UUID or a provider's random id is known by its form
    LISTED = "listed"
    NAME = "name"  # from code
    TOKEN = "token"  # a name if it is one token, and otherwise content
    LABEL = "label"  # a name, but after `:` or `=` only plain words stay
    SETTING = "setting"  # written by an operator or a program
    HOST = "host"
    STATE = "state"  # an entry of the trace state
    NUMBER = "number"
    MESSAGES = "messages"
    TOOLS = "tools"  # messages that are a list of tools or tool calls
    ERROR_TEXT = "error_text"
    STACK = "stack"
    LOG_TEXT = "log_text"
    ACCOUNT = "account"  # often a machine's and a common word, so not masked elsewhere in its run
    TEXT = "text"
    NO_CREDENTIALS = "no_credentials"
    URL = "url"
    ROUTE = "route"  # a URL's template
    TOPIC = "topic"
    QUERY = "query"
    SQL = "sql"
    BAG = "bag"  # a JSON object whose known keys have tags
    UNTAGGED = "untagged"


# Looking a member up on its enum is slow in Python 3.11, and redaction does so for every value.
RETAIN: Final = Tag.RETAIN
HASH: Final = Tag.HASH
REDACT: Final = Tag.REDACT
MASK: Final = Tag.MASK
DROP: Final = Tag.DROP
OUTLINE: Final = Tag.OUTLINE
CONTENT: Final = Tag.CONTENT
CHECKED: Final = Tag.CHECKED
ID: Final = Tag.ID
LISTED: Final = Tag.LISTED
NAME: Final = Tag.NAME
TOKEN: Final = Tag.TOKEN
LABEL: Final = Tag.LABEL
SETTING: Final = Tag.SETTING
HOST: Final = Tag.HOST
STATE: Final = Tag.STATE
NUMBER: Final = Tag.NUMBER
MESSAGES: Final = Tag.MESSAGES
TOOLS: Final = Tag.TOOLS
ERROR_TEXT: Final = Tag.ERROR_TEXT
STACK: Final = Tag.STACK
LOG_TEXT: Final = Tag.LOG_TEXT
ACCOUNT: Final = Tag.ACCOUNT
TEXT: Final = Tag.TEXT
NO_CREDENTIALS: Final = Tag.NO_CREDENTIALS
URL: Final = Tag.URL
ROUTE: Final = Tag.ROUTE
TOPIC: Final = Tag.TOPIC
QUERY: Final = Tag.QUERY
SQL: Final = Tag.SQL
BAG: Final = Tag.BAG
UNTAGGED: Final = Tag.UNTAGGED


class Meaning(NamedTuple):
    outcome: Tag | Literal["content", "errors", "logs", "unknown"]
    """Which of the six tags users would call it, or the setting of the policy that says."""
    text: str = ""
    """What more becomes of text, as the `schema` command says it. `ScalarRedactor.text` does it."""
    numbers: Literal["stay", "codes", "measures", "hidden", "outcome"] = "outcome"
    """Which stay: all but a card's number, those short enough to be a code, or those whose key is a measure."""
    json: Literal["text", "values", "members", "messages"] = "text"
    """JSON is one text, or is opened: each value has this tag, known members have their own, or it is a chat."""


MEANINGS: Final = {
    RETAIN: Meaning(RETAIN),
    NO_CREDENTIALS: Meaning(RETAIN),
    CHECKED: Meaning(RETAIN, "one token, no person", "stay", "values"),
    ID: Meaning(RETAIN, "one token, no person", "stay"),
    NAME: Meaning(RETAIN, "no sentence, person or id", "codes", "values"),
    LABEL: Meaning(RETAIN, "no sentence, person or id", "codes", "values"),
    TOKEN: Meaning(RETAIN, "no sentence, person or id", "codes"),
    ROUTE: Meaning(RETAIN, "no sentence, person or id", "hidden"),
    SETTING: Meaning(RETAIN, "no sentence or person", "stay"),
    HOST: Meaning(RETAIN, "no person", "stay"),
    NUMBER: Meaning(RETAIN, "numbers only", "stay", "members"),
    MASK: Meaning(MASK, json="messages"),
    TEXT: Meaning(MASK, "no query values"),
    OUTLINE: Meaning(OUTLINE, "", "hidden", "members"),
    URL: Meaning(OUTLINE, "template or plain words", "hidden"),
    TOPIC: Meaning(OUTLINE, "plain words", "hidden"),
    STATE: Meaning(OUTLINE, "plain words", "hidden"),
    QUERY: Meaning(OUTLINE, "no values", "hidden"),
    SQL: Meaning(OUTLINE, "no values", "hidden"),
    HASH: Meaning(HASH),
    ACCOUNT: Meaning(HASH),
    REDACT: Meaning(REDACT, numbers="hidden"),
    DROP: Meaning(DROP),
    CONTENT: Meaning("content", "content", "hidden"),
    MESSAGES: Meaning("content", "content, shape stays", "hidden", "messages"),
    TOOLS: Meaning("content", "content, shape stays", "hidden"),
    ERROR_TEXT: Meaning("errors", "errors", "hidden"),
    STACK: Meaning("errors", "errors, frames stay", "hidden"),
    LOG_TEXT: Meaning("logs", "logs", "hidden"),
    LISTED: Meaning("unknown", "listed values stay", "measures"),
    BAG: Meaning("unknown", "known keys stay", "measures", "members"),
    UNTAGGED: Meaning("unknown", "measures stay", "measures"),
}


def _where(column: str, *values: str) -> frozenset[Tag]:
    return frozenset(tag for tag, meaning in MEANINGS.items() if getattr(meaning, column) in values)


CONTENT_KINDS: Final = _where("outcome", "content")
ERRORS_AND_LOGS: Final = _where("outcome", "errors", "logs")
KEEP_NUMBERS: Final = _where("numbers", "stay")
OPEN_JSON: Final = _where("json", "values", "members", "messages")
HAVE_KNOWN_MEMBERS: Final = _where("json", "members")
HAVE_MESSAGES: Final = _where("json", "messages")

# How much of a value each outcome hides.
STRICTNESS = {Tag.RETAIN: 0, Tag.MASK: 1, Tag.OUTLINE: 2, Tag.HASH: 3, Tag.REDACT: 4, Tag.DROP: 5}
