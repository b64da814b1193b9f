"""Destinations for redacted data."""
