-- name: samples_since
SELECT samples_since FROM installation;

-- name: move_start_of_samples
-- Never back, and never past a day with samples that the aggregates have yet to count.
UPDATE installation SET samples_since = greatest(samples_since, least($1, (
    SELECT date_bin('1 day', min(slot), '2000-01-03T00:00:00Z') FROM pending_slots
    WHERE root <> $2 AND slot >= coalesce(samples_since, '-infinity'))))
RETURNING samples_since;

-- name: is_workers_bloated
-- Half of each page is left free on purpose.
SELECT pg_relation_size('workers') > 6 * coalesce(sum(pg_column_size(workers.*)), 0) + 256 * 1024 FROM workers;

-- name: bound_rewrite
-- Reports wait meanwhile. Without a sort it follows the index, and so skips the empty pages.
SET LOCAL statement_timeout = '2s'; SET LOCAL enable_sort = off;

-- name: rewrite_workers
-- Unlike VACUUM FULL it runs in a transaction, and unlike TRUNCATE it keeps the rows for older snapshots.
CLUSTER workers USING workers_pkey;
