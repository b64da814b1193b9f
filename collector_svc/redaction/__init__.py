"""Decides what may leave of a run. The result depends on the run and the policy alone."""
