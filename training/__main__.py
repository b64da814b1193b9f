"""Trains the name tagger, and rewrites collector_svc/pii/names/data."""

import argparse
import gzip
import json
from collections import defaultdict
from pathlib import Path

from collector_svc.pii.names.lexicon import DATA, Lexicon, load_lexicon
from training.build_lexicon import build_lexicon
from training.corpus import read_tokens
from training.fit_weights import fit_spelling, fit_tagger


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training", description="Train the built-in name tagger.")
    parser.add_argument("labelled", type=Path, help="the folder of *.train.jsonl files")
    parser.add_argument(
        "--vectors", type=Path, help="en_core_web_lg's folder (it holds vocab/); rebuilds the lexicon too"
    )
    arguments = parser.parse_args()

    tokens = read_tokens(arguments.labelled)
    if arguments.vectors:
        _write("lexicon.txt.gz", _as_lines(build_lexicon(arguments.vectors, tokens)))
    lexicon = load_lexicon()
    spelling = fit_spelling(lexicon)
    weights, threshold = fit_tagger(lexicon, spelling, tokens)
    _write("weights.json.gz", json.dumps({"spelling": spelling, "weights": weights, "threshold": threshold}))
    print(f"{len(lexicon)} words, {len(spelling)} + {len(weights)} weights, threshold {threshold}")


def _as_lines(lexicon: Lexicon) -> str:
    groups = defaultdict(list)
    for word, entry in sorted(lexicon.items()):
        groups["".join(map(str, entry))].append(word)
    return "".join(f"{digits} {' '.join(words)}\n" for digits, words in sorted(groups.items()))


def _write(name: str, text: str) -> None:
    # No timestamp, so that the same inputs give the same bytes.
    (DATA / name).write_bytes(gzip.compress(text.encode(), mtime=0))


main()
