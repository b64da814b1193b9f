"""Makes the types of `record` from a pass over a run."""
