"""Recorded traffic: the full corpus when it lies beside the checkout, and otherwise a sample of it."""

import json
from pathlib import Path
from urllib.parse import quote, quote_plus

from collector_svc.otlp.json_reader import from_json, signal_of

FULL_CORPUS = Path(__file__).parents[3] / "shared" / "corpus"
SAMPLE = Path(__file__).parents[1] / "recordings" / "sample"
CORPUS = FULL_CORPUS if FULL_CORPUS.is_dir() else SAMPLE


def corpus_lines(pattern="*.jsonl"):
    return [line for path in sorted(CORPUS.glob(pattern)) for line in path.read_bytes().splitlines()]


def parse_line(line):
    document = json.loads(line)
    return signal_of(document).request.FromString(from_json(signal_of(document), document))


def spellings(value):
    """As it is, escaped up to four times, and percent-encoded."""
    found = {value, quote(value, safe=""), quote_plus(value)}
    for _ in range(4):
        value = json.dumps(value)[1:-1]
        found.add(value)
    return {spelling.encode() for spelling in found}


def canaries_in(data):
    canaries = json.loads((CORPUS / "canaries.json").read_text())
    values = [value for kind in canaries.values() for value in kind]
    # Each part of a name identifies by itself, and so does an address that was cut short.
    values += [
        part for name in canaries["person_name_en"] + canaries["person_name_ru"] for part in name.split()
    ]
    values += [email.partition("@")[0] for email in canaries["email"]]
    return [value for value in values if any(spelling in data for spelling in spellings(value))]
