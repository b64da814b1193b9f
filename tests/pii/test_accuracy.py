"""The manual's promises, on labelled text that no model was trained on."""

import json
import lzma
from pathlib import Path

import pytest

from bench.pii import recased, spans_of
from bench.pii_scores import score


@pytest.mark.parametrize(
    ("file", "casing", "least_recall", "most_over_masking"),
    [
        ("en_restaurants8k", str.lower, 0.90, 0.02),
        ("en_capid", str.lower, 0.90, 0.02),
        ("en_restaurants8k", str.upper, 0.90, 0.02),
        ("de_germeval", str, 0.87, 0.03),
        ("fr_winer", str, 0.92, 0.03),
        ("pt_bosque", str, 0.92, 0.03),
        ("en_restaurants8k", str, 0.97, 0.02),
        ("synth", str, 0.96, 0.011),
        ("wnut17", str, 0.78, 0.016),
        ("factrueval", str, 0.945, 0.01),
    ],
)
def test_names_are_found_and_little_else(masker, file, casing, least_recall, most_over_masking):
    lines = lzma.decompress((Path(__file__).with_name("labelled") / f"{file}.dev.jsonl.xz").read_bytes())
    scores = score(spans_of(masker), recased(list(map(json.loads, lines.splitlines())), casing))
    assert scores.recall("PERSON") >= least_recall
    assert scores.over_masking <= most_over_masking
