"""Applies a tag to every field before it leaves."""
