"""Scores as Phoenix's annotations and as Langfuse's scores. Each has an id, so sending it again changes nothing."""

from typing import Any

from collector_svc.otlp.scores import FEEDBACK
from collector_svc.record.quality import ShownScore

Request = tuple[str, dict[str, Any]]  # a path below the backend's address, and a JSON body


def for_phoenix(scores: list[ShownScore]) -> list[Request]:
    """Phoenix holds an annotation until its span has come."""
    by_kind: dict[str, list[dict[str, Any]]] = {}
    for each in scores:
        kind, id_ = ("span", span) if (span := each.span_id or each.root_id) else ("trace", each.trace_id)
        by_kind.setdefault(kind, []).append(
            {
                f"{kind}_id": id_,
                "name": each.name,
                "annotator_kind": "LLM" if each.by_judge else "HUMAN" if each.name == FEEDBACK else "CODE",
                "identifier": each.id,
                "result": {"score": each.score, "label": each.label, "explanation": each.explanation},
            }
        )
    return [(f"/v1/{kind}_annotations?sync=false", {"data": data}) for kind, data in by_kind.items()]


def for_langfuse(scores: list[ShownScore]) -> list[Request]:
    return [
        (
            "/api/public/scores",
            {
                "id": each.id,
                "traceId": each.trace_id,
                "observationId": each.span_id or None,
                "name": each.name,
                "value": each.label if each.score is None else each.score,
                "dataType": "CATEGORICAL" if each.score is None else "NUMERIC",
                "comment": each.explanation,
            },
        )
        for each in scores
    ]


BY_PRESET = {"phoenix": for_phoenix, "langfuse": for_langfuse}
