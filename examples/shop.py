"""Sends one small run, and prints its trace id. Give it the name of a tenant: python examples/shop.py acme"""

import sys

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

provider = TracerProvider(resource=Resource.create({"service.name": "shop"}))
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
tracer = provider.get_tracer("shop")

tenant = sys.argv[1] if len(sys.argv) > 1 else "acme"
request = {"user.id": "jane@example.com", "app.plan": "pro", "app.tenant": tenant}
call = {
    "gen_ai.operation.name": "chat",
    "gen_ai.request.model": "gpt-4o-mini",
    "gen_ai.prompt": "I'm Jane Doe. Where is my order?",
    "gen_ai.usage.input_tokens": 1000,
    "gen_ai.usage.output_tokens": 100,
}
with tracer.start_as_current_span("POST /ask", attributes=request) as root:
    tracer.start_span("chat", attributes=call).end()
print(trace.format_trace_id(root.get_span_context().trace_id))
