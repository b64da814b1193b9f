"""A content-free summary of each pass over a run, for the archive."""
