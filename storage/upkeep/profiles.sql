-- A worker's latest profile always stays: `label` finds its history by that, even once all of its samples are gone.

-- name: drop_expired
DELETE FROM worker_profiles p
WHERE used_until <= $1 AND NOT EXISTS (SELECT FROM workers WHERE profile_id = p.id);

-- name: doom
UPDATE worker_profiles SET is_doomed = true
WHERE id IN (
    SELECT id FROM worker_profiles p
    WHERE id = ANY($1) AND NOT EXISTS (SELECT FROM workers WHERE profile_id = p.id)
    ORDER BY id FOR UPDATE);

-- name: span_of_doomed
SELECT min(used_from), max(used_until) FROM worker_profiles WHERE id = ANY($1) AND is_doomed;

-- name: writers
-- The statement that checks a commit's profiles also writes to `workers`.
SELECT ARRAY(
    SELECT virtualtransaction FROM pg_locks JOIN pg_database ON pg_database.oid = database
    WHERE datname = current_database() AND relation = 'workers'::regclass AND mode = 'RowExclusiveLock');

-- name: used
SELECT DISTINCT profile_id FROM worker_samples WHERE pool = $1 AND worker_id = ANY($2) AND time >= $3 AND time < $4;

-- name: drop_doomed
DELETE FROM worker_profiles p
WHERE id = ANY($1) AND is_doomed AND NOT EXISTS (SELECT FROM workers WHERE profile_id = p.id);

-- name: pardon
UPDATE worker_profiles SET is_doomed = false WHERE id = ANY($1) AND is_doomed;
