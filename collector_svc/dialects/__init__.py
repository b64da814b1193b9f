"""Reads spans from any instrumentation library. What is known of each library is a file in `libraries/`."""
