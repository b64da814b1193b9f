"""Traffic for the benchmarks. Every id and every conversation is new, so that no cache is flattered."""

import json
import random
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from collector_svc.otlp.envelope import Group, write_groups
from collector_svc.otlp.files import read_requests
from collector_svc.otlp.signals import Signal
from tests.support.spans import Span, chat, request, span

SHARED = Path(__file__).parents[2] / "shared"
SPANS_PER_REQUEST = 500
# Every planted address and card holds one of these, and none may reach the backend.
CANARIES = (b"@bench-canary.example", b"4012 8888 8888 1881")
ID_PREFIX = (
    b"\xbe\x9c\x8a\x11\x05\xfd"  # of every generated trace id, so that one replacement renews them all
)
RESOURCE = {"service.version": "2.3.1", "deployment.environment.name": "production", "host.name": "node-7"}

_MODELS = [("openai", "gpt-4o-mini"), ("openai", "gpt-4.1"), ("anthropic", "claude-sonnet-4-5")]
_TOOLS = ["search_orders", "lookup_customer", "track_parcel", "read_policy", "create_ticket"]
_NAMES = ["Maria Keller", "Tom Okafor", "Priya Nair", "Lucas Moreau", "Hannah Berg", "Omar Haddad"]


@dataclass
class Workload:
    requests: list[bytes]
    spans: int
    # Requests of other signals, by the position of the request of spans that they follow.
    beside: dict[int, list[tuple[Signal, bytes]]] = field(default_factory=dict)

    def in_order(self) -> Iterator[tuple[Signal, bytes]]:
        for position, encoded in enumerate(self.requests):
            yield Signal.TRACES, encoded
            yield from self.beside.get(position, ())


def _batched(runs: Iterator[list[Span]], spans: int, per_request: int = SPANS_PER_REQUEST) -> Workload:
    """Twenty runs are under way at a time, so a request holds parts of runs, as an SDK's batches do."""
    requests, batch, count = [], [], 0
    while count < spans:
        concurrent = [each for _ in range(20) for each in enumerate(next(runs))]
        for _, each in sorted(concurrent, key=lambda numbered: numbered[0]):
            batch.append(each)
            count += 1
            if len(batch) == per_request:
                requests.append(request(*batch, resource=RESOURCE).SerializeToString())
                batch = []
    return Workload(requests + [request(*batch, resource=RESOURCE).SerializeToString()] * bool(batch), count)


def _context(rng: random.Random) -> dict[str, object]:
    return {
        "user.id": f"u{rng.getrandbits(40):010x}@bench-canary.example",
        "session.id": f"{rng.getrandbits(64):016x}",
        "gen_ai.agent.name": "support",
        "gen_ai.agent.id": "agent-support-1",
        "prompt.version": f"v{rng.randint(6, 8)}",
        "server.address": "api.example.com",
        "server.port": 443,
        "app.feature": rng.choice(["billing", "shipping", "returns"]),
    }


def _model_call(rng: random.Random, root: Span, at: int, more: dict[str, object]) -> Span:
    provider, model = rng.choice(_MODELS)
    attributes = {
        "gen_ai.provider.name": provider,
        "gen_ai.response.model": model,
        "gen_ai.response.id": f"chatcmpl-{rng.getrandbits(96):024x}",
        "gen_ai.response.finish_reasons": ["stop"],
        "gen_ai.request.temperature": 0.2,
        "gen_ai.request.max_tokens": 2048,
        "gen_ai.usage.cache_read.input_tokens": rng.choice([0, 0, 128]),
        "gen_ai.response.time_to_first_chunk": rng.uniform(0.1, 0.6),
    }
    error = "429 rate limit reached" if rng.random() < 0.002 else None
    tokens = (rng.randint(200, 6000), rng.randint(10, 800))
    return chat(
        attributes | more,
        model=model,
        tokens=tokens,
        parent=root,
        start=at,
        end=at + rng.uniform(0.6, 1),
        error=error,
    )


def _padding(count: int) -> dict[str, object]:
    """What a framework adds of its own."""
    keys = [
        ("code.function.name", "agent.step"),
        ("code.line.number", 118),
        ("thread.name", "MainThread"),
        ("thread.id", 1),
        ("gen_ai.workflow.name", "support"),
        ("gen_ai.agent.version", "3"),
        ("prompt.sha", "9f2c41d"),
        ("prompt.template", "support/main"),
        ("network.transport", "tcp"),
        ("rpc.system", "agent"),
        ("code.namespace", "app"),
    ]
    return dict(keys[:count])


def meta_run(rng: random.Random, steps: int = 9) -> list[Span]:
    """Twenty attributes a span. The root comes last, since it ends last."""
    context = _context(rng)
    root = span(
        context | {"gen_ai.operation.name": "invoke_agent"} | _padding(11),
        name="invoke_agent support",
        trace=ID_PREFIX + rng.randbytes(10),
        end=steps + 1,
    )
    children = []
    for step in range(steps):
        if step % 2 == 0:
            children.append(_model_call(rng, root, step, context))
            continue
        tool = rng.choice(_TOOLS)
        call = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": tool,
            "gen_ai.tool.type": "function",
            "gen_ai.tool.call.id": f"call_{rng.getrandbits(96):024x}",
        }
        children.append(
            span(
                context | call | _padding(8),
                name=f"execute_tool {tool}",
                parent=root,
                start=step,
                end=step + 0.2,
            )
        )
    return [*children, root]


def meta(spans: int, seed: int, per_request: int = SPANS_PER_REQUEST) -> Workload:
    rng = random.Random(seed)
    return _batched(iter(lambda: meta_run(rng), None), spans, per_request)


def single(spans: int, seed: int) -> Workload:
    return meta(spans, seed, per_request=1)


def prose(rng: random.Random) -> Callable[[int], str]:
    """Real chat sentences in a new order each time, and a number that makes each message unique."""
    source = SHARED / "pii" / "chat.jsonl"
    if source.exists():
        texts = [json.loads(line)["text"] for line in source.read_text().splitlines()]
    else:
        texts = [path.read_text() for path in sorted((Path(__file__).parents[1] / "docs").glob("*.md"))]
    sentences = [each for text in texts for each in re.split(r"(?<=[.?!])\s+", text) if 20 < len(each) < 400]

    def write(length: int) -> str:
        text = f"About order {rng.randrange(10**6)}."
        while len(text) < length:
            text += " " + rng.choice(sentences)
        return text

    return write


def content_run(rng: random.Random, write: Callable[[int], str]) -> list[Span]:
    """Five turns. Each call repeats the history, as chat APIs do."""
    context = _context(rng)
    root = span(
        context | {"gen_ai.operation.name": "invoke_agent"},
        name="invoke_agent support",
        trace=ID_PREFIX + rng.randbytes(10),
        end=6,
    )
    history, calls = [], []

    def message(role: str, text: str) -> dict[str, object]:
        return {"role": role, "parts": [{"type": "text", "content": text}]}

    for turn in range(5):
        personal = [
            f" My name is {rng.choice(_NAMES)}, write to m{rng.getrandbits(32):x}@bench-canary.example.",
            f" Call me on +1-202-555-01{rng.randrange(100):02}.",
            " My card is 4012 8888 8888 1881.",
        ]
        history.append(message("user", write(250) + (rng.choice(personal) if rng.random() < 0.3 else "")))
        answer = message("assistant", write(800))
        messages = {
            "gen_ai.input.messages": json.dumps(history),
            "gen_ai.output.messages": json.dumps([answer | {"finish_reason": "stop"}]),
        }
        calls.append(_model_call(rng, root, turn, context | messages))
        history.append(answer)
    return [*calls, root]


def content(spans: int, seed: int) -> Workload:
    rng = random.Random(seed)
    write = prose(rng)
    return _batched(iter(lambda: content_run(rng, write), None), spans)


def corpus(spans: int, seed: int, per_request: int = SPANS_PER_REQUEST) -> Workload:
    """The recording over and over under new trace ids. Its text does repeat; the hit rate shows by how much."""
    rng, recorded = random.Random(seed), []
    for path in sorted((SHARED / "corpus").glob("*.traces.jsonl")):
        with path.open("rb") as file:
            recorded += [
                f
                for received in read_requests(file, path.name)
                if received.signal is Signal.TRACES
                for f in received.fragments
            ]
    requests, groups, count, pending = [], [], 0, 0
    while count < spans:
        fresh = {fragment.trace_id: rng.randbytes(16) for fragment in recorded}
        for fragment in recorded:
            for group in fragment.groups:
                items = [item.replace(fragment.trace_id, fresh[fragment.trace_id]) for item in group.items]
                groups.append(Group(group.resource, group.scope, items))
                count, pending = count + len(items), pending + len(items)
            if pending >= per_request:
                requests.append(write_groups(groups))
                groups, pending = [], 0
    return Workload([*requests, write_groups(groups)], count)


def long_runs(spans_per_run: int, seed: int) -> Workload:
    rng = random.Random(seed)
    spans = [each for _ in range(6) for each in meta_run(rng, spans_per_run - 1)]
    batches = [spans[start : start + SPANS_PER_REQUEST] for start in range(0, len(spans), SPANS_PER_REQUEST)]
    return Workload([request(*batch).SerializeToString() for batch in batches], len(spans))


def one_span_runs(runs: int, seed: int) -> Workload:
    rng = random.Random(seed)
    return _batched(iter(lambda: meta_run(rng, 0), None), runs)


def large_values(size: int, seed: int) -> Workload:
    rng = random.Random(seed)
    write = prose(rng)
    calls = [
        chat({"gen_ai.prompt": write(size) + " m@bench-canary.example"}, trace=rng.randbytes(16))
        for _ in range(30)
    ]
    return Workload([request(call).SerializeToString() for call in calls], len(calls))
