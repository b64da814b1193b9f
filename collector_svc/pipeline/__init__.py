"""Says when a run is due, and takes a job of due runs from their fragments to redacted batches."""
