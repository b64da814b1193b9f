"""Finds a run's question, its answer and the evidence for it, in records that have been redacted."""
