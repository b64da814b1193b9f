"""An OpenTelemetry processing service for LLM and agent traces."""
