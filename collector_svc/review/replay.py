"""Asks again what a stored call or a golden dataset asked, at an OpenAI-compatible chat API."""

import difflib
import http.client
import re
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import msgspec

from collector_svc.archive.interface import Row, StoredRun
from collector_svc.dialects.chat.parser import parse_tool_calls
from collector_svc.dialects.dialect import Dialect
from collector_svc.genai.coerce import as_number, as_text
from collector_svc.review.exchanges import (
    ChatMessage,
    Exchange,
    exchange_of,
    render_answer,
    why_no_content,
)
from collector_svc.review.judged import judged_exchange
from collector_svc.settings.errors import UserError
from collector_svc.settings.network import Address
from collector_svc.settings.types import MIB

KEY_VARIABLE = "COLLECTOR_REPLAY_API_KEY"
MAX_RESPONSE_BYTES = 16 * 1024 * 1024
_PATH = "/chat/completions"
_HINTS = {
    401: f"; put its API key in {KEY_VARIABLE}",
    403: f"; put its API key in {KEY_VARIABLE}",
    404: "; check the endpoint's path and --model",
}
MAX_BYTES = 1024 * MIB
MOST_FAILURES_IN_A_ROW = 5
_MOST_TRIES = 4
_LONGEST_PAUSE = 60.0
_TRANSIENT = (408, 429, 500, 502, 503, 504, 529)


class Refusal(UserError):
    """The API answered with an error."""

    def __init__(self, address: Address, status: int, retry_after: float | None) -> None:
        # Its own words may quote the prompt or the key.
        super().__init__(f"{address} answered with HTTP {status}{_HINTS.get(status, '')}")
        self.status = status
        self.retry_after = retry_after


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """The prompt and the key go only where the user said."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


@dataclass(frozen=True)
class ChatApi:
    url: str
    address: Address

    @classmethod
    def at(cls, endpoint: str) -> "ChatApi":
        try:
            parts = urlsplit(endpoint.strip())
            port = parts.port or {"http": 80, "https": 443}[parts.scheme]
            if (
                parts.scheme not in ("http", "https")
                or not parts.hostname
                or not re.fullmatch(r"[!-~]+", parts.geturl())
            ):
                raise ValueError
        except (ValueError, KeyError):
            raise UserError("--endpoint must be a URL, such as http://127.0.0.1:11434/v1") from None
        if parts.username or parts.password:
            raise UserError(f"put the API key in {KEY_VARIABLE}, not in the endpoint")
        path = parts.path.rstrip("/").removesuffix(_PATH) if parts.path.strip("/") else "/v1"
        return cls(parts._replace(path=path + _PATH).geturl(), Address(parts.hostname, port))

    def ask(self, request: dict[str, Any], key: str, timeout: float) -> str:
        if not re.fullmatch(r"[ -~]*", key):
            raise UserError(f"{KEY_VARIABLE} must be one line of ASCII")
        headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {key}"} if key else {})
        proxies = urllib.request.ProxyHandler({} if self.address.is_loopback else None)
        try:
            call = urllib.request.Request(self.url, msgspec.json.encode(request), headers)
            with urllib.request.build_opener(_NoRedirects, proxies).open(call, timeout=timeout) as response:
                body = response.read(MAX_RESPONSE_BYTES)
        except urllib.error.HTTPError as error:
            raise Refusal(self.address, error.code, as_number(error.headers.get("Retry-After"))) from None
        except (OSError, UnicodeError, http.client.HTTPException) as error:
            cause = getattr(error, "reason", error)
            why = getattr(cause, "strerror", None) or type(cause).__name__
            raise UserError(f"no answer from {self.address}: {why}") from None
        try:
            message = msgspec.json.decode(body)["choices"][0]["message"]
            calls = parse_tool_calls(message.get("tool_calls"))
            return render_answer(as_text(message.get("content") or message.get("refusal")), calls) or ""
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise UserError(f"{self.address} did not answer with a chat completion") from None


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
