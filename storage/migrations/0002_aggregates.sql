-- The time series, each defined once. storage/engines.py gives them the best form that the engine has.
-- One with a `query` is an aggregate of its `source`. Aggregates hold sums and counts, never means of means.
CREATE TABLE series (
    position integer PRIMARY KEY,
    name text NOT NULL UNIQUE,
    chunk interval NOT NULL,
    segment_by text NOT NULL,
    order_by text NOT NULL,
    -- The raw table at the bottom of its hierarchy.
    root text NOT NULL,
    source text,
    bucket interval,
    index_on text,
    query text
);

-- Slots with rows that the aggregates have yet to count. It has no key on the slot on purpose: an entry that
-- merged into one that a refresh has already read would be deleted with it, uncounted.
CREATE TABLE pending_slots (
    id bigint GENERATED ALWAYS AS IDENTITY,
    slot timestamptz NOT NULL,
    logged_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    root text NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000);
CREATE INDEX pending_slots_by_slot ON pending_slots (slot);

INSERT INTO series (position, name, root, chunk, segment_by, order_by) VALUES
    (1, 'worker_samples', 'worker_samples', '1 day', 'pool, source, worker_id', 'time'),
    (2, 'device_samples', 'device_samples', '1 day', 'pool, worker_id, device_id', 'time'),
    (3, 'queue_samples', 'queue_samples', '7 days', 'pool, queue_id', 'time'),
    (4, 'frame_samples', 'frame_samples', '7 days', 'pool', 'attempt_id, time'),
    (5, 'usage_slices', 'usage_slices', '30 days', 'pool', 'time');

INSERT INTO series (position, name, root, source, bucket, chunk, segment_by, order_by, index_on, query) VALUES
(11, 'worker_slots', 'worker_samples', 'worker_samples', '5 minutes', '7 days', 'pool, source', 'time, worker_id',
 'worker_id, time', $$
    SELECT time_bucket('5 minutes', time) AS time, pool, source, worker_id,
        avg(workers::float8) AS workers,
        avg(cores_total) AS cores_total, avg(cores_allocated) AS cores_allocated,
        avg(cores_used) AS cores_used, avg(cores_available) AS cores_available,
        avg(memory_bytes_total) AS memory_bytes_total, avg(memory_bytes_allocated) AS memory_bytes_allocated,
        avg(memory_bytes_used) AS memory_bytes_used, avg(memory_bytes_available) AS memory_bytes_available,
        avg(disk_bytes_total) AS disk_bytes_total, avg(disk_bytes_allocated) AS disk_bytes_allocated,
        avg(disk_bytes_used) AS disk_bytes_used, avg(disk_bytes_available) AS disk_bytes_available,
        avg(gpus_total) AS gpus_total, avg(gpus_allocated) AS gpus_allocated,
        avg(gpus_used) AS gpus_used, avg(gpus_available) AS gpus_available,
        avg(gpu_memory_bytes_total) AS gpu_memory_bytes_total, avg(gpu_memory_bytes_allocated) AS gpu_memory_bytes_allocated,
        avg(gpu_memory_bytes_used) AS gpu_memory_bytes_used, avg(gpu_memory_bytes_available) AS gpu_memory_bytes_available,
        max(gpus_total) AS most_gpus
    FROM worker_samples
    WHERE state <> 'offline' AND source <> 'readings'
    GROUP BY 1, 2, 3, 4
$$),
(12, 'capacity_slots', 'worker_samples', 'worker_slots', '5 minutes', '30 days', 'pool, source', 'time', NULL, $$
    SELECT time_bucket('5 minutes', time) AS time, pool, source,
        sum(workers) AS workers,
        sum(cores_total) AS cores_total, sum(cores_allocated) AS cores_allocated,
        sum(cores_used) AS cores_used, sum(cores_available) AS cores_available,
        sum(memory_bytes_total) AS memory_bytes_total, sum(memory_bytes_allocated) AS memory_bytes_allocated,
        sum(memory_bytes_used) AS memory_bytes_used, sum(memory_bytes_available) AS memory_bytes_available,
        sum(disk_bytes_total) AS disk_bytes_total, sum(disk_bytes_allocated) AS disk_bytes_allocated,
        sum(disk_bytes_used) AS disk_bytes_used, sum(disk_bytes_available) AS disk_bytes_available,
        sum(gpus_total) AS gpus_total, sum(gpus_allocated) AS gpus_allocated,
        sum(gpus_used) AS gpus_used, sum(gpus_available) AS gpus_available,
        sum(gpu_memory_bytes_total) AS gpu_memory_bytes_total, sum(gpu_memory_bytes_allocated) AS gpu_memory_bytes_allocated,
        sum(gpu_memory_bytes_used) AS gpu_memory_bytes_used, sum(gpu_memory_bytes_available) AS gpu_memory_bytes_available
    FROM worker_slots
    GROUP BY 1, 2, 3
$$),
(13, 'capacity_hours', 'worker_samples', 'capacity_slots', '1 hour', '180 days', 'pool, source', 'time', NULL, $$
    SELECT time_bucket('1 hour', time) AS time, pool, source,
        sum(workers) AS workers,
        sum(cores_total) AS cores_total, sum(cores_allocated) AS cores_allocated,
        sum(cores_used) AS cores_used, sum(cores_available) AS cores_available,
        sum(memory_bytes_total) AS memory_bytes_total, sum(memory_bytes_allocated) AS memory_bytes_allocated,
        sum(memory_bytes_used) AS memory_bytes_used, sum(memory_bytes_available) AS memory_bytes_available,
        sum(disk_bytes_total) AS disk_bytes_total, sum(disk_bytes_allocated) AS disk_bytes_allocated,
        sum(disk_bytes_used) AS disk_bytes_used, sum(disk_bytes_available) AS disk_bytes_available,
        sum(gpus_total) AS gpus_total, sum(gpus_allocated) AS gpus_allocated,
        sum(gpus_used) AS gpus_used, sum(gpus_available) AS gpus_available,
        sum(gpu_memory_bytes_total) AS gpu_memory_bytes_total, sum(gpu_memory_bytes_allocated) AS gpu_memory_bytes_allocated,
        sum(gpu_memory_bytes_used) AS gpu_memory_bytes_used, sum(gpu_memory_bytes_available) AS gpu_memory_bytes_available
    FROM capacity_slots
    GROUP BY 1, 2, 3
$$),

-- `idle` leaves room for the error of `real`, so that a mean of exactly 5 % is not under 5 %.
(21, 'device_slots', 'device_samples', 'device_samples', '5 minutes', '1 day', 'pool', 'time, device_id',
 'device_id, time', $$
    SELECT time_bucket('5 minutes', time) AS time, pool, device_id,
        max(vendor) AS vendor, max(model) AS model, min(holder) AS holder,
        avg(load)::real AS load,
        avg(load) < 4.999995 AS idle,
        coalesce(max(memory_allocated) > 0, false) OR count(attempt_id) > 0 AS allocated,
        avg(memory_used)::real AS memory_used, avg(memory_total)::real AS memory_total,
        avg(deciwatts)::real AS deciwatts, max(temperature) AS max_temperature
    FROM device_samples
    GROUP BY 1, 2, 3
    HAVING count(worker_id) > 0
$$),
(22, 'gpu_slots', 'device_samples', 'device_slots', '5 minutes', '30 days', 'pool', 'time', NULL, $$
    SELECT time_bucket('5 minutes', time) AS time, pool, vendor, model,
        holder[1] AS project, holder[2] AS user_name,
        count(*) AS slots, count(load) AS measured_slots, sum(load::float8) AS load,
        count(*) FILTER (WHERE idle) AS idle_slots,
        count(*) FILTER (WHERE allocated) AS allocated_slots,
        count(*) FILTER (WHERE idle AND allocated) AS idle_allocated_slots,
        sum(memory_used::float8) FILTER (WHERE memory_total IS NOT NULL) AS memory_used,
        sum(memory_total::float8) FILTER (WHERE memory_used IS NOT NULL) AS memory_total,
        sum(deciwatts::float8) AS deciwatts, max(max_temperature) AS max_temperature
    FROM device_slots
    GROUP BY 1, 2, 3, 4, 5, 6
$$),
(23, 'gpu_hours', 'device_samples', 'gpu_slots', '1 hour', '180 days', 'pool', 'time', NULL, $$
    SELECT time_bucket('1 hour', time) AS time, pool, vendor, model, project, user_name,
        sum(slots)::bigint AS slots, sum(measured_slots)::bigint AS measured_slots, sum(load) AS load,
        sum(idle_slots)::bigint AS idle_slots, sum(allocated_slots)::bigint AS allocated_slots,
        sum(idle_allocated_slots)::bigint AS idle_allocated_slots,
        sum(memory_used) AS memory_used, sum(memory_total) AS memory_total,
        sum(deciwatts) AS deciwatts, max(max_temperature) AS max_temperature
    FROM gpu_slots
    GROUP BY 1, 2, 3, 4, 5, 6
$$),

(31, 'queue_slots', 'queue_samples', 'queue_samples', '5 minutes', '30 days', 'pool', 'time, name', NULL, $$
    SELECT time_bucket('5 minutes', time) AS time, pool, source, name,
        sum(tasks_waiting::float8) AS tasks_waiting, sum(tasks_running::float8) AS tasks_running, sum(workers::float8) AS workers,
        sum(cores::float8) AS cores, sum(memory_bytes::float8) AS memory_bytes,
        sum(disk_bytes::float8) AS disk_bytes, sum(gpus::float8) AS gpus,
        count(tasks_waiting) AS tasks_waiting_count, count(tasks_running) AS tasks_running_count,
        count(workers) AS workers_count, count(cores) AS cores_count, count(memory_bytes) AS memory_bytes_count,
        count(disk_bytes) AS disk_bytes_count, count(gpus) AS gpus_count,
        bool_and(coalesce(tasks_waiting > 0 AND tasks_running = 0, false)) AS starved
    FROM queue_samples
    GROUP BY 1, 2, 3, 4
$$),
-- A queue is one (pool, name) whoever reports it. The level below keeps sources apart so that each can be deleted.
(32, 'demand_slots', 'queue_samples', 'queue_slots', '5 minutes', '30 days', 'pool', 'time, name', NULL, $$
    SELECT time_bucket('5 minutes', time) AS time, pool, name,
        sum(tasks_waiting) / nullif(sum(tasks_waiting_count), 0)::float8 AS tasks_waiting,
        sum(tasks_running) / nullif(sum(tasks_running_count), 0)::float8 AS tasks_running,
        sum(workers) / nullif(sum(workers_count), 0)::float8 AS workers,
        sum(cores) / nullif(sum(cores_count), 0)::float8 AS cores,
        sum(memory_bytes) / nullif(sum(memory_bytes_count), 0)::float8 AS memory_bytes,
        sum(disk_bytes) / nullif(sum(disk_bytes_count), 0)::float8 AS disk_bytes,
        sum(gpus) / nullif(sum(gpus_count), 0)::float8 AS gpus
    FROM queue_slots
    GROUP BY 1, 2, 3
$$),
(33, 'demand_hours', 'queue_samples', 'demand_slots', '1 hour', '180 days', 'pool', 'time, name', NULL, $$
    SELECT time_bucket('1 hour', time) AS time, pool, name,
        sum(tasks_waiting) AS tasks_waiting, sum(tasks_running) AS tasks_running, sum(workers) AS workers,
        sum(cores) AS cores, sum(memory_bytes) AS memory_bytes,
        sum(disk_bytes) AS disk_bytes, sum(gpus) AS gpus
    FROM demand_slots
    GROUP BY 1, 2, 3
$$),

(41, 'usage_hours', 'usage_slices', 'usage_slices', '1 hour', '180 days', 'pool', 'time', NULL, $$
    SELECT time_bucket('1 hour', time) AS time, pool, source, project, user_name, outcome, exit_code,
        count(share_0) AS attempts_0,
        count(*) FILTER (WHERE ending_quarter = 0) AS jobs_0,
        sum(share_0 * wall_seconds) AS wall_seconds_0,
        sum(share_0 * wall_seconds * cores) AS core_seconds_0,
        sum(share_0 * wall_seconds * gpus) AS gpu_seconds_0,
        sum(share_0 * cpu_seconds) FILTER (WHERE wall_seconds * cores > 0) AS cpu_seconds_0,
        sum(share_0 * wall_seconds * cores) FILTER (WHERE cpu_seconds IS NOT NULL) AS cpu_core_seconds_0,
        count(share_1) AS attempts_1,
        count(*) FILTER (WHERE ending_quarter = 1) AS jobs_1,
        sum(share_1 * wall_seconds) AS wall_seconds_1,
        sum(share_1 * wall_seconds * cores) AS core_seconds_1,
        sum(share_1 * wall_seconds * gpus) AS gpu_seconds_1,
        sum(share_1 * cpu_seconds) FILTER (WHERE wall_seconds * cores > 0) AS cpu_seconds_1,
        sum(share_1 * wall_seconds * cores) FILTER (WHERE cpu_seconds IS NOT NULL) AS cpu_core_seconds_1,
        count(share_2) AS attempts_2,
        count(*) FILTER (WHERE ending_quarter = 2) AS jobs_2,
        sum(share_2 * wall_seconds) AS wall_seconds_2,
        sum(share_2 * wall_seconds * cores) AS core_seconds_2,
        sum(share_2 * wall_seconds * gpus) AS gpu_seconds_2,
        sum(share_2 * cpu_seconds) FILTER (WHERE wall_seconds * cores > 0) AS cpu_seconds_2,
        sum(share_2 * wall_seconds * cores) FILTER (WHERE cpu_seconds IS NOT NULL) AS cpu_core_seconds_2,
        count(share_3) AS attempts_3,
        count(*) FILTER (WHERE ending_quarter = 3) AS jobs_3,
        sum(share_3 * wall_seconds) AS wall_seconds_3,
        sum(share_3 * wall_seconds * cores) AS core_seconds_3,
        sum(share_3 * wall_seconds * gpus) AS gpu_seconds_3,
        sum(share_3 * cpu_seconds) FILTER (WHERE wall_seconds * cores > 0) AS cpu_seconds_3,
        sum(share_3 * wall_seconds * cores) FILTER (WHERE cpu_seconds IS NOT NULL) AS cpu_core_seconds_3
    FROM usage_slices
    GROUP BY 1, 2, 3, 4, 5, 6, 7
$$);
