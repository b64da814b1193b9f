"""Users' text on a terminal."""


def printable(text: str) -> str:
    """Control characters are spelled out, so that text cannot move the cursor or forge a line."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)
