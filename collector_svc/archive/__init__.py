"""The Parquet archive, and what the commands do with it. Loaded only when an archive is configured."""
