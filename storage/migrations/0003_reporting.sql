-- Views for Grafana and SQL, described in docs/sql.md. They are public: a later migration may only add to them.
-- None selects straight from one table, because PostgreSQL would let a write pass through such a view.
CREATE SCHEMA reporting;

-- As in the API, a slot that has not begun is left out, and an hour is the mean over the slots that have.
CREATE VIEW reporting.capacity_5m AS
SELECT time, pool, source,
    workers,
    cores_total, cores_allocated, cores_used, cores_available,
    memory_bytes_total, memory_bytes_allocated, memory_bytes_used, memory_bytes_available,
    disk_bytes_total, disk_bytes_allocated, disk_bytes_used, disk_bytes_available,
    gpus_total, gpus_allocated, gpus_used, gpus_available,
    gpu_memory_bytes_total, gpu_memory_bytes_allocated, gpu_memory_bytes_used, gpu_memory_bytes_available
FROM (SELECT * FROM capacity_slots WHERE time <= now()) begun;

CREATE VIEW reporting.capacity_1h AS
SELECT time, pool, source, 12 AS slots,
    workers / 12 AS workers,
    cores_total / 12 AS cores_total, cores_allocated / 12 AS cores_allocated,
    cores_used / 12 AS cores_used, cores_available / 12 AS cores_available,
    memory_bytes_total / 12 AS memory_bytes_total, memory_bytes_allocated / 12 AS memory_bytes_allocated,
    memory_bytes_used / 12 AS memory_bytes_used, memory_bytes_available / 12 AS memory_bytes_available,
    disk_bytes_total / 12 AS disk_bytes_total, disk_bytes_allocated / 12 AS disk_bytes_allocated,
    disk_bytes_used / 12 AS disk_bytes_used, disk_bytes_available / 12 AS disk_bytes_available,
    gpus_total / 12 AS gpus_total, gpus_allocated / 12 AS gpus_allocated,
    gpus_used / 12 AS gpus_used, gpus_available / 12 AS gpus_available,
    gpu_memory_bytes_total / 12 AS gpu_memory_bytes_total, gpu_memory_bytes_allocated / 12 AS gpu_memory_bytes_allocated,
    gpu_memory_bytes_used / 12 AS gpu_memory_bytes_used, gpu_memory_bytes_available / 12 AS gpu_memory_bytes_available
FROM capacity_hours
WHERE time <= now() - interval '1 hour'
UNION ALL
SELECT hour, pool, source, slots,
    sum(workers) / slots,
    sum(cores_total) / slots, sum(cores_allocated) / slots,
    sum(cores_used) / slots, sum(cores_available) / slots,
    sum(memory_bytes_total) / slots, sum(memory_bytes_allocated) / slots,
    sum(memory_bytes_used) / slots, sum(memory_bytes_available) / slots,
    sum(disk_bytes_total) / slots, sum(disk_bytes_allocated) / slots,
    sum(disk_bytes_used) / slots, sum(disk_bytes_available) / slots,
    sum(gpus_total) / slots, sum(gpus_allocated) / slots,
    sum(gpus_used) / slots, sum(gpus_available) / slots,
    sum(gpu_memory_bytes_total) / slots, sum(gpu_memory_bytes_allocated) / slots,
    sum(gpu_memory_bytes_used) / slots, sum(gpu_memory_bytes_available) / slots
FROM capacity_slots, (
    SELECT hour, floor(date_part('epoch', now() - hour) / 300)::integer + 1 AS slots
    FROM date_trunc('hour', now(), 'UTC') hour) open
WHERE time >= date_trunc('hour', now(), 'UTC') AND time <= now()
GROUP BY hour, pool, source, slots;

CREATE VIEW reporting.demand_5m AS
SELECT time, pool, name,
    tasks_waiting, tasks_running,
    workers,
    cores AS demand_cores, memory_bytes AS demand_memory_bytes,
    disk_bytes AS demand_disk_bytes, gpus AS demand_gpus
FROM (SELECT * FROM demand_slots WHERE time <= now()) begun;

CREATE VIEW reporting.demand_1h AS
SELECT time, pool, name, 12 AS slots,
    tasks_waiting / 12 AS tasks_waiting, tasks_running / 12 AS tasks_running,
    workers / 12 AS workers,
    cores / 12 AS demand_cores, memory_bytes / 12 AS demand_memory_bytes,
    disk_bytes / 12 AS demand_disk_bytes, gpus / 12 AS demand_gpus
FROM demand_hours
WHERE time <= now() - interval '1 hour'
UNION ALL
SELECT hour, pool, name, slots,
    sum(tasks_waiting) / slots, sum(tasks_running) / slots,
    sum(workers) / slots,
    sum(cores) / slots, sum(memory_bytes) / slots,
    sum(disk_bytes) / slots, sum(gpus) / slots
FROM demand_slots, (
    SELECT hour, floor(date_part('epoch', now() - hour) / 300)::integer + 1 AS slots
    FROM date_trunc('hour', now(), 'UTC') hour) open
WHERE time >= date_trunc('hour', now(), 'UTC') AND time <= now()
GROUP BY hour, pool, name, slots;

CREATE VIEW reporting.gpu_utilization_5m AS
SELECT time, pool, vendor, model, project, user_name,
    slots::float8 / 12 AS gpu_hours, measured_slots::float8 / 12 AS measured_gpu_hours,
    load / 1200 AS busy_gpu_hours, load / nullif(measured_slots, 0) AS utilization_percent,
    idle_slots::float8 / 12 AS idle_gpu_hours, allocated_slots::float8 / 12 AS allocated_gpu_hours,
    idle_allocated_slots::float8 / 12 AS idle_allocated_gpu_hours,
    100 * memory_used / nullif(memory_total, 0) AS memory_used_percent,
    memory_used / 12 AS memory_used_byte_hours, memory_total / 12 AS memory_total_byte_hours,
    deciwatts / 120000 AS energy_kwh, round(max_temperature * 10000::float8) / 10000 AS max_temperature_celsius
FROM (SELECT * FROM gpu_slots) sums;

CREATE VIEW reporting.gpu_utilization_1h AS
SELECT time, pool, vendor, model, project, user_name,
    slots::float8 / 12 AS gpu_hours, measured_slots::float8 / 12 AS measured_gpu_hours,
    load / 1200 AS busy_gpu_hours, load / nullif(measured_slots, 0) AS utilization_percent,
    idle_slots::float8 / 12 AS idle_gpu_hours, allocated_slots::float8 / 12 AS allocated_gpu_hours,
    idle_allocated_slots::float8 / 12 AS idle_allocated_gpu_hours,
    100 * memory_used / nullif(memory_total, 0) AS memory_used_percent,
    memory_used / 12 AS memory_used_byte_hours, memory_total / 12 AS memory_total_byte_hours,
    deciwatts / 120000 AS energy_kwh, round(max_temperature * 10000::float8) / 10000 AS max_temperature_celsius
FROM (SELECT * FROM gpu_hours) sums;

CREATE VIEW reporting.usage_1h AS
SELECT time, pool, source, project, user_name, outcome, exit_code,
    jobs, CASE WHEN outcome = 'succeeded' THEN 0 ELSE jobs END AS failed_jobs,
    wall_hours, core_hours, gpu_hours,
    CASE WHEN outcome = 'succeeded' THEN 0 ELSE core_hours END AS wasted_core_hours,
    100 * cpu_hours / nullif(measured_core_hours, 0) AS cpu_efficiency_percent, cpu_hours, measured_core_hours
FROM usage_hours, LATERAL (
    SELECT sum(ended)::bigint, sum(wall) / 3600, sum(core) / 3600, sum(gpu) / 3600, sum(cpu) / 3600, sum(measured) / 3600
    FROM (VALUES
        (jobs_0, wall_seconds_0, core_seconds_0, gpu_seconds_0, cpu_seconds_0, cpu_core_seconds_0),
        (jobs_1, wall_seconds_1, core_seconds_1, gpu_seconds_1, cpu_seconds_1, cpu_core_seconds_1),
        (jobs_2, wall_seconds_2, core_seconds_2, gpu_seconds_2, cpu_seconds_2, cpu_core_seconds_2),
        (jobs_3, wall_seconds_3, core_seconds_3, gpu_seconds_3, cpu_seconds_3, cpu_core_seconds_3)
    ) quarters (ended, wall, core, gpu, cpu, measured)
) sums (jobs, wall_hours, core_hours, gpu_hours, cpu_hours, measured_core_hours);
