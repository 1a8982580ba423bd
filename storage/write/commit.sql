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
RETURNING id, booked IS NOT NULL OR lineage IS NOT NULL;

-- name: add_queue_samples
INSERT INTO queue_samples ({columns}) SELECT * FROM {rows}
ON CONFLICT DO NOTHING
RETURNING time, queue_id;

-- name: write_something
-- A commit that wrote nothing waits for no standby, yet the first copy of a duplicate may never have reached one.
SELECT FROM installation FOR KEY SHARE;

-- name: add_pending_slots
INSERT INTO pending_slots ({columns}) SELECT * FROM {rows};
