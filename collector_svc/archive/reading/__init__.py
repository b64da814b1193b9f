"""Reads the archive: as SQL views, or one run at a time."""
