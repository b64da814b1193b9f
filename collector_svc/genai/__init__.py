"""The model that every stage works on: a run, its spans and log records, and what is known of them."""
