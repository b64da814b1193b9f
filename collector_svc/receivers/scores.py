"""The body of `POST /v1/scores`."""

import codecs
import re
import time
from typing import Annotated

import msgspec
from msgspec import Meta

from collector_svc.calls.scores import MAX_SCORE
from collector_svc.otlp import scores
from collector_svc.otlp.limits import BadRequest, TooLarge
from collector_svc.otlp.values import Value
from collector_svc.record.stored_run import typed_id

MAX_BYTES = 4 * 1024 * 1024
MAX_SCORES = 10_000
_Word = Annotated[str, Meta(max_length=200)]


class _Score(msgspec.Struct, forbid_unknown_fields=True):
    name: _Word
    trace_id: _Word | None = None
    span_id: _Word | None = None
    response_id: _Word | None = None
    score: Annotated[float, Meta(ge=-MAX_SCORE, le=MAX_SCORE)] | bool | None = None
    label: _Word | None = None
    comment: str | None = None


def scores_as_logs(body: bytes) -> bytes:
    """One bad score refuses them all, so that the sender can mend the request and send it again."""
    body = body.removeprefix(codecs.BOM_UTF8).strip()
    try:
        given = msgspec.json.decode(body if body[:1] == b"[" else b"[%b]" % body, type=list[_Score])
    except msgspec.ValidationError as error:
        cause = re.sub("unknown field `.*`", "an unknown field", str(error), flags=re.DOTALL)
        raise BadRequest(f"{cause}. A score has {', '.join(_Score.__struct_fields__)}") from None
    except (ValueError, RecursionError):
        raise BadRequest("the body is not JSON in UTF-8") from None
    if not body:
        raise BadRequest("the body is empty; send a score, or a list of them")
    if len(given) > MAX_SCORES:
        raise TooLarge(f"more than {MAX_SCORES:,} scores in one request; send smaller batches")
    records, now = [], time.time_ns()
    for position, each in enumerate(given):
        try:
            records.append(_record(each, now + position))
        except ValueError as error:
            raise BadRequest(f"score {position + 1}: {error}") from None
    return scores.logs_request("collector-svc", records)


def _record(given: _Score, at: int) -> bytes:
    name, label, response_id = (
        (each or "").strip() or None for each in (given.name, given.label, given.response_id)
    )
    trace_id, span_id = _id("trace_id", given.trace_id, 32), _id("span_id", given.span_id, 16)
    if not name:
        raise ValueError("it needs a name")
    if not trace_id and (not response_id or scores.is_weak(response_id.encode())):
        raise ValueError(
            "it needs a trace_id, or a response_id that is long and random enough to name one call"
        )
    attributes: dict[str, Value] = {scores.EXPLANATION: given.comment or None}
    attributes[scores.RESPONSE_ID] = None if trace_id else response_id
    if name.lower() == scores.FEEDBACK:
        if (label or "").lower() not in ("positive", "negative"):
            raise ValueError(f"{scores.FEEDBACK} takes the label positive or negative")
        attributes[scores.FEEDBACK] = (label or "").lower()
    elif given.score is None and not label:
        raise ValueError("it needs a score or a label")
    else:
        score = None if given.score is None else float(given.score)
        attributes |= {scores.NAME: name, scores.SCORE: score, scores.LABEL: label}
    return scores.log_record(scores.pairs_of(attributes), trace_id, span_id if trace_id else b"", at)


def _id(field: str, given: str | None, digits: int) -> bytes:
    text = typed_id(given or "")
    if text and not (re.fullmatch(f"[0-9a-f]{{{digits}}}", text) and text.strip("0")):
        raise ValueError(f"{field} must be {digits} hex digits, and not all zeros")
    return bytes.fromhex(text)
