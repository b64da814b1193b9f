"""Asks again what a stored call or a golden dataset asked, at an OpenAI-compatible chat API."""

import difflib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from collector_svc.answers.exchanges import Exchange, exchange_of, why_no_content
from collector_svc.answers.judged import judged_exchange
from collector_svc.answers.requests import ChatMessage, with_tools_paired
from collector_svc.calls.scores import DEFAULT_THRESHOLD
from collector_svc.dialects.dialect import Dialect
from collector_svc.exporters.chat_api import ChatFailure
from collector_svc.exporters.judge.grading import Grade
from collector_svc.genai.coerce import as_text
from collector_svc.record.stored_run import Row, StoredRun
from collector_svc.settings.errors import UserError
from collector_svc.settings.types import MIB
from collector_svc.settings.yaml_file import read_within

MAX_BYTES = 1024 * MIB
MOST_FAILURES_IN_A_ROW = 5


class InvalidGrade(UserError):
    pass


def choose_call(run: StoredRun, span_start: str, dialect: Dialect) -> Exchange:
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


def request_for(asked: "Exchange | Example", model: str, system: str | None) -> dict[str, Any]:
    messages = with_tools_paired(asked.messages)
    if system is not None:
        others = [each for each in messages if each.get("role") not in ("system", "developer")]
        messages = [{"role": "system", "content": system}, *others]
    more = {"tools": asked.tools, "response_format": asked.response_format}
    return {"model": model, "messages": messages, "temperature": 0} | {k: v for k, v in more.items() if v}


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


class Example(msgspec.Struct):
    trace_id: str | None = None
    verdict: str | None = None
    question: str | None = None
    input: list[ChatMessage] | str | None = None
    tools: list[ChatMessage] | None = None
    response_format: ChatMessage | None = None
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
    data = read_within(path, MAX_BYTES, "divide it")
    try:
        lines = data.decode("utf-8-sig").replace("\r", "\n" if b"\n" not in data else "").split("\n")
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8; save it as that") from None
    examples = []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            examples.append(last := msgspec.json.decode(line, type=Example))
        except (msgspec.DecodeError, RecursionError) as error:
            expected = "expected one JSON object a line, as `review export` writes"
            raise UserError(f"{path}:{number}: {expected}: {error}") from None
        if last.messages and not (model or last.request_model or last.model):
            raise UserError(f"{path}:{number}: it names no model; give one with --model")
    if not any(each.messages for each in examples):
        raise UserError(f"{path} has no example with an `input` or a `question`")
    return examples


def replay_all(
    examples: list[Example],
    ask: Callable[[Row], str],
    model: str | None,
    system: str | None,
    grade: Callable[[Row], Grade] | None = None,
) -> Iterator[Row]:
    """A row for each example. Raises UserError once it is plain that the fault is no single example's."""
    failures, has_answered = 0, False
    for example in examples:
        name = model or example.request_model or example.model or ""
        answer, graded, fault = None, None, None if example.messages else "it has no input"
        expected = None if example.expected is None else as_text(example.expected)
        try:
            if example.messages:
                answer = ask(request_for(example, name, system))
                if grade:
                    question = example.question or as_text(example.messages[-1].get("content"))
                    graded = grade({"question": question, "expected": expected, "answer": answer})
                failures, has_answered = 0, True
        except UserError as error:
            failures, fault = failures + 1, str(error)
            is_the_examples = isinstance(error, InvalidGrade) or (
                isinstance(error, ChatFailure) and error.status in (400, 413, 422)
            )
            if not (has_answered or is_the_examples):
                raise
        same = None if answer is None or expected is None or grade else answer.split() == expected.split()
        row = {
            "trace_id": example.trace_id,
            "verdict": example.verdict,
            "question": example.question,
            "expected": expected,
            "new_answer": answer,
            "same": graded.score >= DEFAULT_THRESHOLD if graded and expected is not None else same,
            "old_answer": example.answer,
            "model": name,
            "masked": example.masked,
            "error": fault,
        }
        if grade:
            row |= {"score": graded and graded.score, "explanation": graded and graded.explanation}
        yield row
        if failures == MOST_FAILURES_IN_A_ROW:
            raise UserError(f"stopped after {failures} failures in a row: {fault}")
