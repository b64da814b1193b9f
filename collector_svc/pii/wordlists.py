"""Lets tables of words be written as running text."""


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def any_of(text: str) -> str:
    """A pattern for any of these space-separated patterns. Write a space within one as `\\s`."""
    return f"(?:{'|'.join(text.split())})"
