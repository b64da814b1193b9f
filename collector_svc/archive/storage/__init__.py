"""What is on disk: the catalog, the Parquet files, their encryption, expiry and compaction."""
