"""Spans and runs, read once from any instrumentation's dialect."""
