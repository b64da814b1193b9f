"""Finds, exports and erases one person's data."""
