"""Rules on what an agent may do in one run, since its typical failure is a call that succeeded."""
