"""Redacts the strings of a run's record. None may repeat what the policy hides elsewhere in the run."""

from collections.abc import Callable
from typing import TypeVar

from collector_svc.genai.run import Run
from collector_svc.pii import KnownValues
from collector_svc.pipeline.summaries.fields import MAX_ATTRIBUTES
from collector_svc.redaction.edits import Editor
from collector_svc.redaction.policy import Context, Personal
from collector_svc.redaction.redactor import Redactor

T = TypeVar("T")


class Labels:
    """Every string from a span goes through here."""

    def __init__(self, redactor: Redactor, editor: Editor | None = None) -> None:
        self._redactor = redactor
        self._editor = editor
        self._texts: dict[tuple[str, str], str] = {}
        self.shown: set[str] = set()

    def __call__(self, key: str, value: str) -> str | None:
        if not value:
            return None
        if (text := self._texts.get((key, value))) is None:
            text = self._texts[key, value] = self._redactor.label(key, value, self._editor)
            self.shown.add(text)
        return text or None

    def each(self, attributes: dict[str, str]) -> dict[str, str] | None:
        pairs = [(key, self(key, value)) for key, value in list(attributes.items())[:MAX_ATTRIBUTES]]
        shown = {self._redactor.shown_key(key, self._editor): text for key, text in pairs if text}
        self.shown.update(shown)
        return shown or None


def labelled(redactor: Redactor, run: Run, personal: Personal, build: Callable[[Labels], T]) -> T:
    """Builds once more, and more carefully, if a label has shown something that is hidden."""
    built = build(labels := Labels(redactor))
    known, echoes = KnownValues(personal), redactor.echoes_in_labels(run, labels.shown)
    if echoes or (known and known.occur_in(labels.shown)):
        return build(Labels(redactor, redactor.editor(Context(known, echoes, is_label=True))))
    return built
