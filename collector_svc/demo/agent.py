"""A pretend support agent that is traced as a real one would be. No model is called."""

import json
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from opentelemetry import trace
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON

_MODEL = "gpt-4o-mini"


class SeededIds(IdGenerator):
    """Sampling follows the trace id, so a seed gives the same picture every time."""

    def __init__(self, seed: int | None) -> None:
        self._random = random.Random(seed)

    def generate_span_id(self) -> int:
        return self._random.getrandbits(64) or 1

    def generate_trace_id(self) -> int:
        return self._random.getrandbits(128) or 1


class Agent:
    """Its clock is its own: a run takes seconds in the trace and none in fact."""

    def __init__(self, exporter: SpanExporter, seed: int | None = None, label: str | None = None) -> None:
        """`label` stands in for the name of its service, of its model's provider and of its prompt's version."""
        self._label = label
        resource = Resource({"service.name": label or "support-agent", "service.version": "1.4.0"})
        self._provider = TracerProvider(ALWAYS_ON, resource, id_generator=SeededIds(seed))
        self._provider.add_span_processor(BatchSpanProcessor(exporter, max_queue_size=100_000))
        self._tracer = self._provider.get_tracer("collector_svc.demo")
        self._now = 0

    def flush(self) -> None:
        self._provider.force_flush()

    def close(self) -> None:
        self._provider.shutdown()

    @contextmanager
    def step(self, name: str, attributes: dict[str, Any], seconds: float = 0.05) -> Iterator[trace.Span]:
        span = self._tracer.start_span(name, attributes=attributes, start_time=self._now)
        with trace.use_span(span):
            yield span
        self._now += int(seconds * 1e9)
        span.end(self._now)

    @contextmanager
    def run(self, user: str, at: int = 0, more: dict[str, str] | None = None) -> Iterator[trace.Span]:
        self._now = at or time.time_ns()
        attributes = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": "support",
            "prompt.version": self._label or "v7",
            "user.id": user,
        }
        with self.step("invoke_agent support", attributes | (more or {})) as root:
            yield root

    def chat(
        self,
        prompt: str,
        answer: str,
        model: str = _MODEL,
        tokens: tuple[int, int] = (1200, 90),
        seconds: float = 0.9,
        finish: str = "stop",
        more: dict[str, Any] | None = None,
    ) -> None:
        attributes = self._request(prompt, model) | {
            "gen_ai.output.messages": _messages("assistant", answer, finish_reason=finish),
            "gen_ai.response.finish_reasons": [finish],
            "gen_ai.response.time_to_first_chunk": seconds / 3,
            "gen_ai.usage.input_tokens": tokens[0],
            "gen_ai.usage.output_tokens": tokens[1],
            "gen_ai.usage.cache_read.input_tokens": 0,
        }
        with self.step(f"chat {model}", attributes | (more or {}), seconds):
            pass

    def failed_chat(self, prompt: str, error_type: str, message: str) -> None:
        attributes = self._request(prompt, _MODEL) | {"error.type": error_type}
        with self.step(f"chat {_MODEL}", attributes, 0.2) as span:
            span.set_status(trace.StatusCode.ERROR, message)

    def tool(self, name: str, result: str = "", **arguments: object) -> None:
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": name,
            "gen_ai.tool.call.arguments": json.dumps(arguments),
        }
        with self.step(
            f"execute_tool {name}", attributes | ({"gen_ai.tool.call.result": result} if result else {})
        ):
            pass

    def evaluate(self, name: str, score: float, more: dict[str, Any] | None = None) -> None:
        result: dict[str, Any] = {"gen_ai.evaluation.name": name, "gen_ai.evaluation.score.value": score}
        trace.get_current_span().add_event("gen_ai.evaluation.result", result | (more or {}), self._now)

    def _request(self, prompt: str, model: str) -> dict[str, Any]:
        return {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": self._label or ("anthropic" if model.startswith("claude") else "openai"),
            "gen_ai.request.model": model,
            "gen_ai.input.messages": _messages("user", prompt),
        }


def _messages(role: str, content: str, **more: str) -> str:
    return json.dumps([{"role": role, "parts": [{"type": "text", "content": content}], **more}])
