"""The archive in PostgreSQL, which any number of instances share. DuckDB runs its SQL, on the rows that it needs."""
