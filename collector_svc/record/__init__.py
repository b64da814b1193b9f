"""What a worker writes down about a run, for everything after it to read."""
