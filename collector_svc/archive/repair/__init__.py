"""Finds damaged files, sets them aside, saves what it can, and rebuilds a damaged catalog."""
