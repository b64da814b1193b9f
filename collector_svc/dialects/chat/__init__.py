"""Chat messages, in every provider's and library's format."""
