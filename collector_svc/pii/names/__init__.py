"""Finds person names, with a detector for each script."""
