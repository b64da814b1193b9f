"""The Parquet archive, and what the commands do with it. Loaded only when an archive is configured.

catalog, parts, tables    what is on disk
writer, rows, upkeep      how it gets there, is merged and expires
erasure, subject          how a person leaves it
views, session, sql       how it is read
stored_run, messages      one run, for review, replay and packet
reports                   spend, errors, SLOs and comparisons
"""
