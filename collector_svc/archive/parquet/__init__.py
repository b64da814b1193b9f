"""The archive as Parquet files in a local directory."""
