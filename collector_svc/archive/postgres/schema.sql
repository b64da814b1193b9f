-- Format 1. Each row of the archive is a line of JSON, beside what it is found by. A change here needs a new FORMAT.
CREATE TABLE archive_runs (
    trace_id text COLLATE "C",
    id text COLLATE "C",
    start_time timestamp NOT NULL,
    last_time timestamp NOT NULL,  -- the latest start or end of anything in the row
    archived_at timestamp NOT NULL,
    marks bigint[] NOT NULL,       -- digests of the people, responses and flags that it has
    data text NOT NULL,
    PRIMARY KEY (trace_id, id)
);
CREATE INDEX ON archive_runs (archived_at);
CREATE INDEX ON archive_runs (last_time, start_time);
-- Each write looks up thousands of marks, and a list of pending entries would be searched for each.
CREATE INDEX ON archive_runs USING gin (marks) WITH (fastupdate = off);
CREATE TABLE archive_spans (LIKE archive_runs INCLUDING ALL);
CREATE TABLE archive_logs (LIKE archive_runs INCLUDING ALL);
CREATE TABLE archive_content (LIKE archive_runs INCLUDING ALL);
CREATE TABLE archive_spend (LIKE archive_runs INCLUDING ALL);
CREATE TABLE archive_rollups (LIKE archive_runs INCLUDING ALL);
-- With both times in each index, a period in the middle of the table reads no row outside it.
CREATE INDEX ON archive_runs (start_time, last_time);
-- The planner's samples would keep the values of erased rows.
ALTER TABLE archive_runs ALTER data SET STATISTICS 0;
ALTER TABLE archive_spans ALTER data SET STATISTICS 0;
ALTER TABLE archive_logs ALTER data SET STATISTICS 0;
ALTER TABLE archive_content ALTER data SET STATISTICS 0;

CREATE TABLE archive_reviews (
    trace_id text PRIMARY KEY, verdict text NOT NULL, archived_at timestamp NOT NULL, key_id text NOT NULL, sealed bytea NOT NULL);
CREATE TABLE archive_seen (
    kind text, name text, start_time timestamp NOT NULL, archived_at timestamp NOT NULL, PRIMARY KEY (kind, name));
CREATE TABLE archive_erased_people (digest bytea PRIMARY KEY, at double precision NOT NULL);
CREATE TABLE archive_erased_runs (LIKE archive_erased_people INCLUDING ALL);
CREATE TABLE archive_format AS SELECT 1 AS format;
