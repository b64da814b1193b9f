"""A made-up month for the console, and the one before it. For six days, a prompt makes dates up."""

import random
import secrets
import time
from pathlib import Path

from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from collector_svc.demo.agent import Agent
from collector_svc.inspect.archives import Archive, find_archive, import_requests
from collector_svc.otlp import scores
from collector_svc.otlp.fragments import split_request
from collector_svc.otlp.signals import Signal

DAYS, RUNS_A_DAY = 62, 30
_CONFIG = """
processors:
  cost:
    group_by: [app.team]
    budgets: {{app.team: {{support: 25, sales: 10, billing: 6}}}}
  invariants: {{requires_approval: [issue_refund]}}
  redaction: {{fields: {{app.team: retain}}}}
  redaction/content: {{extends: redaction, content: mask}}
exporters:
  archive: {{path: archive, redaction: redaction/content}}
  otlp_http/backend: {{endpoint: "https://backend.example"}}
service: {{secret: "{secret}"}}
console: {{endpoint: "127.0.0.1:0"}}
"""
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday")


def made_up_archive(directory: Path) -> Archive:
    (config := directory / "collector.yaml").write_text(_CONFIG.format(secret=secrets.token_hex(16)))
    spans, chance, now = InMemorySpanExporter(), random.Random(7), time.time()
    agent = Agent(spans, seed=7)
    for days_ago in sorted((chance.uniform(0.001, DAYS) for _ in range(DAYS * RUNS_A_DAY)), reverse=True):
        version = "v7" if days_ago > 14 else "v8" if days_ago > 8 else "v9"
        team = chance.choices(("support", "sales", "billing"), (6, 3, 1))[0]
        more = {"prompt.version": version, "app.team": team}
        with agent.run(f"customer-{chance.randrange(60)}", int((now - days_ago * 86400) * 1e9), more) as root:
            if not _answer(agent, chance, version, team) and chance.random() < 0.4:
                root.set_attribute(scores.FEEDBACK, "negative")
    agent.close()
    archive = find_archive(config)
    request = encode_spans(spans.get_finished_spans()).SerializeToString()
    import_requests(archive, [split_request(Signal.TRACES, request)])
    return archive


def _answer(agent: Agent, chance: random.Random, version: str, team: str) -> bool:
    """Returns whether it was right."""
    order, (due, other) = chance.randrange(100, 999), chance.sample(_WEEKDAYS, 2)
    question = f"When will order {order} arrive? Write to me at buyer{order}@example.com."
    if chance.random() < 0.03:
        agent.failed_chat(question, "RateLimitError", "429 Too Many Requests")
        if chance.random() < 0.25:
            return True
    agent.chat(question, "Let me look that up.", seconds=chance.uniform(0.3, 0.9), finish="tool_calls")
    agent.tool("track_order", result=f"Order {order} has shipped, and is due on {due}.", order=order)
    if chance.random() < 0.005:
        agent.tool("issue_refund", amount=42.5)
    is_right = chance.random() > (0.35 if version == "v8" else 0.02)
    tokens = int(chance.uniform(8000, 16_000) * (2.2 if version == "v8" else 1)), chance.randrange(150, 600)
    model = "claude-sonnet-4-5" if team == "sales" else "gpt-4o"
    agent.chat(
        question,
        f"Your order will arrive on {due if is_right else other}.",
        model,
        tokens,
        chance.uniform(1, 2.8),
    )
    if chance.random() < 0.6:
        why = f"The tool says {due}, and the answer says {'the same' if is_right else other}."
        agent.evaluate("correctness", float(is_right), {scores.EXPLANATION: why, scores.BY_JUDGE: True})
    return is_right
