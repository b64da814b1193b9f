"""Replays a golden dataset, as `review export` writes it."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from collector_svc.archive.interface import Row
from collector_svc.genai.coerce import as_text
from collector_svc.review.exchanges import ChatMessage
from collector_svc.review.replay import Refusal, request_for
from collector_svc.settings.errors import UserError
from collector_svc.settings.types import MIB

MAX_BYTES = 1024 * MIB
MOST_FAILURES_IN_A_ROW = 5
_MOST_TRIES = 4
_LONGEST_PAUSE = 60.0
_TRANSIENT = (408, 429, 500, 502, 503, 504, 529)


class Example(msgspec.Struct):
    trace_id: str | None = None
    verdict: str | None = None
    question: str | None = None
    input: list[ChatMessage] | str | None = None
    tools: list[ChatMessage] | None = None
    answer: Any = None
    expected: Any = None
    masked: bool | None = None
    model: str | None = None
    request_model: str | None = None

    @property
    def messages(self) -> list[ChatMessage]:
        """A line that a person wrote may have only a question."""
        given = self.input or self.question or []
        return [{"role": "user", "content": given}] if isinstance(given, str) else given


def read_dataset(path: Path, model: str | None) -> list[Example]:
    """All of it is checked before anything is sent, since each request costs money."""
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise UserError(f"{path} is over {MAX_BYTES // MIB:,} MiB; divide it")
    try:
        lines = data.decode("utf-8-sig").replace("\r", "\n" if b"\n" not in data else "").split("\n")
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8; save it as that") from None
    examples = []
    for number, line in enumerate(lines, 1):
        try:
            examples += [msgspec.json.decode(line, type=Example)] if line.strip() else []
        except (msgspec.DecodeError, RecursionError) as error:
            raise UserError(
                f"{path}:{number}: expected one JSON object a line, as `review export` writes: {error}"
            ) from None
        if (
            line.strip()
            and examples[-1].messages
            and not (model or examples[-1].request_model or examples[-1].model)
        ):
            raise UserError(f"{path}:{number}: it names no model; give one with --model")
    if not any(each.messages for each in examples):
        raise UserError(f"{path} has no example with an `input` or a `question`")
    return examples


def replay_all(
    examples: list[Example], ask: Callable[[Row], str], model: str | None, system: str | None
) -> Iterator[Row]:
    """A row for each example. Raises UserError once it is plain that the fault is no single example's."""
    failures, has_answered = 0, False
    for example in examples:
        name = model or example.request_model or example.model or ""
        answer, fault = None, None if example.messages else "it has no input"
        try:
            if example.messages:
                answer = _with_retries(ask, request_for(example.messages, example.tools, name, system))
                failures, has_answered = 0, True
        except UserError as error:
            failures, fault = failures + 1, str(error)
            is_the_examples = isinstance(error, Refusal) and error.status in (400, 413, 422)
            if not (has_answered or is_the_examples):
                raise
        expected = None if example.expected is None else as_text(example.expected)
        yield {
            "trace_id": example.trace_id,
            "verdict": example.verdict,
            "question": example.question,
            "expected": expected,
            "new_answer": answer,
            "same": None if answer is None or expected is None else answer.split() == expected.split(),
            "old_answer": example.answer,
            "model": name,
            "masked": example.masked,
            "error": fault,
        }
        if failures == MOST_FAILURES_IN_A_ROW:
            raise UserError(f"stopped after {failures} failures in a row: {fault}")


def _with_retries(ask: Callable[[Row], str], request: Row) -> str:
    for attempt in range(_MOST_TRIES - 1):
        try:
            return ask(request)
        except Refusal as refusal:
            if refusal.status not in _TRANSIENT:
                raise
            pause = 2**attempt / 2 if refusal.retry_after is None else refusal.retry_after
            time.sleep(min(max(pause, 0), _LONGEST_PAUSE))
    return ask(request)
