"""How runs, tables and reports look on a terminal."""
