"""Finds and masks personal data in text. Knows nothing of spans."""
