"""Keeps the text that is known to be safe in errors, names, paths, statements and keys, and hides the rest."""
