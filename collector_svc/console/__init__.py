"""The web application over an archive. It is a process of its own."""
