"""YAML loading and validation."""
