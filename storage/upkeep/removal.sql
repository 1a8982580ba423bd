-- name: profiles_of
SELECT DISTINCT profile_id FROM worker_samples WHERE pool = $1 AND worker_id = ANY($2) AND time BETWEEN $3 AND $4;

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
