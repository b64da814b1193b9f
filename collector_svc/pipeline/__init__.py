"""Gathers spans into runs and takes each run through the processors."""
