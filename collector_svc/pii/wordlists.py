"""The lists of `words.yaml`."""

from collector_svc.settings.yaml_file import read_packaged

LISTS = read_packaged(__package__, "words.yaml")


def words(name: str) -> frozenset[str]:
    return frozenset(LISTS[name])


def any_of(text: str) -> str:
    """A pattern for any of these space-separated patterns. Write a space within one as `\\s`."""
    return f"(?:{'|'.join(text.split())})"
