-- name: lock_workers
SELECT id FROM workers WHERE id = ANY($1) AND observed_at BETWEEN $2 AND $3 ORDER BY id FOR UPDATE;

-- name: orphaned_readings
-- A writer commits readings together with their sample, so the only orphans are the ones just made.
DELETE FROM device_samples d
WHERE pool = $1 AND worker_id = ANY($2) AND time BETWEEN $3 AND $4 AND NOT EXISTS (
    SELECT FROM worker_samples s
    WHERE s.pool = $1 AND s.time BETWEEN $3 AND $4 AND s.worker_id = d.worker_id AND s.time = d.time);

-- name: orphaned_holds
DELETE FROM device_samples d
WHERE pool = $1 AND worker_id IS NULL AND attempt_id = ANY($2) AND time BETWEEN $3 AND $4 AND NOT EXISTS (
    SELECT FROM frame_samples s
    WHERE s.pool = $1 AND s.time BETWEEN $3 AND $4 AND s.attempt_id = d.attempt_id AND s.time = d.time);

-- name: set_latest
UPDATE workers SET profile_id = $2, observed_at = $3, received_at = $4, sample = $5,
    stamp = DEFAULT, stamped_on = DEFAULT
WHERE id = $1;

-- name: bury
-- The row stays, so that each server's copy learns that the worker is gone. Any new sample is later than it.
UPDATE workers
SET sample = NULL, observed_at = '1999-01-01Z', first_observed_at = '2200-01-01Z', retired_at = '{}',
    stamp = DEFAULT, stamped_on = DEFAULT
WHERE id = ANY($1);

-- name: earliest_start
SELECT min(started_at) FROM attempts WHERE id = ANY($1);

-- name: reopen_attempts
UPDATE attempts SET
    (outcome, exit_code, ended_at, wall_seconds, cpu_seconds, details, while_open) =
        (NULL, NULL, NULL, NULL, NULL, NULL, NULL),
    (worker, project, user_name, name, part, started_at, cores, gpus, devices) = (
        SELECT worker, project, user_name, name, part, started_at, cores, gpus, devices
        FROM jsonb_populate_record(attempts, coalesce(attempts.while_open, '{}')))
WHERE id IN (SELECT id FROM attempts WHERE id = ANY($1) ORDER BY id FOR UPDATE);

-- name: slices_of
SELECT DISTINCT time FROM usage_slices WHERE pool = $1 AND attempt_id = ANY($2) AND time BETWEEN $3 AND $4;

-- name: delete_slices
DELETE FROM usage_slices WHERE pool = $1 AND attempt_id = ANY($2) AND time BETWEEN $3 AND $4;

-- name: lock_open_attempts
SELECT id FROM attempts WHERE id = ANY($1) AND outcome IS NULL ORDER BY id FOR UPDATE;

-- name: settle_open_attempts
-- An open attempt is what its remaining samples say, and is gone with the last of them.
-- A first sighting before $3 stands: retention dropped that sample, and nobody deleted it.
WITH remaining AS (
    SELECT attempt_id, min(time) AS first, max(time) AS last, max(received_at) AS received,
        max(rss_bytes) AS rss, max(gpu_memory_bytes) AS gpu_memory, range_agg(reach_of(time, time)) AS reach
    FROM frame_samples WHERE pool = $1 AND attempt_id = ANY($2) GROUP BY attempt_id
), kept AS (
    UPDATE attempts SET first_observed_at = CASE WHEN first_observed_at < $3 THEN first_observed_at ELSE first END,
        filed_at = coalesce(started_at, CASE WHEN first_observed_at < $3 THEN first_observed_at ELSE first END),
        observed_at = last, received_at = received, peak_rss_bytes = rss, peak_gpu_memory_bytes = gpu_memory,
        reach = remaining.reach + (
            SELECT coalesce(range_agg(stretch * tstzrange(NULL, $3 + longest_gap())), '{}')
            FROM unnest(coalesce(attempts.reach, reach_of(first_observed_at, greatest(first_observed_at, observed_at)))) stretch
            WHERE lower(stretch) < $3)
    FROM remaining WHERE id = attempt_id
)
DELETE FROM attempts WHERE id = ANY($2) AND id NOT IN (SELECT attempt_id FROM remaining);

-- name: log_range
INSERT INTO pending_slots (root, slot)
SELECT root, slot FROM unnest($1::text[]) root,
    generate_series(date_bin('5 minutes', $2::timestamptz, '2000-01-03T00:00:00Z'), $3::timestamptz, '5 minutes') slot;

-- name: log_slots
INSERT INTO pending_slots (root, slot) SELECT $1, unnest($2::timestamptz[]);

-- name: workers_named
SELECT id, source, name FROM workers WHERE pool = $1 AND ($2::text[] IS NULL OR name = ANY($2));

-- name: devices_of
SELECT id FROM devices WHERE pool = $1 AND worker = ANY($2);
