"""Wiring, lifecycle, reload, and the metrics and health endpoint."""
