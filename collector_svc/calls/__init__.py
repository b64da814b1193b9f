"""The first stage: builds a run's tree, and finds which spans record the same call."""
