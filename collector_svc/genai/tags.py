"""The tags that say what may leave of a value. Dialect files assign them, and redaction applies them."""

from enum import StrEnum
from typing import Final

REDACTED = "<REDACTED>"


class Tag(StrEnum):
    RETAIN = "retain"
    HASH = "hash"
    REDACT = "redact"
    MASK = "mask"
    DROP = "drop"
    CONTENT = "content"  # follows `content:`

    # The built-in schema tells more kinds apart.
    CHECKED = "checked"  # retained, after a pattern check, since applications fill it freely
    ID = "id"  # checked, but a UUID or a provider's own kind of id needs no scan
    NAME = "name"  # checked if it is one short token; a sentence is content
    HOST = "host"  # checked, but an IP address stays
    NUMBER = "number"  # numbers and booleans stay; text is untagged
    MESSAGES = "messages"  # content that keeps its shape
    TOOLS = "tools"  # messages that are a list of tools or tool calls
    ERROR_TEXT = "error_text"  # content in a run with model or tool calls, else masked
    STACK = "stack"  # error text whose frames stay
    ACCOUNT = "account"  # hashed, but often a machine's and a common word, so not masked elsewhere
    TITLE = "title"  # text with no SQL literals; a sentence is error text, since frameworks name spans after prompts
    TEXT = "text"  # masked, and any URL in it loses its query values
    URL = "url"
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
CONTENT: Final = Tag.CONTENT
CHECKED: Final = Tag.CHECKED
ID: Final = Tag.ID
NAME: Final = Tag.NAME
HOST: Final = Tag.HOST
NUMBER: Final = Tag.NUMBER
MESSAGES: Final = Tag.MESSAGES
TOOLS: Final = Tag.TOOLS
ERROR_TEXT: Final = Tag.ERROR_TEXT
STACK: Final = Tag.STACK
ACCOUNT: Final = Tag.ACCOUNT
TITLE: Final = Tag.TITLE
TEXT: Final = Tag.TEXT
URL: Final = Tag.URL
QUERY: Final = Tag.QUERY
SQL: Final = Tag.SQL
BAG: Final = Tag.BAG
UNTAGGED: Final = Tag.UNTAGGED

CONTENT_KINDS: Final = frozenset({CONTENT, MESSAGES, TOOLS})

# How much of a value each outcome hides.
STRICTNESS = {Tag.RETAIN: 0, Tag.MASK: 1, Tag.HASH: 2, Tag.REDACT: 3, Tag.DROP: 4}
