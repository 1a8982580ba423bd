-- name: add_worker_samples
INSERT INTO worker_samples ({columns}) SELECT * FROM {rows}
ON CONFLICT DO NOTHING
RETURNING time, worker_id;

-- name: update_workers
-- Rows come sorted by id, so that two writers cannot deadlock. A late sample leaves the latest one as it is.
-- The pairs are profiles and the ordinals of their days. Returns how many of them are recorded, and will stay so.
WITH updated AS (
    INSERT INTO workers AS old ({columns}) SELECT * FROM {rows}
    ON CONFLICT (id) DO UPDATE SET
        profile_id = CASE WHEN excluded.observed_at > old.observed_at
            THEN excluded.profile_id ELSE old.profile_id END,
        received_at = CASE WHEN excluded.observed_at > old.observed_at
            THEN excluded.received_at ELSE old.received_at END,
        sample = CASE WHEN excluded.observed_at > old.observed_at THEN excluded.sample ELSE old.sample END,
        observed_at = greatest(excluded.observed_at, old.observed_at),
        first_observed_at = least(excluded.first_observed_at, old.first_observed_at),
        last_received_at = greatest(excluded.last_received_at, old.last_received_at),
        stamp = excluded.stamp,
        stamped_on = excluded.stamped_on
)
SELECT count(*) FROM {pairs} used (profile_id, day)
WHERE (
    SELECT NOT is_doomed
        AND tstzrange(used_from, used_until) @> ((date '0001-01-01' + day::integer - 1)::timestamp AT TIME ZONE 'UTC')
    FROM worker_profiles WHERE id = profile_id);
