"""Puts each failure, and each run, in one of five categories; checks structured output on the way."""
