"""Trains the name tagger, and rewrites collector_svc/pii/names/data."""

import argparse
import gzip
import json
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from collector_svc.pii.names.lexicon import DATA, LANGUAGES, load_lexicon
from collector_svc.pii.names.model import Fit, fit_name
from training.build_languages import build_language, common_words
from training.build_lexicon import build_lexicon
from training.corpus import read_by_language, read_fully_labelled, tokens_of
from training.fit_weights import fit_weights
from training.variants import misread_as_english, written_rows

# Log-odds for a word with a capital and for one without. They were chosen on held-out training rows.
THRESHOLDS = {"english": (-2.0, -2.0), "other": (-2.1, -2.1)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training", description="Train the built-in name tagger.")
    parser.add_argument("labelled", type=Path, help="the folder of *.train.jsonl and more/*.train.jsonl")
    parser.add_argument(
        "--vectors", type=Path, help="en_core_web_lg's folder (it holds vocab/); rebuilds the lexicon too"
    )
    arguments = parser.parse_args()

    rows = read_fully_labelled(arguments.labelled)
    if arguments.vectors:
        groups = _by_levels(build_lexicon(arguments.vectors, [t for row in rows for t in tokens_of(row)]))
        _write("lexicon.txt.gz", "".join(f"{digits} {words}\n" for digits, words in groups.items()))
    lexicon = load_lexicon()
    _write_json("common_words", common_words(lexicon))
    languages = {code: build_language(code, lexicon) for code in LANGUAGES}
    for code, usage, spelling in languages.values():
        _write_json(f"languages/{code}", {"usage": _by_levels(usage), "spelling": spelling})

    rows += [*read_by_language(arguments.labelled), *written_rows()]
    for name, thresholds in THRESHOLDS.items():
        own = [row for row in [*rows, *misread_as_english(rows)] if fit_name(row.language) == name]
        fit = Fit(*fit_weights(lexicon, languages, own), *thresholds)
        _write_json(f"weights/{name}", fit)
        print(f"{name}: {len(own)} rows, {len(fit.naming)} + {len(fit.joining)} weights")


def _by_levels(levels: Mapping[str, tuple[int, ...]]) -> dict[str, str]:
    groups = defaultdict(list)
    for word, entry in sorted(levels.items()):
        groups["".join(map(str, entry))].append(word)
    return {digits: " ".join(words) for digits, words in sorted(groups.items())}


def _write_json(name: str, data: object) -> None:
    _write(f"{name}.json.gz", json.dumps(data, ensure_ascii=False, separators=(",", ":")))


def _write(name: str, text: str) -> None:
    path = DATA / name
    path.parent.mkdir(exist_ok=True)
    # No timestamp, so that the same inputs give the same bytes.
    path.write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    main()
