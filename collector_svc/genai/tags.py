"""The tags that say what may leave of a value. Dialect files assign them, and redaction applies them."""

from enum import StrEnum
from typing import Final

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
    CONTENT = "content"  # follows `content:`

    # The built-in schema tells more kinds apart.
    CHECKED = (
        "checked"  # one token, such as a model or a version, stays after a pattern check; a phrase is a name
    )
    ID = "id"  # checked, but a UUID or a provider's random id is known by its form
    LISTED = "listed"  # a value that the conventions list for its key stays, and any other is untagged
    NAME = "name"  # stays if it is shaped like a name from code, and loses any person's name or id
    TOKEN = "token"  # a name if it is one token, and otherwise content
    LABEL = "label"  # a name, but after `:` or `=` only plain words stay
    SETTING = (
        "setting"  # written by an operator or a program, so all but a sentence stays; login names in paths go
    )
    HOST = "host"  # an address or a machine's name, without any person's name
    STATE = "state"  # an entry of the trace state, which stays if it is plain words and digits
    NUMBER = "number"  # numbers and booleans stay, in a JSON object too; text is untagged
    MESSAGES = "messages"  # content that keeps its shape
    TOOLS = "tools"  # messages that are a list of tools or tool calls
    ERROR_TEXT = "error_text"  # follows `errors:`
    STACK = "stack"  # error text whose frames stay
    LOG_TEXT = "log_text"  # follows `logs:`
    ACCOUNT = "account"  # hashed, but often a machine's and a common word, so not masked elsewhere
    TEXT = "text"  # masked, and any URL in it loses its query values
    NO_CREDENTIALS = "no_credentials"  # retained, but credentials are masked
    URL = "url"  # its template, or its plain words
    ROUTE = "route"  # a URL's template
    TOPIC = "topic"  # its plain words
    QUERY = "query"
    SQL = "sql"
    BAG = "bag"  # a JSON object whose known keys have tags, and whose others are untagged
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

CONTENT_KINDS: Final = frozenset({CONTENT, MESSAGES, TOOLS})

# How much of a value each outcome hides.
STRICTNESS = {Tag.RETAIN: 0, Tag.MASK: 1, Tag.OUTLINE: 2, Tag.HASH: 3, Tag.REDACT: 4, Tag.DROP: 5}
