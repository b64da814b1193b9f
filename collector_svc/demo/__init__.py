"""Sample agent traffic, sent by the real OpenTelemetry SDK."""
