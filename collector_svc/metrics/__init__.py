"""Metric families, the meter that code counts into, and the registry that Prometheus scrapes."""
