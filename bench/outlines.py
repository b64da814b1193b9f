"""Measures what outlines keep: of errors from libraries that the vocabulary never saw, and of personal text.

usage: python -m bench.outlines WHEELS LABELLED.jsonl...
"""

import json
import re
import sys
from collections import Counter
from pathlib import Path

from collector_svc.pii.masker import Masker
from collector_svc.pii.settings import DetectionSettings
from collector_svc.redaction.wording.outline import outline
from collector_svc.redaction.wording.words import PLACEHOLDER, Words
from training.vocabulary.mining import fetch, read_wheel

HELD_OUT = Path(__file__).parent.parent / "training/vocabulary/held_out.txt"
A_VALUE = "zq81x7"  # stands where a message has one

_masker, _words = Masker(DetectionSettings()), Words()


def outlined(text: str) -> str:
    return outline(_masker.mask_patterns(text).text, _words)


def words_in(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]{2,}", re.sub(f"{PLACEHOLDER}|{A_VALUE}", " ", text))


def share_kept(texts: list[str]) -> float:
    return sum(len(words_in(outlined(text))) for text in texts) / sum(len(words_in(text)) for text in texts)


def main(wheels: str, *labelled: str) -> None:
    libraries = map(read_wheel, fetch(HELD_OUT, Path(wheels)))
    messages = sorted({each.replace("{}", A_VALUE) for library in libraries for each in library.messages})
    print(f"{len(messages):,} messages of other libraries: {share_kept(messages):.0%} of words kept")
    for path in map(Path, labelled):
        rows = [json.loads(line) for line in path.read_text().splitlines()]
        facts = [
            (row["text"][span["start"] : span["end"]], span["type"], outlined(row["text"]))
            for row in rows
            for span in row["spans"]
        ]
        left = [
            (fact, kind)
            for fact, kind, shown in facts
            if re.search(rf"(?<!\w){re.escape(fact)}(?!\w)", shown)
        ]
        kinds = dict(Counter(kind for _, kind in left))
        share = share_kept([row["text"] for row in rows])
        print(
            f"{path.name}: {share:.0%} of words kept, and {len(left)} of {len(facts):,} labelled facts: {kinds}"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
