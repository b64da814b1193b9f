"""Chooses a stored call, and makes the request that asks its question again."""

import difflib
from typing import Any

from collector_svc.archive.reading.stored_run import StoredRun
from collector_svc.dialects.dialect import Dialect
from collector_svc.review.exchanges import (
    Exchange,
    exchange_of,
    why_no_content,
)
from collector_svc.review.judged import judged_exchange
from collector_svc.review.openai_format import ChatMessage
from collector_svc.settings.errors import UserError


def choose_call(run: StoredRun, span_start: str, dialect: Dialect) -> Exchange:
    dialect = dialect
    if span_start:
        calls = [span for span in run.model_calls if span["span_id"].startswith(span_start.strip().lower())]
        if len(calls) != 1 and run.model_calls:
            ids = ", ".join(span["span_id"] for span in run.model_calls[:20])
            raise UserError(f"--span must name one of the run's model calls: {ids}")
        exchange = exchange_of(run, calls[0], dialect) if calls else None
    else:
        exchange = judged_exchange(run, dialect)
    if exchange is None:
        raise UserError(f"cannot replay {run.trace_id}: {why_no_content(run)}")
    return exchange


def request_for(
    messages: list[ChatMessage], tools: list[ChatMessage] | None, model: str, system: str | None
) -> dict[str, Any]:
    if system is not None:
        others = [each for each in messages if each.get("role") not in ("system", "developer")]
        messages = [{"role": "system", "content": system}, *others]
    request = {"model": model, "messages": messages, "temperature": 0}
    return request | {"tools": tools} if tools else request


def caveats(exchange: Exchange) -> list[str]:
    """How the input differs from what the model first saw."""
    notes = []
    if exchange.masks:
        notes.append(
            f"The input was masked ({', '.join(exchange.masks)}), so the answer may differ for that alone."
        )
    if exchange.left_out:
        notes.append(f"{exchange.left_out} parts of the input are not text, and were left out.")
    return notes


def difference(stored: str, replayed: str) -> list[str]:
    return list(
        difflib.unified_diff(stored.splitlines(), replayed.splitlines(), "stored", "replayed", lineterm="")
    )
