"""Runs the service: wiring, lifecycle, reload, workers, and the metrics and health endpoint."""
