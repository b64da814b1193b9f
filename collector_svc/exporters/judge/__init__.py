"""The exporter that asks a model to score answers."""
