"""Reads a provider's bill, and explains where it differs from the archive."""
