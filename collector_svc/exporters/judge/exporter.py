"""Asks the judge about each answer, and takes its scores and its spend in as log records."""

import asyncio
import hashlib
import itertools
import logging
import time
from typing import TYPE_CHECKING, Any

import msgspec

from collector_svc.dialects.usage import MAX_COUNT
from collector_svc.exporters.chat_api import ChatFailure
from collector_svc.exporters.judge.book import Book
from collector_svc.exporters.judge.grading import NEEDS_EVIDENCE, OPTIONAL, grading_request, read_grade
from collector_svc.exporters.judge.settings import Evaluation, JudgeSettings
from collector_svc.exporters.protocol import (
    Exporter,
    SendFailure,
    Throttled,
    TimedOut,
    TryAgain,
    Unauthorized,
    Unsupported,
)
from collector_svc.genai.coerce import as_number
from collector_svc.genai.facts import Usage
from collector_svc.metrics.meter import FAMILIES
from collector_svc.otlp import scores
from collector_svc.otlp.tenants import run_id
from collector_svc.otlp.values import Value
from collector_svc.record.batches import Redacted
from collector_svc.record.quality import Answer, decode_answers
from collector_svc.settings.errors import UserError
from collector_svc.store.committer import Committer
from collector_svc.store.store import Store

if TYPE_CHECKING:
    from collector_svc.archive.interface import Storage

logger = logging.getLogger(__name__)

RESULTS = FAMILIES["collector_judge_results_total"]
_SCORED, _NO_EVIDENCE = "scored", "no_evidence"
_WARNINGS = {
    "over_budget": "its daily_budget is spent, so answers are passed over until midnight UTC",
    "invalid_reply": "a reply was not the JSON that was asked for, and gave no score; check model and max_tokens",
    "refused": "the API refused a request as invalid, which gave no score; check model and its context size",
}
_WARNING_SECONDS, _ERASURES_SECONDS = 3600, 1
_LEAST_BYTES_A_TOKEN = 2


class JudgeExporter(Exporter):
    def __init__(self, settings: JudgeSettings, archives: list["Storage"]) -> None:
        self._settings, self._api = settings, settings.client()
        self._prices = settings.price_book() if settings.daily_budget else None
        self.batch_bytes = 16 * 1024 * settings.concurrency
        self._archives, self._looking = archives, asyncio.Lock()
        self._answers, self._erased = list[Answer](), set[str]()  # of the batch
        self._next_request = self._next_look = 0.0
        self._next_warnings: dict[str, float] = {}

    def connect(self, name: str, store: Store, committer: Committer) -> None:
        self._name, self._book, self._registry = name, Book(name, store, committer), store.registry
        for evaluation in self._settings.evaluations:
            self._registry.add(RESULTS, (name, evaluation.name, _SCORED), 0)

    async def send(self, batch: Redacted) -> int:
        """If the API fails, the batch comes again, and what has been judged of it is not asked twice."""
        judged, failures = await self._book.judged(), list[SendFailure]()
        self._answers, self._erased, self._next_look = decode_answers(batch.data), set(), 0
        pairs = itertools.product(self._answers, self._settings.evaluations)
        questions = {_key_of(*pair): pair for pair in pairs}
        waiting = ((key, *question) for key, question in questions.items() if key not in judged)

        async def ask_in_turn() -> None:
            while not failures and (question := next(waiting, None)):
                try:
                    self._count(question[2], await self._judge(*question))
                except ChatFailure as failure:
                    self._count(question[2], "api_failure")
                    self._next_request = max(
                        self._next_request, time.monotonic() + min(failure.after or 0, 300)
                    )
                    failures.append(_as_send_failure(failure))

        async with asyncio.TaskGroup() as group:
            for _ in range(self._settings.concurrency):
                group.create_task(ask_in_turn())
        if failures:
            raise failures[0]
        return 0

    async def close(self) -> None:
        await self._api.aclose()

    async def _judge(self, key: bytes, answer: Answer, evaluation: Evaluation) -> str:
        """Returns the outcome."""
        settings, book, day = self._settings, self._book, None
        if evaluation.prompt == NEEDS_EVIDENCE and not answer.evidence:
            await book.settle(None, 0, key)
            return _NO_EVIDENCE
        data = {name: getattr(answer, name) for name in ("conversation", "question", "evidence", "answer")}
        request = grading_request(settings.model, settings.max_tokens, evaluation.prompt, data)
        most = Usage(len(msgspec.json.encode(request)) // _LEAST_BYTES_A_TOKEN, settings.max_tokens)
        reserved = self._cost(most)
        if settings.daily_budget and (day := await book.reserve(reserved, settings.daily_budget)) is None:
            return "over_budget"
        await self._wait_for_turn()
        try:
            if await self._is_erased(answer):
                await book.settle(day, -reserved, key)
                return "erased"
            reply = await self._api.ask(request, OPTIONAL)
        except ChatFailure as failure:
            is_final = failure.status in (200, 400, 413, 422)
            may_be_billed = failure.is_timeout or failure.status == 200
            await book.settle(day, 0 if may_be_billed else -reserved, key if is_final else b"")
            if is_final:
                return "invalid_reply" if may_be_billed else "refused"
            raise
        usage, grade = _usage_in(reply.usage), read_grade(reply.text)
        records = [self._spend_record(evaluation, usage)] if usage else []
        if grade:
            result = {
                scores.NAME: evaluation.name,
                scores.SCORE: grade.score,
                scores.EXPLANATION: grade.explanation,
            }
            ids = bytes.fromhex(answer.trace_id), bytes.fromhex(answer.span_id)
            records.append(scores.log_record(scores.pairs_of(result | {scores.BY_JUDGE: True}), *ids))  # type: ignore[arg-type]
        await book.settle(day, self._cost(usage or most) - reserved, key, records, answer.tenant)
        return _SCORED if grade else "invalid_reply"

    async def _is_erased(self, answer: Answer) -> bool:
        """Nothing can be taken back from a model's provider, so an answer waits while this is not known."""
        async with self._looking:
            if (now := time.monotonic()) >= self._next_look:
                try:
                    for archive in self._archives:
                        self._erased |= await asyncio.to_thread(archive.erased_runs_of, self._answers)
                except UserError as error:
                    raise ChatFailure(f"no way to tell who was erased ({error})") from None
                self._next_look = now + _ERASURES_SECONDS
        return run_id(answer.trace_id, answer.tenant) in self._erased

    async def _wait_for_turn(self) -> None:
        while (wait := self._next_request - time.monotonic()) > 0:
            await asyncio.sleep(wait)
        if rate := self._settings.requests_per_minute:
            self._next_request = time.monotonic() + 60 / rate

    def _cost(self, usage: Usage) -> float:
        price = self._prices and self._settings.price(self._prices, time.time())
        return (price.of(usage, one_call=True) if price else None) or 0.0

    def _spend_record(self, evaluation: Evaluation, usage: Usage) -> bytes:
        """Outside any trace, so that no run and no customer is charged with it."""
        attributes: dict[str, Value] = {
            scores.NAME: evaluation.name,
            "gen_ai.operation.name": "chat",
            "gen_ai.request.model": self._settings.model,
            "server.address": self._api.address.host,
            "server.port": self._api.address.port,
            "gen_ai.usage.input_tokens": usage.input,
            "gen_ai.usage.output_tokens": usage.output,
            "gen_ai.usage.cache_read.input_tokens": usage.cache_read,
        }
        return scores.log_record(scores.pairs_of(attributes), name="collector.judge.call")

    def _count(self, evaluation: Evaluation, outcome: str) -> None:
        self._registry.add(RESULTS, (self._name, evaluation.name, outcome))
        if outcome in _WARNINGS and time.monotonic() >= self._next_warnings.get(outcome, 0):
            self._next_warnings[outcome] = time.monotonic() + _WARNING_SECONDS
            logger.warning("%s: %s", self._name, _WARNINGS[outcome])


def _usage_in(given: dict[str, Any]) -> Usage | None:
    details = given.get("prompt_tokens_details")
    cached = details.get("cached_tokens") if isinstance(details, dict) else 0
    counts = given.get("prompt_tokens"), given.get("completion_tokens"), cached, given.get("total_tokens")
    read, written, cached, total = (int(min(max(as_number(each) or 0, 0), MAX_COUNT)) for each in counts)
    # Some APIs count reasoning only in the total.
    return Usage(read, max(written, total - read), min(cached, read)) if read else None


def _key_of(answer: Answer, evaluation: Evaluation) -> bytes:
    name = f"{run_id(answer.trace_id, answer.tenant)} {evaluation.name}"
    return hashlib.blake2b(name.encode(), digest_size=8).digest()


def _as_send_failure(failure: ChatFailure) -> SendFailure:
    if failure.status == 429 or failure.after is not None:
        return Throttled(str(failure), failure.after)
    if failure.status in (401, 403, 407):
        return Unauthorized(str(failure))
    if failure.status in (404, 405) or 300 <= failure.status < 400:
        return Unsupported(str(failure))
    return (TimedOut if failure.is_timeout else TryAgain)(str(failure))
