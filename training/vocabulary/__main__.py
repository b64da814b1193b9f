"""Rebuilds collector_svc/pii/technical_words.txt, the words that outlines, paths and names may keep."""

import argparse
import errno
import os
import re
from collections import Counter
from http import HTTPStatus
from pathlib import Path

from collector_svc.pii.names.lexicon import UNKNOWN, load_lexicon
from collector_svc.pii.wordlists import FILE, SOFTWARE, pieces
from training.vocabulary.mining import fetch, read_wheel

HERE = Path(__file__).parent
# A word that one library uses may be its subject, such as medicine; one that several use is the trade's.
MIN_LIBRARIES = 4

_is_word = re.compile(r"[a-z]{3,24}").fullmatch  # shorter ones would make random ids look like words


def listed(name: str) -> set[str]:
    return set(re.sub(r"#.*", "", (HERE / name).read_text()).split())


def words_in(texts: list[str]) -> set[str]:
    return {word for text in set(texts) for piece in pieces(text) if _is_word(word := piece.lower())}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training.vocabulary", description=__doc__)
    parser.add_argument("wheels", type=Path, help="a folder to keep the downloaded libraries in")
    users: Counter[str] = Counter()
    for library in map(read_wheel, fetch(HERE / "libraries.txt", parser.parse_args().wheels)):
        users.update(words_in(library.messages + library.names))
    lexicon = load_lexicon()
    mined = {word for word, count in users.items() if count >= MIN_LIBRARIES}
    mined |= words_in([*(each.phrase for each in HTTPStatus), *map(os.strerror, errno.errorcode)])
    mined |= {code.lower() for code in errno.errorcode.values()}
    vocabulary = {word for word in mined if not lexicon.get(word, UNKNOWN).is_name}
    vocabulary = (vocabulary | SOFTWARE | listed("added.txt")) - listed("excluded.txt")
    FILE.write_text("".join(f"{word}\n" for word in sorted(vocabulary)))
    print(f"{len(vocabulary):,} words")


main()
