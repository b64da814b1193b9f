"""What is shown to a person: the one exception, and text made safe for a terminal."""


class UserError(Exception):
    """A fault in what the user gave us. Its text is the whole report: no span data, no secrets."""


def printable(text: str) -> str:
    """Control characters are spelled out, so that text cannot move the cursor or forge a line."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)
