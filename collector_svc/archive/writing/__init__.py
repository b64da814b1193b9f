"""Turns redacted batches into rows, and adds them to the archive."""
