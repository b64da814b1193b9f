"""Masking's accuracy and speed, beside stock Presidio: python -m bench.pii LABELLED_FOLDER"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

from bench.pii_scores import Find, Scores, read_rows, score
from collector_svc.pii.masker import Masker
from collector_svc.pii.settings import DetectionSettings

STRUCTURED = ("CREDIT_CARD", "PHONE_NUMBER", "EMAIL_ADDRESS", "IBAN_CODE", "IP_ADDRESS", "US_SSN")
SETS = {"synth": "synth.dev", "WNUT": "wnut17.dev", "factRuEval": "factrueval.dev"}
BY_LANGUAGE = {
    "English prompts": "en_capid",
    "English bookings": "en_restaurants8k",
    "German": "de_germeval",
    "French": "fr_winer",
    "Portuguese": "pt_bosque",
    "Danish": "da_ddt",
    "German commands": "de_xsid",
    "Italian commands": "it_xsid",
    "Dutch commands": "nl_xsid",
}
SHORT_LENGTH = 10_000


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.pii", description=__doc__)
    parser.add_argument("labelled", type=Path, help="the folder described in training/README.md")
    parser.add_argument("--presidio-model", default="en_core_web_lg", help="a spaCy model's name or folder")
    arguments = parser.parse_args()
    chat = [row["text"] for row in read_rows(arguments.labelled / "chat.jsonl")]

    masker = uncached()
    ours = accuracy(spans_of(masker), arguments.labelled)
    speed = bytes_per_second(masker.mask, chat)
    ours["English chat, all detectors, cache off"] = f"{speed / 1e6:.1f} MB/s"
    ours["English chat, patterns only"] = f"{bytes_per_second(masker.mask_patterns, chat) / 1e6:.0f} MB/s"
    german = [row["text"] for row in read_rows(arguments.labelled / "more/de_germeval.dev.jsonl")]
    for name, texts in {
        "English chat in lower case": [text.lower() for text in chat],
        "German": german,
    }.items():
        ours[f"{name}, all detectors"] = f"{bytes_per_second(masker.mask, texts) / 1e6:.1f} MB/s"
    ours |= growth(masker, chat)

    theirs = {}
    if presidio := stock_presidio(arguments.presidio_model):
        theirs = accuracy(presidio, arguments.labelled)
        stock_speed = bytes_per_second(presidio, chat)
        theirs["English chat, all detectors, cache off"] = f"{stock_speed / 1e3:.0f} KB/s"
        ours["Speed against stock Presidio"] = f"{speed / stock_speed:.0f} times"

    print("| Measure | collector-svc | Stock Presidio |\n|---|---|---|")
    for measure, value in ours.items():
        print(f"| {measure} | {value} | {theirs.get(measure, '')} |")
    print_by_casing(spans_of(masker), arguments.labelled)
    if not presidio:
        print(f"\nStock Presidio was left out: the spaCy model {arguments.presidio_model} is not installed.")


def uncached() -> Masker:
    return Masker(DetectionSettings(cache_size=1))


def spans_of(masker: Masker) -> Find:
    return lambda text: [(found.start, found.end) for found in masker.find(text)]


def stock_presidio(model: str) -> Find | None:
    import spacy
    import tldextract
    from presidio_analyzer import AnalyzerEngine
    from presidio_analyzer.nlp_engine import NlpEngineProvider

    if not spacy.util.is_package(model) and not Path(model).is_dir():
        return None
    # Its email recognizer would otherwise fetch a suffix list.
    tldextract.extract = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)
    stock = NlpEngineProvider().nlp_configuration | {"models": [{"lang_code": "en", "model_name": model}]}
    analyzer = AnalyzerEngine(nlp_engine=NlpEngineProvider(nlp_configuration=stock).create_engine())
    return lambda text: [(result.start, result.end) for result in analyzer.analyze(text, "en")]


def accuracy(find: Find, folder: Path) -> dict[str, str]:
    scores = {name: score(find, read_rows(folder / f"{file}.jsonl")) for name, file in SETS.items()}
    clean = score(find, read_rows(folder / "clean.jsonl"))
    return {
        **{f"Person recall, {name}": f"{found.recall('PERSON'):.1%}" for name, found in scores.items()},
        "Cards, phones, emails, IBANs, IPs and SSNs": f"{scores['synth'].recall(*STRUCTURED):.1%}",
        "Street addresses": f"{scores['synth'].recall('STREET_ADDRESS'):.1%}",
        **{f"Over-masking, {name}": f"{found.over_masking:.1%}" for name, found in scores.items()},
        "Clean telemetry lines touched": f"{clean.rows_touched} of {clean.rows}",
    }


def print_by_casing(find: Find, folder: Path) -> None:
    files = {name: SETS[name] for name in ("synth", "WNUT")}
    files |= {name: f"more/{file}.dev" for name, file in BY_LANGUAGE.items()}
    print("\n| Person recall / over-masking, in % | As written | Lower case | Capitals |\n|---|---|---|---|")
    for name, file in files.items():
        rows = read_rows(folder / f"{file}.jsonl")
        cells = [_cell(score(find, recased(rows, casing))) for casing in (str, str.lower, str.upper)]
        print(f"| {name} | {' | '.join(cells)} |")


def _cell(scores: Scores) -> str:
    recall = f"{100 * scores.recall('PERSON'):.1f}" if scores.labelled["PERSON"] else "no names"
    return f"{recall} / {100 * scores.over_masking:.1f}"


def recased(rows: list[dict], casing: Callable[[str], str]) -> list[dict]:
    """A letter whose other case is longer, such as ß, stays as it is, so that the labels do not move."""
    return [
        row | {"text": "".join(casing(c) if len(casing(c)) == 1 else c for c in row["text"])} for row in rows
    ]


def bytes_per_second(work: Callable[[str], object], texts: list[str]) -> float:
    """By CPU time, over at least half a second, once models are loaded."""
    work(texts[0])
    began, rounds = time.process_time(), 0
    while (elapsed := time.process_time() - began) < 0.5:
        for text in texts:
            work(text)
        rounds += 1
    return rounds * sum(len(text.encode()) for text in texts) / elapsed


def growth(masker: Masker, chat: list[str]) -> dict[str, str]:
    units = {
        "prose": " ".join(chat)[:SHORT_LENGTH],
        "an email list": "".join(f"user{number}@example.com, " for number in range(100)),
        "German": "Bitte schick die Rechnung an anna weber, geboren am 12.03.1984. ",
        "digits": "1234567890",
        "`a.a.a.`": "a.",
    }
    ratios = {}
    for name, unit in units.items():
        short = unit * max(1, SHORT_LENGTH // len(unit))
        ratio = 10 * bytes_per_second(masker.mask, [short]) / bytes_per_second(masker.mask, [short * 10])
        ratios[f"Time at 10 times the length, {name}"] = f"{ratio:.1f} times"
    return ratios


if __name__ == "__main__":
    main()
