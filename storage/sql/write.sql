-- name: samples_since
SELECT samples_since FROM installation;

-- name: add_profiles
INSERT INTO worker_profiles (id, kind, unified_memory, labels, devices)
SELECT * FROM unnest($1::bigint[], $2::text[], $3::boolean[], $4::jsonb[], $5::jsonb[]) ORDER BY 1
ON CONFLICT DO NOTHING;

-- name: add_devices
INSERT INTO devices (id, pool, worker, key)
SELECT * FROM unnest($1::bigint[], $2::text[], $3::text[], $4::text[]) ORDER BY 1
ON CONFLICT DO NOTHING;

-- name: update_workers
-- Rows come sorted by id, so that two writers cannot deadlock. A late sample leaves the latest one as it is.
-- Returns how many of the rows' profiles exist. The ids arrive as text, which the subquery reads only once.
WITH updated AS (
    INSERT INTO workers AS old (
        id, profile_id, first_observed_at, observed_at, received_at, last_received_at, pool, source, name, sample)
    SELECT * FROM unnest(
        $1::bigint[], $2::bigint[], $3::timestamptz[], $4::timestamptz[], $5::timestamptz[], $6::timestamptz[],
        $7::text[], $8::text[], $9::text[], $10::bytea[])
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
SELECT count(*) FROM worker_profiles WHERE id = ANY(ARRAY(SELECT unnest($2::bigint[])));

-- name: finish_attempts
-- A completion replaces an open attempt, and nothing replaces a completion.
INSERT INTO attempts AS old (
    id, filed_at, first_observed_at, observed_at, received_at, pool, source, source_id, lineage,
    worker, project, user_name, name, part, started_at, cores, gpus, devices, peak_rss_bytes, peak_gpu_memory_bytes,
    outcome, exit_code, ended_at, wall_seconds, cpu_seconds, details)
SELECT * FROM unnest(
    $1::uuid[], $2::timestamptz[], $3::timestamptz[], $4::timestamptz[], $5::timestamptz[], $6::text[], $7::text[],
    $8::text[], $9::uuid[], $10::text[], $11::text[], $12::text[], $13::text[], $14::text[], $15::timestamptz[],
    $16::float8[], $17::float8[], $18::jsonb[], $19::bigint[], $20::bigint[],
    $21::text[], $22::bigint[], $23::timestamptz[], $24::float8[], $25::float8[], $26::jsonb[])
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
INSERT INTO attempts AS old (
    id, filed_at, first_observed_at, observed_at, received_at, pool, source, source_id, lineage,
    worker, project, user_name, name, part, started_at, cores, gpus, devices, peak_rss_bytes, peak_gpu_memory_bytes)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20)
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
INSERT INTO queue_samples (
    time, queue_id, received_at, pool, source, name, tasks_waiting, tasks_running, tasks_left, workers,
    cores, memory_bytes, disk_bytes, gpus, details)
SELECT * FROM unnest(
    $1::timestamptz[], $2::bigint[], $3::timestamptz[], $4::text[], $5::text[], $6::text[], $7::integer[],
    $8::integer[], $9::integer[], $10::integer[], $11::float8[], $12::float8[], $13::float8[], $14::float8[],
    $15::jsonb[])
ON CONFLICT DO NOTHING
RETURNING time, queue_id;

-- name: add_frame_samples
INSERT INTO frame_samples (time, attempt_id, received_at, pool, rss_bytes, gpu_memory_bytes)
SELECT * FROM unnest($1::timestamptz[], $2::uuid[], $3::timestamptz[], $4::text[], $5::bigint[], $6::bigint[])
ON CONFLICT DO NOTHING
RETURNING time, attempt_id;

-- name: add_worker_samples
INSERT INTO worker_samples
SELECT * FROM unnest(
    $1::timestamptz[], $2::bigint[], $3::bigint[], $4::text[], $5::text[], $6::timestamptz[], $7::text[],
    $8::integer[], $9::float8[], $10::float8[], $11::float8[], $12::float8[], $13::float8[], $14::float8[],
    $15::float8[], $16::float8[], $17::float8[], $18::float8[], $19::float8[], $20::float8[], $21::float8[],
    $22::float8[], $23::float8[], $24::float8[], $25::float8[], $26::float8[], $27::float8[], $28::float8[])
ON CONFLICT DO NOTHING
RETURNING time, worker_id;

-- name: write_something
-- A commit that wrote nothing waits for no standby, yet the first copy of a duplicate may never have reached one.
SELECT FROM installation FOR KEY SHARE;

-- name: add_pending_slots
INSERT INTO pending_slots (root, slot) SELECT * FROM unnest($1::text[], $2::timestamptz[]);
