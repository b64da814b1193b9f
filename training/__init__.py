"""Builds the built-in name tagger's lexicon and weights. See README.md."""
