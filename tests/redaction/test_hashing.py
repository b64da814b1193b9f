import re
from pathlib import Path

from collector_svc.record.pseudonyms import Hasher, canonical
from collector_svc.settings.keys import Key

PAGE = (Path(__file__).parents[2] / "docs" / "privacy.md").read_text()


def test_the_documented_vectors_hold():
    hasher = Hasher(Key.from_secret(re.search(r"With the secret `(.+)`", PAGE)[1]))
    vectors = re.findall(r"\| `(.+)` \| `(.+)` \| `(hash:\w+:\w+)` \|", PAGE)
    assert len(vectors) == 5
    assert [(given, canonical(given), hasher.identity(given)) for given, _, _ in vectors] == vectors


def test_numbers_and_decomposed_letters_are_made_canonical():
    assert [canonical(value) for value in (42, 42.0, " 42\n", "Zoe\u0308")] == ["42", "42", "42", "Zoë"]
