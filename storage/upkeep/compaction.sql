-- name: should_compact
-- Half of each page is left free on purpose. A larger table might never be rewritten within the time limit, and a
-- standby could make the lock outlast it.
SELECT pg_relation_size('{table}') > 6 * bytes + 256 * 1024 AND bytes < 32 * 1024 * 1024
FROM (SELECT coalesce(sum(pg_column_size(t.*)), 0) AS bytes FROM {table} t) live
WHERE current_setting('synchronous_standby_names') = '' AND NOT EXISTS (SELECT FROM pg_stat_replication);

-- name: next_transaction
SELECT pg_snapshot_xmax(pg_current_snapshot())::text;

-- name: has_snapshot_before
-- This statement's own snapshot stands for every transaction that has written. VACUUM's keeps no rows.
SELECT EXISTS (
    SELECT FROM pg_stat_activity
    WHERE datname = current_database() AND age(backend_xmin) > age($1::text::xid8::xid)
      AND pid NOT IN (SELECT pid FROM pg_stat_progress_vacuum));

-- name: bound_rewrite
-- Reports wait meanwhile. Without a sort it follows the index, and so skips the empty pages.
SET LOCAL statement_timeout = '2s'; SET LOCAL enable_sort = off;

-- name: rewrite
-- Unlike VACUUM FULL it runs in a transaction, and unlike TRUNCATE it keeps the rows for older snapshots.
CLUSTER {table} USING {table}_pkey;
