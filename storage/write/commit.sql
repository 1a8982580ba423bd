-- name: finish_attempts
-- A completion replaces an open attempt, and nothing replaces a completion.
INSERT INTO attempts AS old ({columns}) SELECT * FROM {rows}
ON CONFLICT (id) DO UPDATE SET (
    filed_at, observed_at, received_at, lineage, worker, project, user_name, name, part, started_at, cores, gpus,
    devices, peak_rss_bytes, peak_gpu_memory_bytes, outcome, exit_code, ended_at, wall_seconds, cpu_seconds, details,
    while_open
) = (
    excluded.filed_at, excluded.observed_at, excluded.received_at, excluded.lineage, excluded.worker,
    excluded.project, excluded.user_name, excluded.name, excluded.part, excluded.started_at, excluded.cores,
    excluded.gpus, excluded.devices, excluded.peak_rss_bytes, excluded.peak_gpu_memory_bytes, excluded.outcome,
    excluded.exit_code, excluded.ended_at, excluded.wall_seconds, excluded.cpu_seconds, excluded.details,
    jsonb_build_object(
        'worker', old.worker, 'project', old.project, 'user_name', old.user_name, 'name', old.name, 'part', old.part,
        'started_at', old.started_at, 'cores', old.cores, 'gpus', old.gpus, 'devices', old.devices)
)
WHERE old.outcome IS NULL
RETURNING id;

-- name: see_attempt
-- The latest sample describes an open attempt; an earlier one fills in only what that leaves out.
INSERT INTO attempts AS old ({columns}) VALUES ({values})
ON CONFLICT (id) DO UPDATE SET (
    filed_at, first_observed_at, observed_at, received_at, worker, project, user_name, name, part, started_at,
    cores, gpus, devices, peak_rss_bytes, peak_gpu_memory_bytes, reach
) = (
    SELECT coalesce((late).started_at, (early).started_at,
                    least(old.first_observed_at, excluded.first_observed_at)),
        least(old.first_observed_at, excluded.first_observed_at), (late).observed_at, (late).received_at,
        coalesce((late).worker, (early).worker), coalesce((late).project, (early).project),
        coalesce((late).user_name, (early).user_name), coalesce((late).name, (early).name),
        coalesce((late).part, (early).part), coalesce((late).started_at, (early).started_at),
        coalesce((late).cores, (early).cores), coalesce((late).gpus, (early).gpus),
        coalesce((late).devices, (early).devices),
        greatest(old.peak_rss_bytes, excluded.peak_rss_bytes),
        greatest(old.peak_gpu_memory_bytes, excluded.peak_gpu_memory_bytes),
        CASE WHEN old.reach IS NOT NULL OR excluded.observed_at
                NOT BETWEEN old.first_observed_at - longest_gap() AND old.observed_at + longest_gap()
            THEN coalesce(old.reach, reach_of(old.first_observed_at, old.observed_at))
                + reach_of(excluded.observed_at, excluded.observed_at)
        END
    FROM (
        SELECT CASE WHEN excluded.observed_at > old.observed_at THEN excluded::attempts ELSE old END AS late,
               CASE WHEN excluded.observed_at > old.observed_at THEN old ELSE excluded::attempts END AS early
    ) samples
)
WHERE old.outcome IS NULL;

-- name: add_queue_samples
INSERT INTO queue_samples ({columns}) SELECT * FROM {rows}
ON CONFLICT DO NOTHING
RETURNING time, queue_id;

-- name: add_frame_samples
INSERT INTO frame_samples ({columns}) SELECT * FROM {rows}
ON CONFLICT DO NOTHING
RETURNING time, attempt_id;

-- name: write_something
-- A commit that wrote nothing waits for no standby, yet the first copy of a duplicate may never have reached one.
SELECT FROM installation FOR KEY SHARE;

-- name: add_pending_slots
INSERT INTO pending_slots ({columns}) SELECT * FROM {rows};
