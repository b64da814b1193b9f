"""Presidio's spaCy and transformers engines, in place of the built-in tagger."""

import tempfile
from pathlib import Path

import spacy
from presidio_analyzer.nlp_engine import SpacyNlpEngine, TransformersNlpEngine

from collector_svc.pii.findings import PERSON, Finding
from collector_svc.pii.names.passages import passages
from collector_svc.pii.settings import NameSettings
from collector_svc.settings.errors import UserError


class EngineTagger:
    def __init__(self, settings: NameSettings) -> None:
        load = _load_spacy if settings.engine == "spacy" else _load_transformers
        try:
            self._engine = load(settings.model)
        except (OSError, ValueError) as error:
            raise UserError(
                f"names.model: cannot load the {settings.engine} model {settings.model}. Nothing is "
                "downloaded at run time: install the model first, or give its folder."
            ) from error

    def find(self, text: str) -> list[Finding]:
        return [
            Finding(start + entity.start_char, start + entity.end_char, PERSON, confident=" " in entity.text)
            for start, passage in passages(text)
            for entity in self._engine.process_text(passage, "en").entities
            if entity.label_ == PERSON
        ]


def _load_spacy(model: str) -> SpacyNlpEngine:
    # Presidio would download a model that is missing.
    if not spacy.util.is_package(model) and not Path(model).exists():
        raise FileNotFoundError(model)
    engine = SpacyNlpEngine([{"lang_code": "en", "model_name": model}])
    engine.load()
    return engine


def _load_transformers(model: str) -> SpacyNlpEngine:
    from huggingface_hub import hf_hub_download

    # Given a folder, transformers has no reason to contact the hub.
    folder = model
    if not Path(model).is_dir():
        folder = str(Path(hf_hub_download(model, "config.json", local_files_only=True)).parent)
    with tempfile.TemporaryDirectory() as tokenizer:
        # Presidio wants a spaCy model too, but only to split words.
        spacy.blank("en").to_disk(tokenizer)
        engine = TransformersNlpEngine(
            [{"lang_code": "en", "model_name": {"spacy": tokenizer, "transformers": folder}}]
        )
        engine.load()
    return engine
