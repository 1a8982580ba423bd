-- Each takes the pools (null for all), and a range of time.

-- name: idle_allocated_gpus
SELECT d.pool, d.worker, d.key, idle.*, held.holder
FROM (
    SELECT device_id, count(load) AS measured_slots, avg(load) AS load, max(model) AS model,
        max(time) FILTER (WHERE holder IS NOT NULL) AS last_held
    FROM device_slots
    WHERE time >= $2 AND time < $3 AND ($1::text[] IS NULL OR pool = ANY($1))
    GROUP BY device_id
    HAVING bool_and(idle AND allocated) FILTER (WHERE load IS NOT NULL) AND count(load) * 2 >= $4::bigint
) idle
JOIN devices d ON d.id = idle.device_id
LEFT JOIN (
    SELECT device_id, time, holder FROM device_slots WHERE time >= $2 AND time < $3 AND holder IS NOT NULL
) held ON held.device_id = idle.device_id AND held.time = idle.last_held;

-- name: most_gpus
-- Whole slots from $3 to $4, and samples at both ends: the first slot began too early, the last is not over.
SELECT w.pool, w.source, w.name, most.gpus
FROM (
    SELECT worker_id, max(gpus) AS gpus FROM (
        SELECT worker_id, max(most_gpus) AS gpus FROM worker_slots
        WHERE time >= $3 AND time < $4 AND ($1::text[] IS NULL OR pool = ANY($1))
        GROUP BY worker_id
        UNION ALL
        SELECT worker_id, gpus_total FROM worker_samples WHERE time >= $2 AND time < $3 AND state <> 'offline'
        UNION ALL
        SELECT worker_id, gpus_total FROM worker_samples WHERE time >= $4 AND time <= $5 AND state <> 'offline'
    ) seen
    GROUP BY worker_id
) most
JOIN workers w ON w.id = most.worker_id
WHERE most.gpus > 0;

-- name: starved_queues
SELECT pool, name, count(DISTINCT time) AS slots
FROM queue_slots
WHERE time >= $2 AND time < $3 AND ($1::text[] IS NULL OR pool = ANY($1))
GROUP BY pool, name
HAVING bool_and(starved) AND count(DISTINCT time) * 2 >= $4::bigint;

-- name: attempts_by_worker
SELECT pool, worker, count(*) AS attempts, count(*) FILTER (WHERE outcome <> 'succeeded') AS failed
FROM attempts
WHERE outcome IS NOT NULL AND filed_at >= $2 AND filed_at < $3 AND filed_at <= $4
  AND ($1::text[] IS NULL OR pool = ANY($1))
GROUP BY pool, worker;

-- name: retired_by_hand
SELECT pool, name FROM workers
WHERE retired_at <> '{}' AND ($1::text[] IS NULL OR pool = ANY($1))
  AND (SELECT bool_or(moment <= $2) FROM unnest(retired_at) moment);
