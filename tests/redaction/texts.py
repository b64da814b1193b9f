"""Scores the default policy on labelled texts: python -m tests.redaction.texts [FILE] lists what it gets wrong."""

import json
import re
import sys
from collections import Counter
from pathlib import Path

from tests.support.offline import Processed
from tests.support.spans import attributes, log, plain, request, span

TEXTS = Path(__file__).with_name("recorded") / "texts.jsonl"
_KEYS = {
    "err": "exception.message",
    "url": "url.full",
    "sql": "db.query.text",
    "stack": "exception.stacktrace",
}


def left_of(rows, severity=9):
    """What leaves of each row's text. Each is a run of its own."""
    items = [
        log(row["text"], of=span(), severity_number=severity)
        if row["kind"] == "log"
        else span(name=row["text"])
        if row["kind"] == "name"
        else span(row["text"] if row["kind"] == "attr" else {_KEYS[row["kind"]]: row["text"]})
        for row in rows
    ]
    result = Processed(map(request, items))
    left = {each.trace_id: str(plain(each.body)) for each in result.logs}
    for each in result.spans:
        own = (
            f"{key}={value}" for key, value in attributes(each).items() if not key.startswith("collector.")
        )
        left[each.trace_id] = " ".join(own) or each.name
    return [re.sub(r"<[A-Z_]+(:\w+)?>", "…", left[each.trace_id]) for each in items]


def keeps_a_fact(row, left):
    return any(
        re.search(rf"(?<![^\W_]){re.escape(fact)}(?![^\W_])", left, re.IGNORECASE) for fact in row["secrets"]
    )


def words_of(text):
    return Counter(re.findall(r"[^\W\d_]{2,}", text))


def read(path=TEXTS):
    return [json.loads(line) for line in path.read_text().splitlines()]


if __name__ == "__main__":
    rows = read(*map(Path, sys.argv[1:]))
    for severity in (9, 13):
        for row, left in zip(rows, left_of(rows, severity), strict=True):
            is_wrong = keeps_a_fact(row, left) if row["secrets"] else words_of(row["text"]) - words_of(left)
            if is_wrong and (severity == 9 or row["kind"] == "log"):
                print(row["set"], row["kind"], severity, repr(left))
