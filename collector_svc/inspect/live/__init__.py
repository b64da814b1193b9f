"""What `status`, `tail` and `explain` ask the running service, and how it answers."""
