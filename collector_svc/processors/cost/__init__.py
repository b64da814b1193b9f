"""Prices each real model call once, and adds up the run."""
