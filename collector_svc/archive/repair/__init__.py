"""Finds damaged files, sets them aside, and rebuilds a damaged catalog."""
