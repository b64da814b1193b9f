// Sends one agent run with the JavaScript SDK. Usage: node client.js grpc|proto|http URL
import { ROOT_CONTEXT, trace } from "@opentelemetry/api";
import { BasicTracerProvider, BatchSpanProcessor } from "@opentelemetry/sdk-trace-base";

const [flavour, url] = process.argv.slice(2);
const { OTLPTraceExporter } = await import(`@opentelemetry/exporter-trace-otlp-${flavour}`);
const provider = new BasicTracerProvider({
  spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter({ url }))],
});
const tracer = provider.getTracer("interop");

const root = tracer.startSpan("invoke_agent", {
  attributes: { "gen_ai.operation.name": "invoke_agent", "user.id": "jane.doe@example.com" },
});
const attributes = {
  "gen_ai.operation.name": "chat",
  "gen_ai.provider.name": "openai",
  "gen_ai.request.model": "gpt-4o-mini",
  "gen_ai.usage.input_tokens": 1000,
  "gen_ai.usage.output_tokens": 100,
  "gen_ai.input.messages": JSON.stringify([
    { role: "user", parts: [{ type: "text", content: "Write to jane.doe@example.com" }] },
  ]),
};
tracer.startSpan("chat", { attributes }, trace.setSpan(ROOT_CONTEXT, root)).end();
root.end();
await provider.forceFlush();
await provider.shutdown();
