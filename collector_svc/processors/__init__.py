"""Steps that annotate, judge and redact a run. They do no I/O."""
